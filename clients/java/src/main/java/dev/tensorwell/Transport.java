package dev.tensorwell;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpHeaders;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Map;

/** Sends one POST and waits for the head of its answer. The caller checks the answer. */
interface Transport {
  Answer post(URI url, Map<String, String> headers, String body, Duration timeout)
      throws IOException, InterruptedException;

  /** A status, headers and an unread body, which the caller must close. */
  record Answer(int status, HttpHeaders headers, Body body) {
    /** A header's value, or "". Repeats are joined, so that checks see all of them. */
    String header(String name) {
      return String.join(", ", headers.allValues(name));
    }
  }

  static Transport of(HttpClient http) {
    return (url, headers, body, timeout) -> {
      HttpRequest.Builder request =
          HttpRequest.newBuilder(url)
              // The default would offer an h2c upgrade, on which some servers drop the body.
              .version(HttpClient.Version.HTTP_1_1)
              .timeout(timeout)
              .POST(HttpRequest.BodyPublishers.ofString(body));
      headers.forEach(request::header);
      HttpResponse<Body> response = http.send(request.build(), info -> new Body());
      return new Answer(response.statusCode(), response.headers(), response.body());
    };
  }

  /** An HttpClient that follows redirects may take the API key along to any origin. */
  static HttpClient withoutRedirects(HttpClient http) {
    if (http.followRedirects() == HttpClient.Redirect.NEVER) {
      return http;
    }
    HttpClient.Builder copy =
        HttpClient.newBuilder().sslContext(http.sslContext()).sslParameters(http.sslParameters());
    http.authenticator().ifPresent(copy::authenticator);
    http.connectTimeout().ifPresent(copy::connectTimeout);
    http.cookieHandler().ifPresent(copy::cookieHandler);
    http.executor().ifPresent(copy::executor);
    http.proxy().ifPresent(copy::proxy);
    return copy.build();
  }
}
