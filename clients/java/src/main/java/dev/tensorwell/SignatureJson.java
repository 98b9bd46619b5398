package dev.tensorwell;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;

/** A signature as JSON. Whatever the records cannot hold is an error, so nothing is dropped. */
final class SignatureJson {
  private SignatureJson() {}

  static Signature read(JsonObject file) {
    // The version comes first, since a later one would explain any unknown field.
    long version = integer(file, "version", "").orElse(1);
    if (version != 1) {
      throw new IllegalArgumentException("this release reads version 1, not " + version);
    }
    only(file, "the signature", "$schema", "version", "dims", "tensors");
    List<TensorSignature> tensors = new ArrayList<>();
    for (JsonElement tensor : Json.list(file.get("tensors"), "/tensors")) {
      tensors.add(tensor(tensor, "/tensors/" + tensors.size()));
    }
    Map<String, Signature.Range> dims = new HashMap<>();
    Json.object(Json.optional(file, "dims").orElseGet(JsonObject::new), "/dims")
        .asMap()
        .forEach((name, range) -> dims.put(name, range(range, "/dims/" + name)));
    return new Signature(tensors, dims);
  }

  /** Reads a number or a string that spells one, digit for digit. */
  static BigDecimal number(JsonElement value, String at) {
    try {
      return new BigDecimal(value.isJsonPrimitive() ? value.getAsString().strip() : "");
    } catch (NumberFormatException error) {
      throw new IllegalArgumentException(at + " must be a finite number, not " + value);
    }
  }

  private static TensorSignature tensor(JsonElement value, String at) {
    JsonObject tensor = only(value, at, "name", "dtype", "shape", "min", "max", "optional");
    return new TensorSignature(
        Json.string(tensor.get("name"), at + "/name"),
        dtype(Json.string(tensor.get("dtype"), at + "/dtype"), at),
        Json.list(tensor.get("shape"), at + "/shape").asList().stream()
            .map(length -> length(length, at + "/shape"))
            .toList(),
        Json.optional(tensor, "min").map(bound -> number(bound, at + "/min")),
        Json.optional(tensor, "max").map(bound -> number(bound, at + "/max")),
        Json.optional(tensor, "optional").map(f -> Json.bool(f, at + "/optional")).orElse(false));
  }

  private static DType dtype(String spelling, String at) {
    String unknown = at + " has the unknown dtype \"" + spelling + "\"";
    return Spellings.find(spelling)
        .orElseThrow(
            () -> new IllegalArgumentException(unknown + "; `tensorwell dtypes` lists them"));
  }

  private static Length length(JsonElement value, String at) {
    if (value instanceof JsonPrimitive text
        && text.isString()
        && text.getAsString().codePoints().anyMatch(Character::isLetter)) {
      return Length.of(text.getAsString().strip());
    }
    long length = value.isJsonNull() ? -1 : integer(value, at);
    return length == -1 ? Length.any() : Length.of(length);
  }

  private static Signature.Range range(JsonElement value, String at) {
    JsonObject range = only(value, at, "min", "max");
    return new Signature.Range(integer(range, "min", at), integer(range, "max", at));
  }

  private static OptionalLong integer(JsonObject object, String field, String at) {
    return Json.optional(object, field).stream()
        .mapToLong(value -> integer(value, at + "/" + field))
        .findFirst();
  }

  private static long integer(JsonElement value, String at) {
    try {
      return number(value, at).longValueExact();
    } catch (ArithmeticException error) {
      throw new IllegalArgumentException(at + " must be a 64-bit integer, not " + value);
    }
  }

  private static JsonObject only(JsonElement value, String at, String... fields) {
    JsonObject object = Json.object(value, at);
    for (String name : object.keySet()) {
      if (!List.of(fields).contains(name)) {
        String known = "; the fields there are " + String.join(", ", fields);
        throw new IllegalArgumentException(at + " has the unknown field \"" + name + "\"" + known);
      }
    }
    return object;
  }

  static JsonObject write(Signature signature) {
    JsonObject dims = new JsonObject();
    signature.dims().forEach((name, range) -> dims.add(name, write(range)));
    JsonArray tensors = new JsonArray();
    signature.tensors().forEach(tensor -> tensors.add(write(tensor)));
    JsonObject file = new JsonObject();
    file.add("dims", dims);
    file.add("tensors", tensors);
    return file;
  }

  private static JsonObject write(Signature.Range range) {
    JsonObject fields = new JsonObject();
    range.min().ifPresent(min -> fields.addProperty("min", min));
    range.max().ifPresent(max -> fields.addProperty("max", max));
    return fields;
  }

  private static JsonObject write(TensorSignature tensor) {
    JsonArray shape = new JsonArray();
    tensor.shape().forEach(length -> shape.add(write(length)));
    JsonObject fields = layout(tensor.name(), tensor.dtype(), shape);
    tensor.min().ifPresent(min -> fields.addProperty("min", min.toString()));
    tensor.max().ifPresent(max -> fields.addProperty("max", max.toString()));
    fields.addProperty("optional", tensor.isOptional());
    return fields;
  }

  private static JsonElement write(Length length) {
    if (length instanceof Length.Fixed fixed) {
      return new JsonPrimitive(fixed.length());
    }
    return length instanceof Length.Named named
        ? new JsonPrimitive(named.name())
        : JsonNull.INSTANCE;
  }

  static JsonObject layout(String name, DType dtype, JsonArray shape) {
    JsonObject fields = new JsonObject();
    fields.addProperty("name", name);
    fields.addProperty("dtype", dtype.torchName());
    fields.add("shape", shape);
    return fields;
  }
}
