package dev.tensorwell;

import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.channels.GatheringByteChannel;
import java.nio.channels.SelectableChannel;
import java.nio.channels.WritableByteChannel;
import java.util.Objects;

/** Takes every byte of a batch, in as few writes as it can. */
interface Sink {
  void write(ByteBuffer[] batch) throws IOException;

  static Sink of(WritableByteChannel channel) {
    Objects.requireNonNull(channel, "sink");
    if (channel instanceof SelectableChannel selectable && !selectable.isBlocking()) {
      throw new IllegalArgumentException("the channel must be in blocking mode");
    }
    return batch -> {
      for (int i = 0; i < batch.length; i++) {
        while (batch[i].hasRemaining()) {
          if (channel instanceof GatheringByteChannel gathering) {
            gathering.write(batch, i, batch.length - i);
          } else {
            channel.write(batch[i]);
          }
        }
      }
    };
  }

  static Sink of(OutputStream stream) {
    Objects.requireNonNull(stream, "sink");
    byte[] block = new byte[1 << 16];
    return batch -> {
      for (ByteBuffer buffer : batch) {
        while (buffer.hasRemaining()) {
          int length = Math.min(block.length, buffer.remaining());
          buffer.get(block, 0, length);
          stream.write(block, 0, length);
        }
      }
      // System.out swallows a broken pipe, so the download would continue with no reader.
      if (stream instanceof PrintStream printer && printer.checkError()) {
        throw new IOException("the PrintStream could not be written to");
      }
    };
  }
}
