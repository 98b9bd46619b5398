package dev.tensorwell;

import java.io.ByteArrayOutputStream;
import java.io.IOException;

/** The real server that the tests run against. */
final class Live {
  private static TensorwellClient client;

  private Live() {}

  static String url() {
    String url = System.getenv("TENSORWELL_TEST_URL");
    if (url == null || url.isBlank()) {
      throw new IllegalStateException(
          "set TENSORWELL_TEST_URL to a running server, or run from the repository's root: "
              + "python -m tools.with_server make -C clients/java test");
    }
    return url;
  }

  static synchronized TensorwellClient client() {
    if (client == null) {
      client = TensorwellClient.create(url());
    }
    return client;
  }

  static TensorView fetch(Spec<?> spec) throws IOException {
    return client().fetch(Request.of(spec)).tensor(spec.name());
  }

  static byte[] bytes(TensorwellClient from, Request request) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    from.stream(request, bytes);
    return bytes.toByteArray();
  }
}
