package dev.tensorwell;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ConnectException;
import java.net.NoRouteToHostException;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;
import java.net.http.HttpTimeoutException;
import java.nio.channels.UnresolvedAddressException;
import java.time.Duration;
import java.util.Set;
import javax.net.ssl.SSLException;

/** Decides whether a failure is worth another try, and waits for it. */
final class Retries {
  private static final Duration LONGEST_WAIT = Duration.ofSeconds(60);
  private static final Set<Integer> RETRIED_STATUSES = Set.of(429, 502, 503, 504);

  private final Wire wire;
  private final int maxRetries;
  private long failures;

  /** Work on the network, which may be repeated. */
  interface Attempt<T> {
    T run() throws IOException, InterruptedException;
  }

  Retries(Wire wire, int maxRetries) {
    this.wire = wire;
    this.maxRetries = maxRetries;
  }

  /** Only failures with no bytes between them count, so a long download survives many cuts. */
  void progressed() {
    failures = 0;
  }

  <T> T run(boolean resuming, Attempt<T> attempt) throws IOException {
    try {
      while (true) {
        try {
          return attempt.run();
        } catch (IOException error) {
          Thread.sleep(delayAfter(error, resuming).toMillis());
        }
      }
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
      IOException error = new InterruptedIOException("interrupted waiting for " + wire.origin);
      error.initCause(interruption);
      throw error;
    }
  }

  /** Throws, as one of this package's errors, when the failure is not worth another try. */
  Duration delayAfter(IOException error, boolean resuming) throws TensorwellException {
    failures++;
    Duration backoff = Duration.ofMillis(Math.min(50L << Math.min(failures, 8), 5000));
    if (error instanceof ProblemException problem) {
      if (!RETRIED_STATUSES.contains(problem.status()) || failures > maxRetries) {
        throw problem;
      }
      Duration asked = problem.retryAfter().orElse(backoff);
      return asked.compareTo(LONGEST_WAIT) < 0 ? asked : LONGEST_WAIT;
    }
    if (error instanceof TensorwellException settled) {
      throw settled;
    }
    boolean timedOut =
        error instanceof HttpTimeoutException || error instanceof SocketTimeoutException;
    // A server that has never answered is more likely a wrong address than a brief outage.
    boolean unreachable =
        timedOut
            || error instanceof ConnectException
            || error instanceof NoRouteToHostException
            || error instanceof UnknownHostException
            || error instanceof SSLException;
    if ((resuming || !unreachable) && failures <= maxRetries) {
      return backoff;
    }
    if (timedOut) {
      String limit = wire.timeout.toMillis() + " ms";
      throw new TimedOutException(wire.origin + " was silent past the timeout of " + limit, error);
    }
    throw new TransportException(
        "the connection to " + wire.origin + " failed: " + reason(error), error);
  }

  /** HttpClient's ConnectException often has no message. */
  private static String reason(Throwable error) {
    for (Throwable cause = error; cause != null; cause = cause.getCause()) {
      if (cause instanceof UnresolvedAddressException || cause instanceof UnknownHostException) {
        return "its name was not found";
      }
      if (cause.getMessage() != null) {
        return cause.getMessage();
      }
    }
    return error instanceof ConnectException ? "nothing accepted it" : error.toString();
  }
}
