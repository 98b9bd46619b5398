package dev.tensorwell;

/** The connection failed for good, or what answered is not a Tensorwell server. */
public sealed class TransportException extends TensorwellException permits TimedOutException {
  private static final long serialVersionUID = 1L;

  TransportException(String message, Throwable cause) {
    super(message, cause);
  }
}
