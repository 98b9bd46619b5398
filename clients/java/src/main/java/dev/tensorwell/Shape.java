package dev.tensorwell;

import java.util.Arrays;
import java.util.List;

/**
 * The lengths of a tensor's dimensions, outermost first. {@code Shape.of()} is a scalar's.
 *
 * @param dimensions the lengths, which may be zero
 */
public record Shape(List<Long> dimensions) {
  /** Refuses a negative length, and non-zero lengths that multiply past 2^63 - 1. */
  public Shape {
    dimensions = List.copyOf(dimensions);
    long product = 1;
    for (long length : dimensions) {
      if (length < 0) {
        throw new IllegalArgumentException("the shape " + dimensions + " has a negative length");
      }
      if (length > Long.MAX_VALUE / product) {
        throw new IllegalArgumentException("the shape " + dimensions + " overflows 64 bits");
      }
      product *= Math.max(length, 1);
    }
  }

  /** Makes a shape from its lengths. */
  public static Shape of(long... dimensions) {
    return new Shape(Arrays.stream(dimensions).boxed().toList());
  }

  /** {@return the number of dimensions} */
  public int rank() {
    return dimensions.size();
  }

  /** {@return the length of one dimension, counting from 0} */
  public long get(int dimension) {
    return dimensions.get(dimension);
  }

  /** {@return the number of elements, which is 1 for a scalar} */
  public long elementCount() {
    return dimensions.stream().reduce(1L, (product, length) -> product * length);
  }

  /** {@return the lengths, as {@code org.pytorch.Tensor.fromBlob} takes them} */
  public long[] toArray() {
    return dimensions.stream().mapToLong(Long::longValue).toArray();
  }

  @Override
  public String toString() {
    return dimensions.toString();
  }
}
