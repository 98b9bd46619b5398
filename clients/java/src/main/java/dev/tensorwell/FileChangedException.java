package dev.tensorwell;

/** A broken download cannot resume, because the server now makes other bytes. Start it again. */
public final class FileChangedException extends TensorwellException {
  private static final long serialVersionUID = 1L;

  FileChangedException(String message, Throwable cause) {
    super(message, cause);
  }
}
