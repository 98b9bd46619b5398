package dev.tensorwell;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.http.HttpHeaders;
import java.net.http.HttpTimeoutException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Flow;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLSocketFactory;

/**
 * The default transport. HttpURLConnection reads into a buffer that can be used again, where
 * HttpClient allocates every byte anew, and the default heap grows to hold that garbage.
 *
 * @param tls null for the JVM's default
 */
record UrlTransport(SSLSocketFactory tls) implements Transport {
  /** Sockets are read on these threads, because a blocked read ignores the caller's interrupt. */
  private static final Executor THREADS =
      Executors.newCachedThreadPool(
          work -> {
            Thread thread = new Thread(work, "tensorwell-http");
            thread.setDaemon(true);
            return thread;
          });

  @Override
  public Answer post(URI url, Map<String, String> headers, String body, Duration timeout)
      throws IOException, InterruptedException {
    HttpURLConnection connection = (HttpURLConnection) url.toURL().openConnection();
    if (tls != null && connection instanceof HttpsURLConnection secure) {
      secure.setSSLSocketFactory(tls);
    }
    int millis = (int) Math.min(timeout.toMillis() + 1, Integer.MAX_VALUE);
    connection.setConnectTimeout(millis);
    connection.setReadTimeout(millis);
    connection.setInstanceFollowRedirects(false);
    connection.setUseCaches(false);
    connection.setDoOutput(true);
    headers.forEach(connection::setRequestProperty);
    Exchange exchange = new Exchange(connection);
    THREADS.execute(() -> exchange.run(body.getBytes(UTF_8)));
    try {
      return exchange.head.get(timeout.toNanos(), TimeUnit.NANOSECONDS);
    } catch (ExecutionException failed) {
      throw Body.asIoException(failed.getCause());
    } catch (TimeoutException late) {
      exchange.cancel();
      throw new HttpTimeoutException("no answer came");
    } catch (InterruptedException interruption) {
      exchange.cancel();
      throw interruption;
    }
  }

  /** One request and its answer, which it feeds to a {@link Body} as HttpClient would. */
  private static final class Exchange implements Flow.Subscription {
    private static final int READ_BYTES = 1 << 17;

    /** Room for the batch that the caller holds and the one that is filling. */
    private static final int RING_BYTES = 2 * (Body.PAUSE_BYTES + READ_BYTES);

    final CompletableFuture<Answer> head = new CompletableFuture<>();
    private final HttpURLConnection connection;
    private final Semaphore demand = new Semaphore(0);
    private volatile boolean cancelled;

    Exchange(HttpURLConnection connection) {
      this.connection = connection;
    }

    void run(byte[] request) {
      Body body = new Body();
      body.onSubscribe(this);
      try {
        try (OutputStream out = connection.getOutputStream()) {
          out.write(request);
        }
        int status = connection.getResponseCode();
        try (InputStream in =
            Objects.requireNonNullElse(
                status < 400 ? connection.getInputStream() : connection.getErrorStream(),
                InputStream.nullInputStream())) {
          long length = connection.getContentLengthLong();
          head.complete(new Answer(status, headers(), body));
          feed(in, length, body);
        }
        body.onComplete();
      } catch (IOException | RuntimeException | Error error) {
        head.completeExceptionally(error);
        body.onError(error);
        connection.disconnect();
      }
    }

    @Override
    public void request(long count) {
      demand.release((int) count);
    }

    @Override
    public void cancel() {
      cancelled = true;
      demand.release();
      if (!head.isDone()) {
        // disconnect() blocks if a read of the body has just begun, so it runs on another thread.
        THREADS.execute(connection::disconnect);
      }
    }

    private HttpHeaders headers() {
      Map<String, List<String>> fields = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
      connection
          .getHeaderFields()
          .forEach(
              (name, values) -> {
                if (name != null && !name.isBlank()) {
                  fields.computeIfAbsent(name.trim(), key -> new ArrayList<>()).addAll(values);
                }
              });
      return HttpHeaders.of(fields, (name, value) -> true);
    }

    /** The length is negative if it is unknown. */
    private void feed(InputStream in, long length, Body body) throws IOException {
      byte[] ring = new byte[length < 0 || length >= RING_BYTES ? RING_BYTES : (int) length + 1];
      long total = 0;
      for (demand.acquireUninterruptibly(); !cancelled; demand.acquireUninterruptibly()) {
        int start = (int) (total % ring.length);
        int count = in.read(ring, start, Math.min(READ_BYTES, ring.length - start));
        if (count < 0) {
          break;
        }
        total += count;
        body.onNext(List.of(ByteBuffer.wrap(ring, start, count).slice()));
      }
      if (total < length) {
        throw new EOFException("the body ended at byte " + total + " of " + length);
      }
    }
  }
}
