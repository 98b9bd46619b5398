package dev.tensorwell;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import java.io.IOException;
import java.io.StringReader;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;

/** Gson without its leniency. Whatever does not fit is an IllegalArgumentException. */
final class Json {
  private Json() {}

  static JsonObject parse(byte[] bytes, String what) {
    try {
      return parse(UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString(), what);
    } catch (CharacterCodingException error) {
      throw new IllegalArgumentException(what + " is not valid UTF-8", error);
    }
  }

  static JsonObject parse(String text, String what) {
    try (JsonReader reader = new UniqueNames(text, what)) {
      reader.setStrictness(Strictness.STRICT);
      JsonObject object = object(JsonParser.parseReader(reader), what);
      if (reader.peek() != JsonToken.END_DOCUMENT) {
        throw new IllegalArgumentException(what + " has text after its JSON");
      }
      return object;
    } catch (IOException | JsonParseException error) {
      throw new IllegalArgumentException(what + " is not valid JSON", error);
    }
  }

  static Optional<JsonElement> optional(JsonObject object, String field) {
    return Optional.ofNullable(object.get(field)).filter(value -> !value.isJsonNull());
  }

  static JsonObject object(JsonElement value, String what) {
    if (value instanceof JsonObject object) {
      return object;
    }
    throw new IllegalArgumentException(what + " is not a JSON object");
  }

  static JsonArray list(JsonElement value, String what) {
    if (value instanceof JsonArray array) {
      return array;
    }
    throw new IllegalArgumentException(what + " is not a list");
  }

  static String string(JsonElement value, String what) {
    if (value != null && value.isJsonPrimitive() && value.getAsJsonPrimitive().isString()) {
      return value.getAsString();
    }
    throw new IllegalArgumentException(what + " is not a string");
  }

  static boolean bool(JsonElement value, String what) {
    if (value != null && value.isJsonPrimitive() && value.getAsJsonPrimitive().isBoolean()) {
      return value.getAsBoolean();
    }
    throw new IllegalArgumentException(what + " is not true or false");
  }

  static long integer(JsonElement value, String what) {
    try {
      // Not getAsLong(), which truncates, wraps and reads strings.
      return Long.parseLong(String.valueOf(value));
    } catch (NumberFormatException error) {
      throw new IllegalArgumentException(what + " holds something other than a 64-bit integer");
    }
  }

  static long[] integers(JsonElement value, String what) {
    return list(value, what).asList().stream().mapToLong(item -> integer(item, what)).toArray();
  }

  static JsonArray array(long[] values) {
    JsonArray array = new JsonArray();
    Arrays.stream(values).forEach(array::add);
    return array;
  }

  /** Refuses a lone surrogate. Encoding would quietly turn it into '?', and so rename a tensor. */
  static String sendable(String json) {
    if (!UTF_8.newEncoder().canEncode(json)) {
      throw new IllegalArgumentException("the request holds a lone surrogate, so is not Unicode");
    }
    return json;
  }

  /** A shallow copy with one field set. */
  static JsonObject with(JsonObject object, String field, JsonElement value) {
    JsonObject copy = new JsonObject();
    copy.asMap().putAll(object.asMap());
    copy.add(field, value);
    return copy;
  }

  /** Refuses repeated names. Gson would keep the last, and so hide a tensor. */
  private static final class UniqueNames extends JsonReader {
    private final Deque<Set<String>> names = new ArrayDeque<>();
    private final String what;

    UniqueNames(String text, String what) {
      super(new StringReader(text));
      this.what = what;
    }

    @Override
    public void beginObject() throws IOException {
      super.beginObject();
      names.push(new HashSet<>());
    }

    @Override
    public void endObject() throws IOException {
      super.endObject();
      names.pop();
    }

    @Override
    public String nextName() throws IOException {
      String name = super.nextName();
      if (!names.element().add(name)) {
        throw new IllegalArgumentException(what + " has the name \"" + name + "\" twice");
      }
      return name;
    }
  }
}
