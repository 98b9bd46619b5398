package dev.tensorwell;

/** Not a whole, valid safetensors file, or a signature file that cannot be read. */
public final class MalformedFileException extends TensorwellException {
  private static final long serialVersionUID = 1L;

  MalformedFileException(String message, Throwable cause) {
    super(message, cause);
  }
}
