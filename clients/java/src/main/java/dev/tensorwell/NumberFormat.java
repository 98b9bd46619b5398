package dev.tensorwell;

import java.math.BigInteger;

/** The layout and range of the numbers that a {@link DType} stores. */
public sealed interface NumberFormat {
  /** {@return the width of one number} */
  int bits();

  /**
   * An integer, in two's complement if it is signed.
   *
   * @param bits the width
   * @param min the least value
   * @param max the greatest value
   */
  record Int(int bits, BigInteger min, BigInteger max) implements NumberFormat {
    static Int of(int bits, String min, String max) {
      return new Int(bits, new BigInteger(min), new BigInteger(max));
    }

    /** {@return whether it holds negative values} */
    public boolean isSigned() {
      return min.signum() < 0;
    }
  }

  /**
   * A binary floating-point number.
   *
   * @param exponentBits the width of the exponent
   * @param mantissaBits the width of the stored fraction
   * @param bias the stored exponent of 1
   * @param hasSign false where every value is a positive power of two
   * @param hasInfinity whether the top exponent is kept for infinities and NaN, as in IEEE 754
   * @param nanBits the NaN that the server writes, or an impossible pattern if the format has none
   * @param max the greatest finite value
   */
  record Floating(
      int exponentBits,
      int mantissaBits,
      int bias,
      boolean hasSign,
      boolean hasInfinity,
      long nanBits,
      double max)
      implements NumberFormat {
    @Override
    public int bits() {
      return (hasSign ? 1 : 0) + exponentBits + mantissaBits;
    }
  }
}
