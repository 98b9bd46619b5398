package dev.tensorwell;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.math.BigInteger;
import java.util.Arrays;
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
 * <p>The dtype is float32 unless a factory says otherwise. A {@link Number} may be of any class,
 * so {@link BigInteger} gives a uint64 past 2^63. The server checks values against the dtype.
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

  /** All zeros. */
  public static Filled zeros(String name, Shape shape) {
    return new Filled(op("zeros", name, shape));
  }

  /** All ones. */
  public static Filled ones(String name, Shape shape) {
    return new Filled(op("ones", name, shape));
  }

  /** All zeros too, because the server never sends uninitialised memory. */
  public static Filled empty(String name, Shape shape) {
    return new Filled(op("empty", name, shape));
  }

  /** One number throughout: int64 for an integer, otherwise float32. */
  public static Filled full(String name, Shape shape, Number value) {
    return full(name, shape, Scalar.of(value));
  }

  /** One truth value throughout, as bool. */
  public static Filled full(String name, Shape shape, boolean value) {
    return full(name, shape, Scalar.of(value));
  }

  /** One value throughout: bool, int64, float32 or complex64, following the value. */
  public static Filled full(String name, Shape shape, Scalar value) {
    return new Filled(op("full", name, shape))
        .dtype(Scalars.widest(List.of(value)))
        .with("fill_value", Scalars.json(value));
  }

  /** These integers, as int64. */
  public static Sequence values(String name, long... values) {
    return values(name, Arrays.stream(values).mapToObj(Scalar::of).toList()).dtype(DType.INT64);
  }

  /** These numbers, as float32. */
  public static Sequence values(String name, double... values) {
    return values(name, Arrays.stream(values).mapToObj(Scalar::of).toList());
  }

  /** These numbers, as float32. */
  public static Sequence values(String name, float[] values) {
    return values(name, IntStream.range(0, values.length).mapToDouble(i -> values[i]).toArray());
  }

  /** These truth values, as bool. */
  public static Sequence values(String name, boolean... values) {
    var scalars = IntStream.range(0, values.length).mapToObj(i -> Scalar.of(values[i])).toList();
    return values(name, scalars).dtype(DType.BOOL);
  }

  /** These values: bool, int64, float32 or complex64, following the widest. */
  public static Sequence values(String name, List<? extends Scalar> values) {
    JsonArray array = new JsonArray();
    List.copyOf(values).forEach(value -> array.add(Scalars.json(value)));
    return new Sequence(op("values", name)).dtype(Scalars.widest(values)).with("values", array);
  }

  /** From 0 to before {@code end} in steps of 1: int64 if it is an integer. */
  public static Sequence arange(String name, Number end) {
    return arange(name, 0, end, 1);
  }

  /** From {@code start} to before {@code end} in steps of 1: int64 if both are integers. */
  public static Sequence arange(String name, Number start, Number end) {
    return arange(name, start, end, 1);
  }

  /** From {@code start} to before {@code end}: int64 if all three are integers. */
  public static Sequence arange(String name, Number start, Number end, Number step) {
    return new Sequence(op("arange", name))
        .dtype(Scalars.widest(List.of(Scalar.of(start), Scalar.of(end), Scalar.of(step))))
        .with("start", Scalars.json(start))
        .with("end", Scalars.json(end))
        .with("step", Scalars.json(step));
  }

  /** {@code steps} evenly spaced values from {@code start} to {@code end}, both included. */
  public static Sequence linspace(String name, Number start, Number end, long steps) {
    return new Sequence(op("linspace", name))
        .with("start", Scalars.json(start))
        .with("end", Scalars.json(end))
        .with("steps", count("steps", steps));
  }

  /** The identity matrix with {@code n} rows. */
  public static Filled eye(String name, long n) {
    return eye(name, n, n);
  }

  /** An {@code n} by {@code m} matrix with ones on its diagonal. */
  public static Filled eye(String name, long n, long m) {
    return new Filled(op("eye", name)).with("n", count("n", n)).with("m", count("m", m));
  }

  /** Ones on and below the diagonal of the last two dimensions, and zeros above. */
  public static Triangle tril(String name, Shape shape) {
    return new Triangle(op("tril", name, shape));
  }

  /** Ones on and above the diagonal of the last two dimensions, and zeros below. */
  public static Triangle triu(String name, Shape shape) {
    return new Triangle(op("triu", name, shape));
  }

  /** Uniform draws from 0 to before 1. */
  public static Rand rand(String name, Shape shape) {
    return new Rand(op("rand", name, shape));
  }

  /** Standard normal draws. */
  public static Randn randn(String name, Shape shape) {
    return new Randn(op("randn", name, shape));
  }

  /** Uniform integers from 0 to before {@code high}, as int64. */
  public static Randint randint(String name, Shape shape, Number high) {
    return new Randint(op("randint", name, shape))
        .dtype(DType.INT64)
        .with("high", Scalars.json(high));
  }

  /** The integers from 0 to before {@code n} in random order, as int64. */
  public static Randperm randperm(String name, long n) {
    return new Randperm(op("randperm", name)).dtype(DType.INT64).with("n", count("n", n));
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

  private static JsonObject op(String op, String name) {
    if (Objects.requireNonNull(name, "name").isEmpty()) {
      throw new IllegalArgumentException("a tensor's name cannot be empty");
    }
    JsonObject fields = new JsonObject();
    fields.addProperty("name", name);
    fields.addProperty("op", op);
    fields.addProperty("dtype", DType.FLOAT32.torchName());
    return fields;
  }

  private static JsonObject op(String op, String name, Shape shape) {
    return Json.with(op(op, name), "shape", Json.array(shape.toArray()));
  }

  private static JsonElement count(String field, long count) {
    if (count < 0) {
      throw new IllegalArgumentException(field + " must be at least 0, not " + count);
    }
    return new JsonPrimitive(count);
  }

  /** A spec from {@code zeros}, {@code ones}, {@code empty}, {@code full} or {@code eye}. */
  public static final class Filled extends Spec<Filled> {
    private Filled(JsonObject fields) {
      super(fields, Filled::new);
    }
  }

  /** A spec from {@code values}, {@code arange} or {@code linspace}, flat unless given a shape. */
  public static final class Sequence extends Spec<Sequence> {
    private Sequence(JsonObject fields) {
      super(fields, Sequence::new);
    }

    /** Folds the elements into a shape that has as many. */
    public Sequence shape(Shape shape) {
      return with("shape", Json.array(shape.toArray()));
    }
  }

  /** A spec from {@code tril} or {@code triu}. */
  public static final class Triangle extends Spec<Triangle> {
    private Triangle(JsonObject fields) {
      super(fields, Triangle::new);
    }

    /** Sets the last diagonal to fill: 0 is the main one, and positive ones are above it. */
    public Triangle diagonal(long diagonal) {
      return with("diagonal", new JsonPrimitive(diagonal));
    }

    /** Fills the triangle with this rather than 1. */
    public Triangle fillValue(Number value) {
      return with("fill_value", Scalars.json(value));
    }

    /** Fills the triangle with a bool or complex value. */
    public Triangle fillValue(Scalar value) {
      return with("fill_value", Scalars.json(Objects.requireNonNull(value, "value")));
    }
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

  /** A spec from {@code rand}. */
  public static final class Rand extends Draw<Rand> {
    private Rand(JsonObject fields) {
      super(fields, Rand::new);
    }

    /** Sets the least value, in place of 0. */
    public Rand low(Number low) {
      return with("low", Scalars.json(low));
    }

    /** Sets the bound that every value is below, in place of 1. */
    public Rand high(Number high) {
      return with("high", Scalars.json(high));
    }
  }

  /** A spec from {@code randn}. */
  public static final class Randn extends Draw<Randn> {
    private Randn(JsonObject fields) {
      super(fields, Randn::new);
    }

    /** Sets the mean, in place of 0. */
    public Randn mean(Number mean) {
      return with("mean", Scalars.json(mean));
    }

    /** Sets the standard deviation, in place of 1. */
    public Randn std(Number std) {
      return with("std", Scalars.json(std));
    }
  }

  /** A spec from {@code randint}. */
  public static final class Randint extends Draw<Randint> {
    private Randint(JsonObject fields) {
      super(fields, Randint::new);
    }

    /** Sets the least value, in place of 0. */
    public Randint low(Number low) {
      return with("low", Scalars.json(low));
    }
  }

  /** A spec from {@code randperm}. */
  public static final class Randperm extends Draw<Randperm> {
    private Randperm(JsonObject fields) {
      super(fields, Randperm::new);
    }

    /** Folds the elements into a shape that has as many. */
    public Randperm shape(Shape shape) {
      return with("shape", Json.array(shape.toArray()));
    }
  }
}
