package dev.tensorwell;

/** The server was silent for longer than the client's timeout. */
public final class TimedOutException extends TransportException {
  private static final long serialVersionUID = 1L;

  TimedOutException(String message, Throwable cause) {
    super(message, cause);
  }
}
