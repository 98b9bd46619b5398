package dev.tensorwell;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Gathers named tensors, and writes them as a safetensors file. Not thread-safe.
 *
 * <pre>{@code
 * new TensorWriter().add("logits", Shape.of(2, 3), logits).save(Path.of("out.safetensors"));
 * }</pre>
 *
 * <p>Values are row-major, and are never converted. An array or buffer is copied when it is added,
 * so it may be reused for the next layer. What cannot be written is refused then too, with an
 * {@link IllegalArgumentException} that leaves the writer as it was.
 */
public final class TensorWriter {
  private final Map<String, TensorView> tensors = new LinkedHashMap<>();
  private final Map<String, String> metadata = new TreeMap<>(Map.of("format", "pt"));

  /** Starts a file that has no tensors. */
  public TensorWriter() {}

  /** Adds a float32 tensor. */
  public TensorWriter add(String name, Shape shape, float[] values) {
    return add(name, shape, DType.FLOAT32, FloatBuffer.wrap(values));
  }

  /** Adds a float64 tensor. */
  public TensorWriter add(String name, Shape shape, double[] values) {
    return add(name, shape, DType.FLOAT64, DoubleBuffer.wrap(values));
  }

  /** Adds an int16 tensor. */
  public TensorWriter add(String name, Shape shape, short[] values) {
    return add(name, shape, DType.INT16, ShortBuffer.wrap(values));
  }

  /** Adds an int32 tensor. */
  public TensorWriter add(String name, Shape shape, int[] values) {
    return add(name, shape, DType.INT32, IntBuffer.wrap(values));
  }

  /** Adds an int64 tensor. */
  public TensorWriter add(String name, Shape shape, long[] values) {
    return add(name, shape, DType.INT64, LongBuffer.wrap(values));
  }

  /** Adds a bool tensor. */
  public TensorWriter add(String name, Shape shape, boolean[] values) {
    byte[] bytes = new byte[values.length];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = (byte) (values[i] ? 1 : 0);
    }
    return add(name, shape, DType.BOOL, bytes);
  }

  /** Adds a tensor of any dtype but a quantised one, from its little-endian bytes. */
  public TensorWriter add(String name, Shape shape, DType dtype, byte[] bytes) {
    return add(name, shape, dtype, ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN));
  }

  /**
   * Adds a tensor of any dtype but a quantised one, from the stored numbers that remain in a
   * buffer, whose position does not move.
   *
   * <p>The buffer is of the numbers' own type: a ShortBuffer holds the bits of float16 or bfloat16,
   * an unsigned dtype takes the signed type's buffer, and a complex element is two numbers, real
   * first. A little-endian ByteBuffer suits every dtype.
   */
  public TensorWriter add(String name, Shape shape, DType dtype, Buffer stored) {
    return add(new Header.Entry(name, dtype, shape, 0, Optional.empty()), stored);
  }

  /** Adds a quantised tensor, from the stored integers that remain in a buffer. */
  public TensorWriter add(
      String name, Shape shape, DType dtype, Quantization quantization, Buffer stored) {
    return add(new Header.Entry(name, dtype, shape, 0, Optional.of(quantization)), stored);
  }

  /** Adds another file's tensor without copying it. That file must stay open until the write. */
  public TensorWriter add(String name, TensorView tensor) {
    requireFree(name);
    Header.requireWritable(tensor.entry(name, 0));
    tensors.put(name, tensor);
    return this;
  }

  /** Sets one text entry. {@code tensorwell.dtypes} is ignored, since the tensors decide it. */
  public TensorWriter metadata(String key, String value) {
    requireUnicode(key, "a metadata key");
    requireUnicode(value, "the metadata at " + key);
    metadata.put(key, value);
    return this;
  }

  /** Sets several text entries, such as another file's. */
  public TensorWriter metadata(Map<String, String> entries) {
    entries.forEach(this::metadata);
    return this;
  }

  /** Writes the file. The path is replaced only once it is whole, so a failure loses nothing. */
  public void save(Path path) throws IOException {
    WholeFile.write(
        path,
        channel -> {
          write(channel);
          return null;
        });
  }

  /** Writes the file to a stream, and leaves the stream open. */
  public void write(OutputStream sink) throws IOException {
    write(Sink.of(sink));
    sink.flush();
  }

  /** Writes the file to a blocking channel, and leaves the channel open. */
  public void write(WritableByteChannel sink) throws IOException {
    write(Sink.of(sink));
  }

  private void write(Sink sink) throws IOException {
    List<String> names =
        tensors.keySet().stream()
            .sorted(Comparator.comparingInt(name -> -alignmentAfter(tensors.get(name))))
            .toList();
    Header.Entry[] entries = new Header.Entry[names.size()];
    long offset = 0;
    for (int i = 0; i < entries.length; i++) {
      entries[i] = tensors.get(names.get(i)).entry(names.get(i), offset);
      offset += entries[i].length();
    }
    sink.write(new ByteBuffer[] {Header.encode(List.of(entries), metadata)});
    for (String name : names) {
      tensors.get(name).copyTo(sink);
    }
  }

  /** The alignment left after this tensor. Writing the greatest first aligns all without gaps. */
  private static int alignmentAfter(TensorView tensor) {
    return tensor.byteLength() % 8 == 0 ? 8 : tensor.dtype().byteLength();
  }

  private TensorWriter add(Header.Entry entry, Buffer stored) {
    requireFree(entry.name());
    Header.requireWritable(entry);
    tensors.put(entry.name(), new TensorView(StoredNumbers.copy(entry, stored), 0, entry));
    return this;
  }

  private void requireFree(String name) {
    requireUnicode(name, "a tensor's name");
    if (name.equals(Header.METADATA_KEY)) {
      throw new IllegalArgumentException("the name \"" + name + "\" is reserved by safetensors");
    }
    if (tensors.containsKey(name)) {
      throw new IllegalArgumentException("there is already a tensor \"" + name + "\"");
    }
  }

  private static void requireUnicode(String text, String what) {
    if (!UTF_8.newEncoder().canEncode(text)) {
      throw new IllegalArgumentException(what + " has a lone surrogate, which UTF-8 cannot hold");
    }
  }
}
