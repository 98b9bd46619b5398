package dev.tensorwell;

import dev.tensorwell.Transport.Answer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/** Requests to one server, followed through its redirects. */
final class Wire {
  private static final int MAX_PROBLEM_BYTES = 1 << 20;
  private static final int MAX_REDIRECTS = 5;
  private static final String VERSION =
      Objects.requireNonNullElse(Wire.class.getPackage().getImplementationVersion(), "dev");
  private static final Map<String, String> HEADERS =
      Map.of(
          "Content-Type", "application/json",
          "Accept", "*/*",
          "Accept-Encoding", "identity",
          "User-Agent", "tensorwell-java/" + VERSION);

  final String baseUrl;
  final String origin;
  final Duration timeout;
  private final Transport transport;
  private final String apiKey;

  Wire(Transport transport, URI url, String apiKey, Duration timeout) {
    this.transport = transport;
    this.baseUrl = url.toASCIIString().replaceAll("/+$", "");
    this.origin = url.getRawAuthority();
    this.apiKey = apiKey;
    this.timeout = timeout;
  }

  /** Returns a 200, whose body the caller must close, and throws any other answer. */
  Answer post(String path, String json) throws IOException, InterruptedException {
    URI own = URI.create(baseUrl + path);
    URI url = own;
    for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      Map<String, String> headers = new HashMap<>(HEADERS);
      if (!apiKey.isEmpty() && originOf(url).equals(originOf(own))) {
        headers.put("Authorization", "Bearer " + apiKey);
      }
      Answer answer = transport.post(url, headers, json, timeout);
      if (answer.status() == 200) {
        return answer;
      }
      if (answer.status() != 307 && answer.status() != 308) {
        Duration wait = retryAfter(answer.header("Retry-After"));
        throw ProblemException.of(answer.status(), read(answer, MAX_PROBLEM_BYTES), wait, origin);
      }
      answer.body().close();
      url = redirected(url, answer.header("Location"));
    }
    throw new TransportException(origin + " redirected over " + MAX_REDIRECTS + " times", null);
  }

  /** Reads and closes a body. One past the limit is cut short, and so fails to parse. */
  byte[] read(Answer answer, int limit) throws IOException, InterruptedException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    Sink sink = Sink.of(bytes);
    try (Body body = answer.body()) {
      ByteBuffer[] batch;
      while (bytes.size() < limit && (batch = body.next(timeout)).length > 0) {
        sink.write(batch);
      }
    }
    return bytes.toByteArray();
  }

  private URI redirected(URI from, String location) throws TransportException {
    String refusal = origin + " redirected to \"" + location + "\", which is not ";
    URI to;
    try {
      // URI.resolve drops the path's last segment before a bare query, unlike RFC 3986.
      to = from.resolve(location.startsWith("?") ? from.getRawPath() + location : location);
    } catch (IllegalArgumentException error) {
      throw new TransportException(refusal + "a URL", error);
    }
    if (location.isEmpty() || to.getHost() == null || to.getPort() > 65535) {
      throw new TransportException(refusal + "a server's URL", null);
    }
    if (!isSecure(to) && (isSecure(from) || !to.getScheme().equalsIgnoreCase("http"))) {
      throw new TransportException(refusal + (isSecure(from) ? "https" : "http or https"), null);
    }
    return to;
  }

  private static boolean isSecure(URI url) {
    return url.getScheme().equalsIgnoreCase("https");
  }

  private static String originOf(URI url) {
    int port = url.getPort() >= 0 ? url.getPort() : isSecure(url) ? 443 : 80;
    return (url.getScheme() + "://" + url.getHost() + ":" + port).toLowerCase(Locale.ROOT);
  }

  /** Parses Retry-After as seconds or a date. Returns null if it is neither. */
  private static Duration retryAfter(String text) {
    if (text.matches("[0-9]{1,18}")) {
      return Duration.ofSeconds(Long.parseLong(text));
    }
    try {
      Instant then = DateTimeFormatter.RFC_1123_DATE_TIME.parse(text, Instant::from);
      Duration wait = Duration.between(Instant.now(), then);
      return wait.isNegative() ? Duration.ZERO : wait;
    } catch (DateTimeParseException neither) {
      return null;
    }
  }
}
