package dev.tensorwell;

/**
 * A complex number.
 *
 * @param re the real half
 * @param im the imaginary half
 */
public record Complex(double re, double im) implements Scalar {}
