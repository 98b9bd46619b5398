package dev.tensorwell;

/** A file is past the cap for fetching into memory. Raise the cap, or save the file instead. */
public final class TooLargeException extends TensorwellException {
  private static final long serialVersionUID = 1L;

  TooLargeException(String message, Throwable cause) {
    super(message, cause);
  }
}
