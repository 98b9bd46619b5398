package dev.tensorwell;

/** A tensor does not have the dtype or rank that it was read as. */
public final class TensorTypeException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  TensorTypeException(String message) {
    super(message);
  }
}
