package dev.tensorwell;

import java.io.Closeable;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.channels.FileChannel;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;

/** A checked safetensors file, on disk or in memory. Several threads may read it at once. */
public final class TensorFile implements Closeable {
  private static final int NAMES_SHOWN = 10;

  private final Storage storage;
  private final Map<String, String> metadata;
  private final Map<String, TensorView> tensors = new LinkedHashMap<>();

  TensorFile(Storage storage) throws IOException {
    Header header = Header.read(storage);
    this.storage = storage;
    this.metadata = header.metadata();
    for (Header.Entry entry : header.entries()) {
      tensors.put(entry.name(), new TensorView(storage, header.dataStart(), entry));
    }
  }

  /**
   * Opens any safetensors file, reading only its header. Close it when done with its tensors.
   *
   * @throws MalformedFileException if it is short or wrong in any way
   */
  public static TensorFile open(Path path) throws IOException {
    if (Files.exists(path) && !Files.isRegularFile(path)) {
      throw new FileSystemException(path.toString(), null, "not a regular file");
    }
    FileChannel channel = FileChannel.open(path);
    try {
      return new TensorFile(new Storage.OnDisk(channel));
    } catch (IOException | RuntimeException | Error error) {
      channel.close();
      throw error;
    }
  }

  /** {@return every name, in the order of the data, which may not be the request's} */
  public List<String> names() {
    return List.copyOf(tensors.keySet());
  }

  /** {@return every tensor, in the order of the data} */
  public List<TensorView> tensors() {
    return List.copyOf(tensors.values());
  }

  /** {@return the tensor with this name, if there is one} */
  public Optional<TensorView> find(String name) {
    return Optional.ofNullable(tensors.get(name));
  }

  /**
   * {@return the tensor with this name}
   *
   * @throws NoSuchElementException if there is none
   */
  public TensorView tensor(String name) {
    return find(name).orElseThrow(() -> missing(name));
  }

  /**
   * {@return the parts of a split tensor, in order}
   *
   * @throws NoSuchElementException if there is no {@code name.0}
   */
  public List<TensorView> parts(String name) {
    List<TensorView> parts = new ArrayList<>(List.of(tensor(name + ".0")));
    while (tensors.containsKey(name + "." + parts.size())) {
      parts.add(tensors.get(name + "." + parts.size()));
    }
    return List.copyOf(parts);
  }

  /** {@return the header's text entries, the server's own included} */
  public Map<String, String> metadata() {
    return metadata;
  }

  /** {@return the seed that makes this file again, if a tensor used the request's} */
  public Optional<BigInteger> seed() {
    return Optional.ofNullable(metadata.get("tensorwell.seed"))
        .filter(text -> text.matches("[0-9]{1,20}"))
        .map(BigInteger::new);
  }

  /** Closes a file on disk. Arrays and buffers already read from it stay valid. */
  @Override
  public void close() throws IOException {
    storage.close();
  }

  private NoSuchElementException missing(String name) {
    String hint =
        tensors.containsKey(name + ".0")
            ? "it was split, so use parts()"
            : "the file has "
                + tensors.keySet().stream().limit(NAMES_SHOWN).toList()
                + (tensors.size() > NAMES_SHOWN ? " and more" : "");
    return new NoSuchElementException("there is no tensor \"" + name + "\"; " + hint);
  }
}
