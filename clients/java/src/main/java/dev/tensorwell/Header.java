package dev.tensorwell;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** A safetensors header, which may come from anywhere and be wrong in any way. */
record Header(List<Header.Entry> entries, Map<String, String> metadata, long dataStart) {
  static final String METADATA_KEY = "__metadata__";
  static final int MAX_BYTES = 100_000_000;
  private static final int MAX_RANK = 32;
  private static final String DTYPES_KEY = "tensorwell.dtypes";
  private static final Map<String, DType> BY_TAG =
      Arrays.stream(DType.values())
          .filter(dtype -> !dtype.isCarried())
          .collect(Collectors.toUnmodifiableMap(DType::tag, dtype -> dtype));

  /** A tensor with its carrier undone. The offset is from the start of the data. */
  record Entry(
      String name, DType dtype, Shape shape, long offset, Optional<Quantization> quantization) {
    long length() {
      return shape.elementCount() * dtype.byteLength();
    }

    IllegalArgumentException refusal(String reason) {
      return new IllegalArgumentException(
          "tensor \"%s\", %s %s, %s".formatted(name, dtype.torchName(), shape, reason));
    }

    /** The shape as a header gives it. */
    private long[] storedShape() {
      long[] dimensions = shape.toArray();
      if (dtype.isPacked()) {
        dimensions[shape.rank() - 1] *= 2;
      } else if (isPaired(dtype)) {
        dimensions = Arrays.copyOf(dimensions, shape.rank() + 1);
        dimensions[shape.rank()] = 2;
      }
      return dimensions;
    }
  }

  static void requireWritable(Entry entry) {
    DType dtype = entry.dtype();
    if (dtype.isPacked() && entry.shape().rank() == 0) {
      throw entry.refusal("needs a dimension to hold its two values");
    }
    // A shape with a zero in it has no elements, but readers still multiply the other lengths.
    long product = entry.shape().dimensions().stream().reduce(1L, (a, b) -> a * Math.max(b, 1));
    if (product > Long.MAX_VALUE / (dtype.isPacked() ? 2 : dtype.byteLength())) {
      throw entry.refusal("has a size that overflows 64 bits");
    }
    if (entry.storedShape().length > MAX_RANK) {
      throw entry.refusal("would have a rank past " + MAX_RANK + " in the file");
    }
    if (dtype.isQuantized() != entry.quantization().isPresent()) {
      throw entry.refusal(dtype.isQuantized() ? "needs a Quantization" : "takes no Quantization");
    }
    if (dtype.isQuantized() && !holds(dtype, entry.quantization().get().zeroPoint())) {
      throw entry.refusal("has a zero point that is out of range");
    }
  }

  /** The start of a file, up to its data. */
  static ByteBuffer encode(List<Entry> entries, Map<String, String> metadata) {
    JsonObject texts = new JsonObject();
    JsonObject notes = new JsonObject();
    JsonObject header = new JsonObject();
    header.add(METADATA_KEY, texts);
    for (Entry entry : entries) {
      JsonObject fields = new JsonObject();
      fields.addProperty("dtype", entry.dtype().tag());
      fields.add("shape", Json.array(entry.storedShape()));
      long[] span = {entry.offset(), entry.offset() + entry.length()};
      fields.add("data_offsets", Json.array(span));
      header.add(entry.name(), fields);
      if (entry.dtype().isCarried()) {
        notes.add(entry.name(), note(entry));
      }
    }
    Map<String, String> sorted = new TreeMap<>(metadata);
    sorted.compute(DTYPES_KEY, (key, stale) -> notes.isEmpty() ? null : notes.toString());
    sorted.forEach(texts::addProperty);
    byte[] text = header.toString().getBytes(UTF_8);
    if (text.length > MAX_BYTES) {
      throw new IllegalStateException("the header would pass 100,000,000 bytes");
    }
    byte[] padding = " ".repeat(-text.length & 7).getBytes(UTF_8);
    int length = text.length + padding.length;
    ByteBuffer bytes = ByteBuffer.allocate(8 + length).order(ByteOrder.LITTLE_ENDIAN);
    return bytes.putLong(length).put(text).put(padding).flip();
  }

  private static JsonObject note(Entry entry) {
    JsonObject note = new JsonObject();
    note.addProperty("dtype", entry.dtype().torchName());
    if (entry.quantization().isPresent()) {
      note.addProperty("scale", entry.quantization().get().scale());
      note.addProperty("zero_point", entry.quantization().get().zeroPoint());
    }
    return note;
  }

  static Header read(Storage storage) throws IOException {
    try {
      long size = storage.size();
      require(size >= 8, "the file is cut off: it has " + size + " bytes, too few for a header");
      ByteBuffer opening = ByteBuffer.allocate(8).order(ByteOrder.LITTLE_ENDIAN);
      storage.read(0, opening);
      long length = opening.getLong(0);
      require(
          length >= 0 && length <= MAX_BYTES,
          "this is not safetensors: its header would pass 100,000,000 bytes");
      require(
          length <= size - 8,
          "the file is cut off: its header needs " + (length + 8) + " bytes, and it has " + size);
      ByteBuffer text = ByteBuffer.allocate((int) length);
      storage.read(8, text);
      return parse(Json.parse(text.array(), "the header"), 8 + length, size);
    } catch (IllegalArgumentException error) {
      throw new MalformedFileException(error.getMessage(), error);
    }
  }

  private static Header parse(JsonObject tensors, long dataStart, long size) {
    Map<String, String> metadata = new LinkedHashMap<>();
    JsonElement texts = Json.optional(tensors, METADATA_KEY).orElseGet(JsonObject::new);
    Json.object(texts, "the metadata")
        .asMap()
        .forEach((key, value) -> metadata.put(key, Json.string(value, "the metadata at " + key)));
    tensors.remove(METADATA_KEY);
    JsonObject notes = Json.parse(metadata.getOrDefault(DTYPES_KEY, "{}"), DTYPES_KEY);
    List<Entry> entries = new ArrayList<>();
    for (String name : tensors.keySet()) {
      try {
        Entry entry = entry(name, Json.object(tensors.get(name), "its entry"));
        entries.add(Json.optional(notes, name).map(note -> uncarried(entry, note)).orElse(entry));
      } catch (IllegalArgumentException error) {
        throw new IllegalArgumentException("tensor \"" + name + "\": " + error.getMessage(), error);
      }
    }
    entries.sort(Comparator.comparingLong(Entry::offset).thenComparingLong(Entry::length));
    checkLayout(entries, size - dataStart);
    return new Header(entries, Collections.unmodifiableMap(metadata), dataStart);
  }

  private static Entry entry(String name, JsonObject fields) {
    String tag = Json.string(fields.get("dtype"), "dtype");
    DType dtype = BY_TAG.get(tag);
    require(dtype != null, "unknown dtype tag " + tag);
    long[] dimensions = Json.integers(fields.get("shape"), "shape");
    require(dimensions.length <= MAX_RANK, "its rank is past " + MAX_RANK);
    if (dtype.isPacked()) {
      int last = dimensions.length - 1;
      require(
          last >= 0 && dimensions[last] % 2 == 0,
          dtype.torchName() + " needs an even last dimension in the file");
      dimensions[last] /= 2;
    }
    Shape shape = Shape.of(dimensions);
    require(
        shape.elementCount() <= Long.MAX_VALUE / dtype.byteLength(), "its size overflows 64 bits");
    long length = shape.elementCount() * dtype.byteLength();
    long[] span = Json.integers(fields.get("data_offsets"), "data_offsets");
    require(
        span.length == 2 && span[0] >= 0 && span[1] >= 0 && span[1] - span[0] == length,
        "data_offsets do not span the " + length + " bytes that its shape needs");
    return new Entry(name, dtype, shape, span[0], Optional.empty());
  }

  private static Entry uncarried(Entry entry, JsonElement value) {
    JsonObject note = Json.object(value, "its note in " + DTYPES_KEY);
    DType dtype = DType.fromTorchName(Json.string(note.get("dtype"), "its dtype")).orElse(null);
    if (dtype == null) {
      return entry; // A dtype from a later release still opens, as its carrier.
    }
    Shape shape = entry.shape();
    boolean paired = isPaired(dtype);
    require(
        dtype.tag().equals(entry.dtype().tag())
            && (!paired || shape.rank() > 0 && shape.get(shape.rank() - 1) == 2),
        DTYPES_KEY + " calls it " + dtype.torchName() + ", which its tag and shape cannot carry");
    if (paired) {
      shape = new Shape(shape.dimensions().subList(0, shape.rank() - 1));
    }
    Optional<Quantization> quantization =
        dtype.isQuantized() ? Optional.of(quantization(note, dtype)) : Optional.empty();
    return new Entry(entry.name(), dtype, shape, entry.offset(), quantization);
  }

  private static Quantization quantization(JsonObject note, DType dtype) {
    JsonElement scale = note.get("scale");
    require(scale != null && scale.isJsonPrimitive(), "its scale is not a number");
    long zeroPoint = Json.integer(note.get("zero_point"), "zero_point");
    require(holds(dtype, zeroPoint), "its zero_point is out of range");
    return new Quantization(scale.getAsDouble(), zeroPoint);
  }

  private static boolean holds(DType dtype, long integer) {
    NumberFormat.Int range = (NumberFormat.Int) dtype.format();
    BigInteger value = BigInteger.valueOf(integer);
    return range.min().compareTo(value) <= 0 && value.compareTo(range.max()) <= 0;
  }

  /** Whether the file gives the dtype an extra last dimension for real and imaginary parts. */
  private static boolean isPaired(DType dtype) {
    return dtype.isCarried() && dtype.isComplex();
  }

  private static void checkLayout(List<Entry> entries, long available) {
    long end = 0;
    for (Entry entry : entries) {
      String fault = entry.offset() < end ? "overlaps" : "leaves a gap after";
      require(
          entry.offset() == end,
          "tensor \"" + entry.name() + "\" " + fault + " the data before it");
      end += entry.length();
    }
    require(end <= available, "the file is cut off: " + (end - available) + " bytes are missing");
    require(end == available, (available - end) + " stray bytes follow the last tensor");
  }

  private static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new IllegalArgumentException(otherwise);
    }
  }
}
