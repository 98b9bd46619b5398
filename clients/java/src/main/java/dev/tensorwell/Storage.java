package dev.tensorwell;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;

/** A file's bytes, of which there may be more than one array can hold. */
sealed interface Storage extends Closeable {
  long size() throws IOException;

  /** Fills what remains of a buffer. */
  void read(long offset, ByteBuffer into) throws IOException;

  /** Reads the file instead of mapping it, because a mapped file that shrinks crashes the read. */
  record OnDisk(FileChannel channel) implements Storage {
    @Override
    public long size() throws IOException {
      return channel.size();
    }

    @Override
    public void read(long offset, ByteBuffer into) throws IOException {
      for (long at = offset; into.hasRemaining(); ) {
        int count = channel.read(into, at);
        if (count < 0) {
          throw new MalformedFileException("the file was cut off after it was opened", null);
        }
        at += count;
      }
    }

    @Override
    public void close() throws IOException {
      channel.close();
    }
  }

  /** Grows as bytes arrive, so that a false Content-Length allocates nothing. */
  final class Memory implements Storage, Sink {
    private static final int PAGE_BYTES = 1 << 16;

    private final List<ByteBuffer> pages = new ArrayList<>();
    private final long expected;
    private long size;

    Memory(long expected) {
      this.expected = expected;
    }

    @Override
    public void write(ByteBuffer[] batch) {
      for (ByteBuffer buffer : batch) {
        while (buffer.hasRemaining()) {
          if (size % PAGE_BYTES == 0) {
            pages.add(ByteBuffer.allocate((int) Math.min(PAGE_BYTES, expected - size)));
          }
          ByteBuffer page = pages.get(pages.size() - 1);
          int count = Math.min(page.remaining(), buffer.remaining());
          page.put(buffer.slice(buffer.position(), count));
          buffer.position(buffer.position() + count);
          size += count;
        }
      }
    }

    @Override
    public long size() {
      return size;
    }

    @Override
    public void read(long offset, ByteBuffer into) {
      for (long at = offset; into.hasRemaining(); ) {
        int start = (int) (at % PAGE_BYTES);
        int count = Math.min(PAGE_BYTES - start, into.remaining());
        into.put(pages.get((int) (at / PAGE_BYTES)).array(), start, count);
        at += count;
      }
    }

    @Override
    public void close() {}
  }
}
