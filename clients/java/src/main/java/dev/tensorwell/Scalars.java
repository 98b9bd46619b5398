package dev.tensorwell;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.List;

/** How values are written in a request: as strings, which no JSON library can damage. */
final class Scalars {
  private Scalars() {}

  static JsonElement json(Number value) {
    return json(Scalar.of(value));
  }

  static JsonElement json(Scalar value) {
    if (value instanceof Scalar.Bool bool) {
      return new JsonPrimitive(bool.value());
    }
    if (value instanceof Scalar.Int integer) {
      return new JsonPrimitive(integer.value().toString());
    }
    if (value instanceof Scalar.Real real) {
      return new JsonPrimitive(text(real.value()));
    }
    Complex complex = (Complex) value;
    JsonObject halves = new JsonObject();
    halves.addProperty("re", text(complex.re()));
    halves.addProperty("im", text(complex.im()));
    return halves;
  }

  static JsonElement seed(BigInteger seed) {
    if (seed.bitLength() > (seed.signum() < 0 ? 63 : 64)) {
      throw new IllegalArgumentException("a seed is from -2^63 to 2^64 - 1, unlike " + seed);
    }
    return json(seed);
  }

  /** The dtype that torch gives these values when none is named. */
  static DType widest(List<? extends Scalar> values) {
    if (values.stream().anyMatch(Complex.class::isInstance)) {
      return DType.COMPLEX64;
    }
    if (values.isEmpty() || values.stream().anyMatch(Scalar.Real.class::isInstance)) {
      return DType.FLOAT32;
    }
    return values.stream().anyMatch(Scalar.Int.class::isInstance) ? DType.INT64 : DType.BOOL;
  }

  private static String text(double value) {
    // The shortest digits of such a double name another integer, which an integer dtype refuses.
    boolean wideInteger = Math.abs(value) >= 0x1p53 && Math.abs(value) <= 0x1p64;
    return wideInteger ? new BigDecimal(value).toPlainString() + ".0" : Double.toString(value);
  }
}
