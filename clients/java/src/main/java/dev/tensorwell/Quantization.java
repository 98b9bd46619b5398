package dev.tensorwell;

/**
 * What a quantised tensor's integers mean: {@code (stored - zeroPoint) * scale}.
 *
 * @param scale the distance between neighbouring values
 * @param zeroPoint the integer that stands for 0
 */
public record Quantization(double scale, long zeroPoint) {
  /** Refuses a scale that is not positive and finite. */
  public Quantization {
    if (!(scale > 0 && Double.isFinite(scale))) {
      throw new IllegalArgumentException("a scale is positive and finite, unlike " + scale);
    }
  }
}
