package dev.tensorwell;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;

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
    Complex complex = (Complex) Objects.requireNonNull(value, "value");
    JsonObject halves = new JsonObject();
    halves.addProperty("re", text(complex.re()));
    halves.addProperty("im", text(complex.im()));
    return halves;
  }

  static JsonElement json(List<? extends Scalar> values) {
    JsonArray array = new JsonArray();
    values.forEach(value -> array.add(json(value)));
    return array;
  }

  static JsonElement seed(BigInteger seed) {
    if (seed.bitLength() > (seed.signum() < 0 ? 63 : 64)) {
      throw new IllegalArgumentException("a seed is from -2^63 to 2^64 - 1, unlike " + seed);
    }
    return json(seed);
  }

  /** The dtype that torch gives these numbers, scalars or lists of scalars when none is named. */
  static DType widest(Object... arguments) {
    List<Object> values =
        Arrays.stream(arguments)
            .flatMap(each -> each instanceof List<?> list ? list.stream() : Stream.of(each))
            .map(each -> each instanceof Number number ? Scalar.of(number) : each)
            .toList();
    if (values.stream().anyMatch(Complex.class::isInstance)) {
      return DType.COMPLEX64;
    }
    if (values.isEmpty() || values.stream().anyMatch(Scalar.Real.class::isInstance)) {
      return DType.FLOAT32;
    }
    return values.stream().anyMatch(Scalar.Int.class::isInstance) ? DType.INT64 : DType.BOOL;
  }

  private static String text(double value) {
    // From 2^53 up, the shortest digits may spell another integer, which an integer dtype refuses.
    boolean wideInteger = Math.abs(value) >= 0x1p53 && Math.abs(value) <= 0x1p64;
    return wideInteger ? new BigDecimal(value).toPlainString() + ".0" : Double.toString(value);
  }
}
