package dev.tensorwell;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;

/** Copies a caller's buffer into a tensor's little-endian bytes, having checked that it fits. */
final class StoredNumbers {
  private static final int BLOCK_BYTES = 1 << 16;

  private StoredNumbers() {}

  static Storage copy(Header.Entry entry, Buffer stored) {
    int width = widthOf(stored, entry);
    long needed = entry.length() / width;
    if (stored.remaining() != needed) {
      String unit = stored instanceof ByteBuffer ? " bytes" : " numbers";
      throw entry.refusal("needs " + needed + unit + ", not " + stored.remaining());
    }
    if (entry.dtype() == DType.BOOL && stored instanceof ByteBuffer bytes) {
      for (int i = bytes.position(); i < bytes.limit(); i++) {
        if (bytes.get(i) != 0 && bytes.get(i) != 1) {
          throw entry.refusal("holds only 0 and 1, not " + Byte.toUnsignedInt(bytes.get(i)));
        }
      }
    }
    Storage.Memory memory = new Storage.Memory(entry.length());
    ByteBuffer block = ByteBuffer.allocate((int) Math.min(BLOCK_BYTES, entry.length()));
    block.order(ByteOrder.LITTLE_ENDIAN);
    for (int start = stored.position(); start < stored.limit(); ) {
      int count = Math.min(BLOCK_BYTES / width, stored.limit() - start);
      fill(block.clear().limit(count * width), stored.slice(start, count));
      memory.write(new ByteBuffer[] {block});
      start += count;
    }
    return memory;
  }

  /** The bytes in each of the buffer's items. */
  private static int widthOf(Buffer stored, Header.Entry entry) {
    DType number = entry.dtype().component();
    if (stored instanceof ByteBuffer bytes) {
      // A big-endian buffer is ambiguous: it may wrap a file's bytes, or be filled by putFloat.
      if (number.byteLength() > 1 && bytes.order() != ByteOrder.LITTLE_ENDIAN) {
        throw entry.refusal("needs a ByteBuffer whose order() is LITTLE_ENDIAN, as its bytes are");
      }
      return 1;
    }
    Class<? extends Buffer> type =
        switch (number.byteLength()) {
          case 1 -> ByteBuffer.class;
          case 2 -> ShortBuffer.class;
          case 4 -> number.isIntegral() ? IntBuffer.class : FloatBuffer.class;
          default -> number.isIntegral() ? LongBuffer.class : DoubleBuffer.class;
        };
    if (!type.isInstance(stored)) {
      throw entry.refusal("takes its stored numbers as they are, in a " + type.getSimpleName());
    }
    return number.byteLength();
  }

  private static void fill(ByteBuffer block, Buffer numbers) {
    if (numbers instanceof ShortBuffer shorts) {
      block.asShortBuffer().put(shorts);
    } else if (numbers instanceof IntBuffer ints) {
      block.asIntBuffer().put(ints);
    } else if (numbers instanceof LongBuffer longs) {
      block.asLongBuffer().put(longs);
    } else if (numbers instanceof FloatBuffer floats) {
      block.asFloatBuffer().put(floats);
    } else if (numbers instanceof DoubleBuffer doubles) {
      block.asDoubleBuffer().put(doubles);
    } else {
      block.slice().put((ByteBuffer) numbers);
    }
  }
}
