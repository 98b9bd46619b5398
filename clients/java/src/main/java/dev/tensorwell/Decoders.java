package dev.tensorwell;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.ToDoubleFunction;
import java.util.function.ToLongFunction;

/** Functions that take the next stored number from a little-endian buffer. */
final class Decoders {
  private static final Map<NumberFormat.Floating, float[]> TABLES = new ConcurrentHashMap<>();

  private Decoders() {}

  /** Decodes integers. A uint64 is returned as the long with the same bits. */
  static ToLongFunction<ByteBuffer> integers(DType dtype) {
    NumberFormat.Int format = (NumberFormat.Int) dtype.format();
    long mask = format.isSigned() ? -1 : -1L >>> (64 - format.bits());
    return switch (format.bits()) {
      case 8 -> bytes -> bytes.get() & mask;
      case 16 -> bytes -> bytes.getShort() & mask;
      case 32 -> bytes -> bytes.getInt() & mask;
      default -> ByteBuffer::getLong;
    };
  }

  static ToDoubleFunction<ByteBuffer> floats(DType dtype) {
    NumberFormat.Floating format = (NumberFormat.Floating) dtype.format();
    if (format.bits() >= 32) {
      return format.bits() == 32 ? ByteBuffer::getFloat : ByteBuffer::getDouble;
    }
    float[] table = TABLES.computeIfAbsent(format, Decoders::table);
    return switch (format.bits()) {
      case 4 -> new HalfBytes(table);
      case 8 -> bytes -> table[bytes.get() & 0xff];
      default -> bytes -> table[bytes.getChar()];
    };
  }

  /** Gives a byte's low four bits and then its high four, and only then moves past it. */
  private static final class HalfBytes implements ToDoubleFunction<ByteBuffer> {
    private final float[] table;
    private boolean low;

    HalfBytes(float[] table) {
      this.table = table;
    }

    @Override
    public double applyAsDouble(ByteBuffer bytes) {
      low = !low;
      return table[(low ? bytes.get(bytes.position()) : bytes.get() >> 4) & 0xf];
    }
  }

  static ToDoubleFunction<ByteBuffer> dequantized(DType dtype, Quantization quantization) {
    ToLongFunction<ByteBuffer> stored = integers(dtype);
    return bytes -> (stored.applyAsLong(bytes) - quantization.zeroPoint()) * quantization.scale();
  }

  private static float[] table(NumberFormat.Floating format) {
    float[] table = new float[1 << format.bits()];
    for (int bits = 0; bits < table.length; bits++) {
      table[bits] = value(format, bits);
    }
    return table;
  }

  private static float value(NumberFormat.Floating format, int bits) {
    int width = format.mantissaBits();
    int magnitude = bits & (1 << format.exponentBits() + width) - 1;
    int exponent = magnitude >> width;
    int mantissa = magnitude & (1 << width) - 1;
    float sign = magnitude == bits ? 1 : -1;
    if (bits == format.nanBits() || magnitude == format.nanBits()) {
      return Float.NaN;
    }
    if (format.hasInfinity() && exponent == (1 << format.exponentBits()) - 1) {
      return mantissa == 0 ? sign * Float.POSITIVE_INFINITY : Float.NaN;
    }
    // The format without a sign has no zero or subnormals either.
    if (exponent == 0 && format.hasSign()) {
      return sign * Math.scalb((float) mantissa, 1 - format.bias() - width);
    }
    return sign * Math.scalb((float) (mantissa | 1 << width), exponent - format.bias() - width);
  }
}
