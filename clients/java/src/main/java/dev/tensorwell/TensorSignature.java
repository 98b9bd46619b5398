package dev.tensorwell;

import java.math.BigDecimal;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/**
 * What one tensor of a {@link Signature} must be.
 *
 * @param name its name in the file
 * @param dtype its element type
 * @param shape the length of each dimension
 * @param min the least value that an element may have
 * @param max the greatest value that an element may have
 * @param isOptional whether the tensor may be absent
 */
public record TensorSignature(
    String name,
    DType dtype,
    List<Length> shape,
    Optional<BigDecimal> min,
    Optional<BigDecimal> max,
    boolean isOptional) {
  /** Refuses null, and copies the list. */
  public TensorSignature {
    Objects.requireNonNull(name, "name");
    Objects.requireNonNull(dtype, "dtype");
    Objects.requireNonNull(min, "min");
    Objects.requireNonNull(max, "max");
    shape = List.copyOf(shape);
  }

  /** Describes a tensor that must be present, and may have any values. */
  public static TensorSignature of(String name, DType dtype, Length... shape) {
    return new TensorSignature(
        name, dtype, List.of(shape), Optional.empty(), Optional.empty(), false);
  }

  /** {@return a copy with this least value, which is included} */
  public TensorSignature min(Number least) {
    return new TensorSignature(name, dtype, shape, Optional.of(bound(least)), max, isOptional);
  }

  /** {@return a copy with this greatest value, which is included} */
  public TensorSignature max(Number greatest) {
    return new TensorSignature(name, dtype, shape, min, Optional.of(bound(greatest)), isOptional);
  }

  /** {@return a copy that may be absent} */
  public TensorSignature optional() {
    return new TensorSignature(name, dtype, shape, min, max, true);
  }

  private static BigDecimal bound(Number value) {
    return value instanceof BigDecimal exact
        ? exact
        : SignatureJson.number(Scalars.json(value), "a bound");
  }
}
