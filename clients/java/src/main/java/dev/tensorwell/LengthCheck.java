package dev.tensorwell;

import com.google.gson.JsonObject;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Checks a download's size against the file's own header. Without a plan, nothing else shows that a
 * proxy truncated the file and changed Content-Length to match.
 */
final class LengthCheck {
  private final long size;
  private final ByteArrayOutputStream held = new ByteArrayOutputStream();
  private long headerLength = -1;
  private int missing = Long.BYTES;

  LengthCheck(long size) {
    this.size = size;
  }

  /** Looks at the file's next bytes without consuming them. False once the size proves wrong. */
  boolean allows(ByteBuffer[] batch) {
    for (int i = 0; i < batch.length && missing > 0; i++) {
      ByteBuffer rest = batch[i].duplicate();
      while (missing > 0 && rest.hasRemaining()) {
        byte[] piece = new byte[Math.min(missing, rest.remaining())];
        rest.get(piece);
        held.writeBytes(piece);
        missing -= piece.length;
        if (missing == 0 && !(headerLength < 0 ? takeLength() : takeHeader())) {
          return false;
        }
      }
    }
    return size > Long.BYTES;
  }

  private boolean takeLength() {
    headerLength = ByteBuffer.wrap(held.toByteArray()).order(ByteOrder.LITTLE_ENDIAN).getLong();
    held.reset();
    missing = (int) headerLength;
    return 0 < headerLength && headerLength <= Math.min(Header.MAX_BYTES, size - Long.BYTES);
  }

  /** Reads only the offsets, so that a file with an unknown dtype still passes. */
  private boolean takeHeader() {
    try {
      JsonObject entries = Json.parse(held.toByteArray(), "the header");
      entries.remove(Header.METADATA_KEY);
      long end = 0;
      for (String name : entries.keySet()) {
        JsonObject entry = Json.object(entries.get(name), name);
        for (long offset : Json.integers(entry.get("data_offsets"), name)) {
          end = Math.max(end, offset);
        }
      }
      return Long.BYTES + headerLength + end == size;
    } catch (IllegalArgumentException malformed) {
      return false;
    }
  }
}
