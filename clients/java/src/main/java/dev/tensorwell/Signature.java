package dev.tensorwell;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.TreeMap;

/**
 * Says which tensors are acceptable. Unlike a {@link Request}, it does not say how to make them.
 * The server checks its rules when it is used.
 *
 * @param tensors every tensor that is acceptable
 * @param dims limits on the lengths that the shapes name
 */
public record Signature(List<TensorSignature> tensors, Map<String, Range> dims) {
  /** Copies the list and the map. */
  public Signature {
    tensors = List.copyOf(tensors);
    dims = Collections.unmodifiableMap(new TreeMap<>(dims));
  }

  /**
   * The lengths that a name may stand for. Both ends are included.
   *
   * @param min the least, if there is one
   * @param max the greatest, if there is one
   */
  public record Range(OptionalLong min, OptionalLong max) {}

  /** Accepts these tensors and no others. */
  public static Signature of(TensorSignature... tensors) {
    return new Signature(List.of(tensors), Map.of());
  }

  /**
   * Reads a signature file, such as {@code tensorwell signature} prints.
   *
   * @throws MalformedFileException if it is not a signature that this release can read whole
   */
  public static Signature read(Path path) throws IOException {
    try {
      return SignatureJson.read(Json.parse(Files.readAllBytes(path), "the signature"));
    } catch (IllegalArgumentException error) {
      throw new MalformedFileException(path + ": " + error.getMessage(), error);
    }
  }

  /**
   * Reads the text of a signature file.
   *
   * @throws IllegalArgumentException if it is not a signature that this release can read whole
   */
  public static Signature fromJson(String json) {
    return SignatureJson.read(Json.parse(json, "the signature"));
  }

  /** {@return the text of a signature file} */
  public String toJson() {
    return SignatureJson.write(this).toString();
  }

  /** {@return a copy in which a named length is from {@code min} to {@code max}, both included} */
  public Signature dim(String name, long min, long max) {
    return dim(name, new Range(OptionalLong.of(min), OptionalLong.of(max)));
  }

  /** {@return a copy in which a named length has this range, which may be open at an end} */
  public Signature dim(String name, Range range) {
    Map<String, Range> ranges = new TreeMap<>(dims);
    ranges.put(name, range);
    return new Signature(tensors, ranges);
  }
}
