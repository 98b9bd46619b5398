package dev.tensorwell;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.WritableByteChannel;
import java.time.Duration;
import java.util.Objects;

/** Single HTTP exchanges with one server. */
final class Wire {
  private static final int MAX_PROBLEM_BYTES = 1 << 20;
  private static final String USER_AGENT =
      "tensorwell-java/"
          + Objects.requireNonNullElse(Wire.class.getPackage().getImplementationVersion(), "dev");

  final String baseUrl;
  final String origin;
  final Duration timeout;
  private final HttpClient http;
  private final String apiKey;

  Wire(HttpClient http, URI url, String apiKey, Duration timeout) {
    this.http = http;
    this.baseUrl = url.toASCIIString().replaceAll("/+$", "");
    this.origin = url.getRawAuthority();
    this.apiKey = apiKey;
    this.timeout = timeout;
  }

  /** Returns a 200, whose body the caller must close, and throws any other answer. */
  HttpResponse<Body> post(String path, Request request) throws IOException, InterruptedException {
    HttpRequest.Builder builder =
        HttpRequest.newBuilder(URI.create(baseUrl + path))
            // The default would offer an h2c upgrade, on which some servers drop the body.
            .version(HttpClient.Version.HTTP_1_1)
            .timeout(timeout)
            .header("Content-Type", "application/json")
            .header("Accept-Encoding", "identity")
            .header("User-Agent", USER_AGENT)
            .POST(HttpRequest.BodyPublishers.ofString(request.toJson()));
    if (!apiKey.isEmpty()) {
      builder.header("Authorization", "Bearer " + apiKey);
    }
    HttpResponse<Body> response = http.send(builder.build(), info -> new Body());
    if (response.statusCode() == 200) {
      return response;
    }
    Duration retryAfter =
        response
            .headers()
            .firstValue("Retry-After")
            .filter(seconds -> seconds.matches("[0-9]{1,18}"))
            .map(seconds -> Duration.ofSeconds(Long.parseLong(seconds)))
            .orElse(null);
    byte[] problem = read(response, MAX_PROBLEM_BYTES);
    throw ProblemException.of(response.statusCode(), problem, retryAfter, origin);
  }

  /** Reads and closes a body. One past the limit is cut short, and so fails to parse. */
  byte[] read(HttpResponse<Body> response, int limit) throws IOException, InterruptedException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    WritableByteChannel channel = Channels.newChannel(bytes);
    try (Body body = response.body()) {
      ByteBuffer[] batch;
      while (bytes.size() < limit && (batch = body.next(timeout)).length > 0) {
        for (ByteBuffer buffer : batch) {
          channel.write(buffer);
        }
      }
    }
    return bytes.toByteArray();
  }
}
