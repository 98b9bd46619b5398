package dev.tensorwell;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Describes one tensor. Each op has a factory here that takes what the op requires, and the result
 * has a method for each option of that op. Specs are immutable, so every option returns a new one.
 *
 * <pre>{@code
 * Spec.randn("w", Shape.of(768, 3072)).std(0.02).dtype(DType.BFLOAT16).split(Split.sections(4))
 * }</pre>
 *
 * <p>Each factory says which dtype it gives, and {@link #dtype} changes that. Where the dtype
 * follows the values, the widest of them makes it bool, int64, float32 or complex64. A copy has its
 * original's dtype. A {@link Number} may be of any class, so {@link BigInteger} gives a uint64 past
 * 2^63. The server checks values against the dtype.
 *
 * @param <S> the spec's own class, so that options chain in any order
 */
public abstract sealed class Spec<S extends Spec<S>> {
  private final JsonObject fields;
  private final Function<JsonObject, S> constructor;

  private Spec(JsonObject fields, Function<JsonObject, S> constructor) {
    this.fields = fields;
    this.constructor = constructor;
  }

  /** Sets the element type. A quantised one also needs {@link #quantization}. */
  public S dtype(DType dtype) {
    return with("dtype", new JsonPrimitive(dtype.torchName()));
  }

  /** Cuts the tensor into parts. */
  public S split(Split split) {
    return with("split", split.json());
  }

  /** Sets what a quantised dtype's integers mean: {@code (stored - zeroPoint) * scale}. */
  public S quantization(double scale, long zeroPoint) {
    Quantization checked = new Quantization(scale, zeroPoint);
    JsonObject json = new JsonObject();
    json.add("scale", Scalars.json(checked.scale()));
    json.addProperty("zero_point", checked.zeroPoint());
    return with("quantization", json);
  }

  /** Leaves it out of the file. It still takes its turn at the generator, and can be copied. */
  public S hidden() {
    return hidden(true);
  }

  /** Sets whether it is {@linkplain #hidden() hidden}. */
  public S hidden(boolean hidden) {
    return withUnlessDefault("hidden", new JsonPrimitive(hidden), new JsonPrimitive(false));
  }

  /** Sets a range to a number, as {@link #overwrite(long, long, Scalar)} does. */
  public S overwrite(long start, long stop, Number fillValue) {
    return overwrite(start, stop, Scalar.of(fillValue));
  }

  /** Sets a range to a truth value, as {@link #overwrite(long, long, Scalar)} does. */
  public S overwrite(long start, long stop, boolean fillValue) {
    return overwrite(start, stop, Scalar.of(fillValue));
  }

  /**
   * Afterwards sets the unsplit tensor's elements from {@code start} to before {@code stop}, in
   * row-major order. Each call adds a range; they must be in order and not overlap.
   */
  public S overwrite(long start, long stop, Scalar fillValue) {
    if (stop < start) {
      throw new IllegalArgumentException("stop must be at least " + start + ", not " + stop);
    }
    JsonObject range = new JsonObject();
    range.add("start", count("start", start));
    range.addProperty("stop", stop);
    range.add("fill_value", Scalars.json(fillValue));
    JsonArray ranges = new JsonArray();
    Json.optional(fields, "overwrite").map(JsonElement::getAsJsonArray).ifPresent(ranges::addAll);
    ranges.add(range);
    return with("overwrite", ranges);
  }

  /** {@return the tensor's name} */
  public String name() {
    return fields.get("name").getAsString();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Spec<?> spec && fields.equals(spec.fields);
  }

  @Override
  public int hashCode() {
    return fields.hashCode();
  }

  @Override
  public String toString() {
    return fields.toString();
  }

  JsonObject json() {
    return fields;
  }

  S with(String field, JsonElement value) {
    return constructor.apply(Json.with(fields, field, value));
  }

  /** Leaves a field out at its default, so that a server that lacks it accepts the request. */
  S withUnlessDefault(String field, JsonElement value, JsonElement usual) {
    JsonObject changed = Json.with(fields, field, value);
    // Compared as text, since Gson may compare numbers as doubles.
    if (value.toString().equals(usual.toString())) {
      changed.remove(field);
    }
    return constructor.apply(changed);
  }

  private static JsonObject op(String op, String name) {
    if (Objects.requireNonNull(name, "name").isEmpty()) {
      throw new IllegalArgumentException("a tensor's name cannot be empty");
    }
    JsonObject fields = new JsonObject();
    fields.addProperty("name", name);
    fields.addProperty("op", op);
    return fields;
  }

  private static JsonElement base64(byte[] data) {
    return new JsonPrimitive(Base64.getEncoder().encodeToString(data));
  }

  private static JsonElement names(List<String> names) {
    JsonArray array = new JsonArray();
    List.copyOf(names).forEach(array::add);
    return array;
  }

  private static JsonElement count(String field, long count) {
    if (count < 0) {
      throw new IllegalArgumentException(field + " must be at least 0, not " + count);
    }
    return new JsonPrimitive(count);
  }

  /**
   * A random tensor.
   *
   * @param <S> the spec's own class
   */
  public abstract static sealed class Draw<S extends Draw<S>> extends Spec<S> {
    private Draw(JsonObject fields, Function<JsonObject, S> constructor) {
      super(fields, constructor);
    }

    /** Gives it a generator of its own. A negative seed stands for its unsigned value. */
    public S seed(long seed) {
      return seed(BigInteger.valueOf(seed));
    }

    /** Gives it a generator of its own, with a seed from -2^63 to 2^64 - 1. */
    public S seed(BigInteger seed) {
      return with("seed", Scalars.seed(seed));
    }
  }

  /** These integers, as int64. */
  public static Values values(String name, long... values) {
    return values(name, Arrays.stream(values).mapToObj(Scalar::of).toList()).dtype(DType.INT64);
  }

  /** These numbers, as float32. */
  public static Values values(String name, double... values) {
    return values(name, Arrays.stream(values).mapToObj(Scalar::of).toList());
  }

  /** These numbers, as float32. */
  public static Values values(String name, float[] values) {
    return values(name, IntStream.range(0, values.length).mapToDouble(i -> values[i]).toArray());
  }

  /** These truth values, as bool. */
  public static Values values(String name, boolean... values) {
    var scalars = IntStream.range(0, values.length).mapToObj(i -> Scalar.of(values[i])).toList();
    return values(name, scalars).dtype(DType.BOOL);
  }

  /** Short for {@code eye(name, rows).m(columns).diagonal(diagonal)}. */
  public static Eye eye(String name, long rows, long columns, long diagonal) {
    return eye(name, rows).m(columns).diagonal(diagonal);
  }

  // Generated by `make generate` from the models. Do not edit.

  /**
   * Every element is 0. The dtype is float32.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   */
  public static Zeros zeros(String name, Shape shape) {
    return new Zeros(op("zeros", name))
        .dtype(DType.FLOAT32)
        .with("shape", Json.array(shape.toArray()));
  }

  /**
   * Every element is 1. The dtype is float32.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   */
  public static Ones ones(String name, Shape shape) {
    return new Ones(op("ones", name))
        .dtype(DType.FLOAT32)
        .with("shape", Json.array(shape.toArray()));
  }

  /**
   * Zeros: uninitialised memory would hand one caller's data to another. The dtype is float32.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   */
  public static Empty empty(String name, Shape shape) {
    return new Empty(op("empty", name))
        .dtype(DType.FLOAT32)
        .with("shape", Json.array(shape.toArray()));
  }

  /**
   * Every element is {@code fillValue}. The dtype follows the values given.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   * @param fillValue The value of every element.
   */
  public static Full full(String name, Shape shape, Number fillValue) {
    return full(name, shape, Scalar.of(fillValue));
  }

  /**
   * Every element is {@code fillValue}. The dtype follows the values given.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   * @param fillValue The value of every element.
   */
  public static Full full(String name, Shape shape, boolean fillValue) {
    return full(name, shape, Scalar.of(fillValue));
  }

  /**
   * Every element is {@code fillValue}. The dtype follows the values given.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   * @param fillValue The value of every element.
   */
  public static Full full(String name, Shape shape, Scalar fillValue) {
    return new Full(op("full", name))
        .dtype(Scalars.widest(fillValue))
        .with("shape", Json.array(shape.toArray()))
        .with("fill_value", Scalars.json(fillValue));
  }

  /**
   * The listed values. The dtype follows the values given.
   *
   * @param name The tensor's name.
   * @param values A flat list in row-major order.
   */
  public static Values values(String name, List<? extends Scalar> values) {
    return new Values(op("values", name))
        .dtype(Scalars.widest(values))
        .with("values", Scalars.json(values));
  }

  /**
   * From {@code start} up to {@code end}, which is left out, in steps of {@code step}. The dtype
   * follows the values given.
   *
   * @param name The tensor's name.
   * @param end Where to stop, not included.
   */
  public static Arange arange(String name, Number end) {
    return new Arange(op("arange", name))
        .with("end", Scalars.json(end));
  }

  /**
   * {@code steps} evenly spaced values from {@code start} to {@code end}, both included. The dtype
   * is float32.
   *
   * @param name The tensor's name.
   * @param start The first value.
   * @param end The last value.
   * @param steps How many values.
   */
  public static Linspace linspace(String name, Number start, Number end, long steps) {
    return new Linspace(op("linspace", name))
        .dtype(DType.FLOAT32)
        .with("start", Scalars.json(start))
        .with("end", Scalars.json(end))
        .with("steps", count("steps", steps));
  }

  /**
   * Ones on a diagonal, zeros elsewhere. The dtype is float32.
   *
   * @param name The tensor's name.
   * @param n Rows.
   */
  public static Eye eye(String name, long n) {
    return new Eye(op("eye", name))
        .dtype(DType.FLOAT32)
        .with("n", count("n", n));
  }

  /**
   * {@code fillValue} on and below a diagonal of the last two dimensions, zeros elsewhere. The
   * dtype is float32.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   */
  public static Tril tril(String name, Shape shape) {
    return new Tril(op("tril", name))
        .dtype(DType.FLOAT32)
        .with("shape", Json.array(shape.toArray()));
  }

  /**
   * {@code fillValue} on and above a diagonal of the last two dimensions, zeros elsewhere. The
   * dtype is float32.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   */
  public static Triu triu(String name, Shape shape) {
    return new Triu(op("triu", name))
        .dtype(DType.FLOAT32)
        .with("shape", Json.array(shape.toArray()));
  }

  /**
   * Uniform from {@code low} up to {@code high}, as {@code uniform_(low, high)}. The dtype is
   * float32.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   */
  public static Rand rand(String name, Shape shape) {
    return new Rand(op("rand", name))
        .dtype(DType.FLOAT32)
        .with("shape", Json.array(shape.toArray()));
  }

  /**
   * Normally distributed, as {@code normal_(mean, std)}. The dtype is float32.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   */
  public static Randn randn(String name, Shape shape) {
    return new Randn(op("randn", name))
        .dtype(DType.FLOAT32)
        .with("shape", Json.array(shape.toArray()));
  }

  /**
   * Uniform integers from {@code low} up to {@code high}. The dtype is int64.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   * @param high One more than the greatest value.
   */
  public static Randint randint(String name, Shape shape, Number high) {
    return new Randint(op("randint", name))
        .dtype(DType.INT64)
        .with("shape", Json.array(shape.toArray()))
        .with("high", Scalars.json(high));
  }

  /**
   * The integers from 0 up to {@code n}, in random order. The dtype is int64.
   *
   * @param name The tensor's name.
   * @param n How many integers.
   */
  public static Randperm randperm(String name, long n) {
    return new Randperm(op("randperm", name))
        .dtype(DType.INT64)
        .with("n", count("n", n));
  }

  /**
   * An earlier tensor again, unsplit, and cast if another float dtype is given.
   *
   * @param name The tensor's name.
   * @param of The name of an earlier spec.
   */
  public static Copy copy(String name, String of) {
    return new Copy(op("copy", name))
        .with("of", new JsonPrimitive(of));
  }

  /**
   * 1 with probability {@code p}, and otherwise 0, as {@code bernoulli_(p)}. The dtype is bool.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   * @param p The probability of a 1.
   */
  public static Bernoulli bernoulli(String name, Shape shape, Number p) {
    return new Bernoulli(op("bernoulli", name))
        .dtype(DType.BOOL)
        .with("shape", Json.array(shape.toArray()))
        .with("p", Scalars.json(p));
  }

  /**
   * The given bytes, as the file would store them.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   * @param dtype The element type, in any known spelling.
   * @param data The elements, row-major and little-endian.
   */
  public static Bytes bytes(String name, Shape shape, DType dtype, byte[] data) {
    return new Bytes(op("bytes", name))
        .with("shape", Json.array(shape.toArray()))
        .with("dtype", new JsonPrimitive(dtype.torchName()))
        .with("data", base64(data));
  }

  /**
   * {@code base} to the power of {@code steps} evenly spaced values from {@code start} to
   * {@code end}, both included. The dtype is float32.
   *
   * @param name The tensor's name.
   * @param start The first exponent.
   * @param end The last exponent.
   * @param steps How many values.
   */
  public static Logspace logspace(String name, Number start, Number end, long steps) {
    return new Logspace(op("logspace", name))
        .dtype(DType.FLOAT32)
        .with("start", Scalars.json(start))
        .with("end", Scalars.json(end))
        .with("steps", count("steps", steps));
  }

  /**
   * Earlier tensors of one dtype, joined along the first dimension, as {@code torch.cat}.
   *
   * @param name The tensor's name.
   * @param of The names of earlier specs.
   */
  public static Cat cat(String name, List<String> of) {
    return new Cat(op("cat", name))
        .with("of", names(of));
  }

  /**
   * Normally distributed from {@code low} to {@code high}, as {@code trunc_normal_(mean, std, low,
   * high)}. The dtype is float32.
   *
   * @param name The tensor's name.
   * @param shape The length of each dimension. {@code []} is a scalar.
   */
  public static TruncNormal truncNormal(String name, Shape shape) {
    return new TruncNormal(op("trunc_normal", name))
        .dtype(DType.FLOAT32)
        .with("shape", Json.array(shape.toArray()));
  }

  /** A spec from {@code zeros}. */
  public static final class Zeros extends Spec<Zeros> {
    private Zeros(JsonObject fields) {
      super(fields, Zeros::new);
    }
  }

  /** A spec from {@code ones}. */
  public static final class Ones extends Spec<Ones> {
    private Ones(JsonObject fields) {
      super(fields, Ones::new);
    }
  }

  /** A spec from {@code empty}. */
  public static final class Empty extends Spec<Empty> {
    private Empty(JsonObject fields) {
      super(fields, Empty::new);
    }
  }

  /** A spec from {@code full}. */
  public static final class Full extends Spec<Full> {
    private Full(JsonObject fields) {
      super(fields, Full::new);
    }
  }

  /** A spec from {@code values}. */
  public static final class Values extends Spec<Values> {
    private Values(JsonObject fields) {
      super(fields, Values::new);
    }

    /** Fold the sequence into this shape, which must have as many elements. */
    public Values shape(Shape shape) {
      return with("shape", Json.array(shape.toArray()));
    }
  }

  /** A spec from {@code arange}. */
  public static final class Arange extends Spec<Arange> {
    private Arange(JsonObject fields) {
      super(fields, Arange::new);
    }

    /** The first value. The default is 0. */
    public Arange start(Number start) {
      return with("start", Scalars.json(start));
    }

    /** The distance between values. The default is 1. */
    public Arange step(Number step) {
      return with("step", Scalars.json(step));
    }

    /** Fold the sequence into this shape, which must have as many elements. */
    public Arange shape(Shape shape) {
      return with("shape", Json.array(shape.toArray()));
    }
  }

  /** A spec from {@code linspace}. */
  public static final class Linspace extends Spec<Linspace> {
    private Linspace(JsonObject fields) {
      super(fields, Linspace::new);
    }

    /** Fold the sequence into this shape, which must have as many elements. */
    public Linspace shape(Shape shape) {
      return with("shape", Json.array(shape.toArray()));
    }
  }

  /** A spec from {@code eye}. */
  public static final class Eye extends Spec<Eye> {
    private Eye(JsonObject fields) {
      super(fields, Eye::new);
    }

    /** Columns. Left out, it is {@code n}. */
    public Eye m(long m) {
      return with("m", count("m", m));
    }

    /** Which diagonal: 0 is the main one, and positive is above it. The default is 0. */
    public Eye diagonal(long diagonal) {
      return withUnlessDefault("diagonal", new JsonPrimitive(diagonal), new JsonPrimitive(0));
    }
  }

  /** A spec from {@code tril}. */
  public static final class Tril extends Spec<Tril> {
    private Tril(JsonObject fields) {
      super(fields, Tril::new);
    }

    /** The triangle's edge: 0 is the main diagonal, and positive is above it. The default is 0. */
    public Tril diagonal(long diagonal) {
      return with("diagonal", new JsonPrimitive(diagonal));
    }

    /** The value inside the triangle. The default is 1. */
    public Tril fillValue(Number fillValue) {
      return fillValue(Scalar.of(fillValue));
    }

    /** The value inside the triangle. The default is 1. */
    public Tril fillValue(boolean fillValue) {
      return fillValue(Scalar.of(fillValue));
    }

    /** The value inside the triangle. The default is 1. */
    public Tril fillValue(Scalar fillValue) {
      return with("fill_value", Scalars.json(fillValue));
    }
  }

  /** A spec from {@code triu}. */
  public static final class Triu extends Spec<Triu> {
    private Triu(JsonObject fields) {
      super(fields, Triu::new);
    }

    /** The triangle's edge: 0 is the main diagonal, and positive is above it. The default is 0. */
    public Triu diagonal(long diagonal) {
      return with("diagonal", new JsonPrimitive(diagonal));
    }

    /** The value inside the triangle. The default is 1. */
    public Triu fillValue(Number fillValue) {
      return fillValue(Scalar.of(fillValue));
    }

    /** The value inside the triangle. The default is 1. */
    public Triu fillValue(boolean fillValue) {
      return fillValue(Scalar.of(fillValue));
    }

    /** The value inside the triangle. The default is 1. */
    public Triu fillValue(Scalar fillValue) {
      return with("fill_value", Scalars.json(fillValue));
    }
  }

  /** A spec from {@code rand}. */
  public static final class Rand extends Draw<Rand> {
    private Rand(JsonObject fields) {
      super(fields, Rand::new);
    }

    /** The least value. The default is 0. */
    public Rand low(Number low) {
      return with("low", Scalars.json(low));
    }

    /** The upper bound, never reached. The default is 1. */
    public Rand high(Number high) {
      return with("high", Scalars.json(high));
    }

    /**
     * Goes on with the generator of this earlier spec, which has its own {@code seed} or an
     * {@code after}.
     */
    public Rand after(String after) {
      return with("after", new JsonPrimitive(after));
    }
  }

  /** A spec from {@code randn}. */
  public static final class Randn extends Draw<Randn> {
    private Randn(JsonObject fields) {
      super(fields, Randn::new);
    }

    /** The mean. The default is 0. */
    public Randn mean(Number mean) {
      return with("mean", Scalars.json(mean));
    }

    /** The standard deviation. The default is 1. */
    public Randn std(Number std) {
      return with("std", Scalars.json(std));
    }

    /**
     * Goes on with the generator of this earlier spec, which has its own {@code seed} or an
     * {@code after}.
     */
    public Randn after(String after) {
      return with("after", new JsonPrimitive(after));
    }
  }

  /** A spec from {@code randint}. */
  public static final class Randint extends Draw<Randint> {
    private Randint(JsonObject fields) {
      super(fields, Randint::new);
    }

    /** The least value. The default is 0. */
    public Randint low(Number low) {
      return with("low", Scalars.json(low));
    }

    /**
     * Goes on with the generator of this earlier spec, which has its own {@code seed} or an
     * {@code after}.
     */
    public Randint after(String after) {
      return with("after", new JsonPrimitive(after));
    }
  }

  /** A spec from {@code randperm}. */
  public static final class Randperm extends Draw<Randperm> {
    private Randperm(JsonObject fields) {
      super(fields, Randperm::new);
    }

    /** Fold the sequence into this shape, which must have as many elements. */
    public Randperm shape(Shape shape) {
      return with("shape", Json.array(shape.toArray()));
    }

    /**
     * Goes on with the generator of this earlier spec, which has its own {@code seed} or an
     * {@code after}.
     */
    public Randperm after(String after) {
      return with("after", new JsonPrimitive(after));
    }
  }

  /** A spec from {@code copy}. */
  public static final class Copy extends Spec<Copy> {
    private Copy(JsonObject fields) {
      super(fields, Copy::new);
    }

    /** Reshape it to this, which must have as many elements. */
    public Copy shape(Shape shape) {
      return with("shape", Json.array(shape.toArray()));
    }
  }

  /** A spec from {@code bernoulli}. */
  public static final class Bernoulli extends Draw<Bernoulli> {
    private Bernoulli(JsonObject fields) {
      super(fields, Bernoulli::new);
    }

    /**
     * Goes on with the generator of this earlier spec, which has its own {@code seed} or an
     * {@code after}.
     */
    public Bernoulli after(String after) {
      return with("after", new JsonPrimitive(after));
    }
  }

  /** A spec from {@code bytes}. */
  public static final class Bytes extends Spec<Bytes> {
    private Bytes(JsonObject fields) {
      super(fields, Bytes::new);
    }
  }

  /** A spec from {@code logspace}. */
  public static final class Logspace extends Spec<Logspace> {
    private Logspace(JsonObject fields) {
      super(fields, Logspace::new);
    }

    /** The number to raise, above 0. The default is 10. */
    public Logspace base(Number base) {
      return with("base", Scalars.json(base));
    }

    /** Fold the sequence into this shape, which must have as many elements. */
    public Logspace shape(Shape shape) {
      return with("shape", Json.array(shape.toArray()));
    }
  }

  /** A spec from {@code cat}. */
  public static final class Cat extends Spec<Cat> {
    private Cat(JsonObject fields) {
      super(fields, Cat::new);
    }

    /** Reshape it to this, which must have as many elements. */
    public Cat shape(Shape shape) {
      return with("shape", Json.array(shape.toArray()));
    }
  }

  /** A spec from {@code truncNormal}. */
  public static final class TruncNormal extends Draw<TruncNormal> {
    private TruncNormal(JsonObject fields) {
      super(fields, TruncNormal::new);
    }

    /** The mean before truncation. The default is 0. */
    public TruncNormal mean(Number mean) {
      return with("mean", Scalars.json(mean));
    }

    /** The standard deviation before truncation. The default is 1. */
    public TruncNormal std(Number std) {
      return with("std", Scalars.json(std));
    }

    /** The least value. The default is -2. */
    public TruncNormal low(Number low) {
      return with("low", Scalars.json(low));
    }

    /** The greatest value. The default is 2. */
    public TruncNormal high(Number high) {
      return with("high", Scalars.json(high));
    }

    /**
     * Redraw what is out of bounds, in this many whole draws, as torch 2.16 does. Left out, one
     * uniform draw is mapped by {@code erfinv}, as in timm and torch 2.11.
     */
    public TruncNormal rounds(long rounds) {
      return with("rounds", count("rounds", rounds));
    }

    /**
     * Goes on with the generator of this earlier spec, which has its own {@code seed} or an
     * {@code after}.
     */
    public TruncNormal after(String after) {
      return with("after", new JsonPrimitive(after));
    }
  }

  // End of the generated code.
}
