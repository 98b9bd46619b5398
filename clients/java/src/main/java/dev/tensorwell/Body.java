package dev.tensorwell;

import java.io.IOException;
import java.net.http.HttpResponse;
import java.net.http.HttpTimeoutException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import java.util.concurrent.TimeUnit;

/**
 * Hands a response's bytes from the transport's thread to the caller's, in batches. The JDK's own
 * InputStream has no timeout for a stalled body, and wakes its reader for every few buffers.
 */
final class Body implements HttpResponse.BodySubscriber<Body>, AutoCloseable {
  /** Reading pauses while this many bytes are waiting for the caller. */
  static final int PAUSE_BYTES = 2 << 20;

  private static final int BATCH_BYTES = 1 << 20;
  private static final long PARTIAL_BATCH_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  private final List<ByteBuffer> waiting = new ArrayList<>();
  private long waitingBytes;
  private Flow.Subscription subscription;
  private boolean paused;
  private boolean ended;
  private boolean closed;
  private Throwable failure;

  static IOException asIoException(Throwable failure) {
    if (failure instanceof Error fatal) {
      throw fatal;
    }
    return failure instanceof IOException error ? error : new IOException(failure);
  }

  /**
   * The next buffers, which the next call may overwrite, or none at the end. Bytes that arrived
   * before a failure are returned before it is thrown.
   */
  ByteBuffer[] next(Duration timeout) throws IOException, InterruptedException {
    ByteBuffer[] batch;
    Flow.Subscription toResume;
    synchronized (this) {
      long start = System.nanoTime();
      while (waitingBytes < BATCH_BYTES && !ended) {
        TimeUnit.NANOSECONDS.timedWait(this, PARTIAL_BATCH_NANOS);
        if (!waiting.isEmpty()) {
          break;
        }
        if (!ended && Duration.ofNanos(System.nanoTime() - start).compareTo(timeout) > 0) {
          throw new HttpTimeoutException("the body stalled");
        }
      }
      if (waiting.isEmpty() && failure != null) {
        throw asIoException(failure);
      }
      batch = waiting.toArray(new ByteBuffer[0]);
      waiting.clear();
      waitingBytes = 0;
      toResume = paused ? subscription : null;
      paused = false;
    }
    // Outside the lock, because HttpClient takes locks of its own and may call straight back.
    if (toResume != null) {
      toResume.request(1);
    }
    return batch;
  }

  @Override
  public CompletionStage<Body> getBody() {
    return CompletableFuture.completedFuture(this);
  }

  @Override
  public void onSubscribe(Flow.Subscription given) {
    boolean wanted;
    synchronized (this) {
      subscription = given;
      wanted = !closed;
    }
    if (wanted) {
      given.request(1);
    } else {
      given.cancel();
    }
  }

  @Override
  public void onNext(List<ByteBuffer> buffers) {
    Flow.Subscription toContinue;
    synchronized (this) {
      for (ByteBuffer buffer : buffers) {
        if (buffer.hasRemaining()) {
          waiting.add(buffer);
          waitingBytes += buffer.remaining();
        }
      }
      if (waitingBytes >= BATCH_BYTES) {
        notifyAll();
      }
      paused = waitingBytes >= PAUSE_BYTES;
      toContinue = paused ? null : subscription;
    }
    if (toContinue != null) {
      toContinue.request(1);
    }
  }

  @Override
  public synchronized void onError(Throwable error) {
    failure = error;
    onComplete();
  }

  @Override
  public synchronized void onComplete() {
    ended = true;
    notifyAll();
  }

  /** Drops the connection if the body is unfinished, which stops the server's work. */
  @Override
  public void close() {
    Flow.Subscription toCancel;
    synchronized (this) {
      closed = true;
      toCancel = ended ? null : subscription;
    }
    if (toCancel != null) {
      toCancel.cancel();
    }
  }
}
