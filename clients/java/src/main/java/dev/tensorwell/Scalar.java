package dev.tensorwell;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Objects;

/** One value in a request. Each reaches the server exactly, even -0.0, NaN and 64-bit integers. */
public sealed interface Scalar permits Scalar.Bool, Scalar.Int, Scalar.Real, Complex {
  /** Wraps a truth value. */
  static Scalar of(boolean value) {
    return new Bool(value);
  }

  /** Wraps a number: an integer type as an {@link Int}, and any other as a {@link Real}. */
  static Scalar of(Number value) {
    Objects.requireNonNull(value, "value");
    if (value instanceof Double || value instanceof Float) {
      return new Real(value.doubleValue());
    }
    if (value instanceof BigDecimal decimal) {
      if (Double.isInfinite(decimal.doubleValue())) {
        throw new IllegalArgumentException(decimal + " overflows a double");
      }
      return new Real(decimal.doubleValue());
    }
    try {
      // The text is exact for every integer class, where longValue() would wrap unsigned ones.
      return new Int(new BigInteger(value.toString()));
    } catch (NumberFormatException notWhole) {
      return new Real(value.doubleValue());
    }
  }

  /**
   * A truth value.
   *
   * @param value the value
   */
  record Bool(boolean value) implements Scalar {}

  /**
   * An integer of any size.
   *
   * @param value the value
   */
  record Int(BigInteger value) implements Scalar {
    /** Refuses null. */
    public Int {
      Objects.requireNonNull(value, "value");
    }
  }

  /**
   * A floating-point number.
   *
   * @param value the value
   */
  record Real(double value) implements Scalar {}
}
