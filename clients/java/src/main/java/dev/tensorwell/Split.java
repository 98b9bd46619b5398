package dev.tensorwell;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.util.Arrays;

/**
 * Cuts a tensor {@code w} into parts named {@code w.0}, {@code w.1} and so on, which {@link
 * TensorFile#parts} gives back in order. Immutable.
 */
public final class Split {
  private final JsonObject fields;

  private Split(JsonObject fields) {
    this.fields = fields;
  }

  /** Parts this long, the last shorter, as {@code torch.split}. */
  public static Split size(long size) {
    return by("size", atLeast(1, "size", size));
  }

  /** Exactly this many parts, the earlier ones longer by one, as {@code torch.tensor_split}. */
  public static Split sections(long sections) {
    return by("sections", atLeast(1, "sections", sections));
  }

  /** At most this many equal parts, as {@code torch.chunk}. */
  public static Split chunks(long chunks) {
    return by("chunks", atLeast(1, "chunks", chunks));
  }

  /** Cuts at these sorted positions, as {@code torch.tensor_split}. */
  public static Split indices(long... indices) {
    Arrays.stream(indices).forEach(index -> atLeast(0, "indices", index));
    return by("indices", Json.array(indices));
  }

  /** Parts of these lengths, which sum to the dimension's, as {@code torch.split} with a list. */
  public static Split lengths(long... lengths) {
    Arrays.stream(lengths).forEach(length -> atLeast(0, "lengths", length));
    return by("lengths", Json.array(lengths));
  }

  /** Cuts this dimension rather than the first. A negative one counts from the last. */
  public Split dim(int dim) {
    return new Split(Json.with(fields, "dim", new JsonPrimitive(dim)));
  }

  /** Asks for this part alone, under the tensor's own name: one rank's shard. */
  public Split take(long part) {
    return new Split(Json.with(fields, "take", atLeast(0, "take", part)));
  }

  JsonObject json() {
    return fields;
  }

  private static Split by(String way, JsonElement value) {
    return new Split(Json.with(new JsonObject(), way, value));
  }

  private static JsonElement atLeast(long least, String field, long value) {
    if (value < least) {
      throw new IllegalArgumentException(
          "a split's " + field + " must be at least " + least + ", not " + value);
    }
    return new JsonPrimitive(value);
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Split split && fields.equals(split.fields);
  }

  @Override
  public int hashCode() {
    return fields.hashCode();
  }

  @Override
  public String toString() {
    return fields.toString();
  }
}
