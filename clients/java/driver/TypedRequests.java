import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import dev.tensorwell.Complex;
import dev.tensorwell.DType;
import dev.tensorwell.Device;
import dev.tensorwell.Request;
import dev.tensorwell.Rng;
import dev.tensorwell.Scalar;
import dev.tensorwell.Shape;
import dev.tensorwell.Spec;
import dev.tensorwell.Split;
import java.math.BigInteger;
import java.util.List;
import java.util.Locale;

/** Rebuilds a resolved request through the typed API. */
final class TypedRequests {
  private TypedRequests() {}

  static Request build(JsonObject json) {
    Fields fields = new Fields(json);
    Request.Builder request =
        Request.builder()
            .rng(Rng.valueOf(fields.text("rng").toUpperCase(Locale.ROOT)))
            .device(device(fields.text("device")));
    if (fields.has("seed")) {
      request.seed(new BigInteger(fields.text("seed")));
    }
    if (fields.has("metadata")) {
      json.getAsJsonObject("metadata")
          .asMap()
          .forEach((key, value) -> request.metadata(key, value.getAsString()));
    }
    fields.list("tensors").forEach(spec -> request.add(spec(new Fields(spec.getAsJsonObject()))));
    return request.build();
  }

  private static Device device(String name) {
    return name.startsWith("cuda:")
        ? Device.cuda(Integer.parseInt(name.substring("cuda:".length())))
        : Device.Named.valueOf(name.toUpperCase(Locale.ROOT));
  }

  private static Spec<?> spec(Fields f) {
    Spec<?> spec = op(f).dtype(DType.fromTorchName(f.text("dtype")).orElseThrow());
    if (f.has("seed")) {
      spec = ((Spec.Draw<?>) spec).seed(new BigInteger(f.text("seed")));
    }
    if (f.has("quantization")) {
      Fields grid = f.object("quantization");
      spec = spec.quantization(grid.number("scale").doubleValue(), grid.integer("zero_point"));
    }
    return f.has("split") ? spec.split(split(f.object("split"))) : spec;
  }

  private static Spec<?> op(Fields f) {
    String name = f.text("name");
    return switch (f.text("op")) {
      case "zeros" -> Spec.zeros(name, f.shape());
      case "ones" -> Spec.ones(name, f.shape());
      case "empty" -> Spec.empty(name, f.shape());
      case "full" -> Spec.full(name, f.shape(), scalar(f.get("fill_value")));
      case "values" ->
          folded(
              Spec.values(name, f.list("values").stream().map(TypedRequests::scalar).toList()), f);
      case "arange" ->
          folded(Spec.arange(name, f.number("start"), f.number("end"), f.number("step")), f);
      case "linspace" ->
          folded(Spec.linspace(name, f.number("start"), f.number("end"), f.integer("steps")), f);
      case "eye" -> Spec.eye(name, f.integer("n"), f.integer(f.has("m") ? "m" : "n"));
      case "tril" -> triangle(Spec.tril(name, f.shape()), f);
      case "triu" -> triangle(Spec.triu(name, f.shape()), f);
      case "rand" -> Spec.rand(name, f.shape()).low(f.number("low")).high(f.number("high"));
      case "randn" -> Spec.randn(name, f.shape()).mean(f.number("mean")).std(f.number("std"));
      case "randint" -> Spec.randint(name, f.shape(), f.number("high")).low(f.number("low"));
      case "randperm" -> {
        Spec.Randperm flat = Spec.randperm(name, f.integer("n"));
        yield f.has("shape") ? flat.shape(f.shape()) : flat;
      }
      default -> throw new IllegalArgumentException("unknown op " + f.text("op"));
    };
  }

  private static Spec.Sequence folded(Spec.Sequence flat, Fields f) {
    return f.has("shape") ? flat.shape(f.shape()) : flat;
  }

  private static Spec.Triangle triangle(Spec.Triangle spec, Fields f) {
    return spec.diagonal(f.integer("diagonal")).fillValue(scalar(f.get("fill_value")));
  }

  private static Split split(Fields f) {
    Split split;
    if (f.has("size")) {
      split = Split.size(f.integer("size"));
    } else if (f.has("sections")) {
      split = Split.sections(f.integer("sections"));
    } else if (f.has("chunks")) {
      split = Split.chunks(f.integer("chunks"));
    } else if (f.has("indices")) {
      split = Split.indices(f.integers("indices"));
    } else {
      split = Split.lengths(f.integers("lengths"));
    }
    split = split.dim(Math.toIntExact(f.integer("dim")));
    return f.has("take") ? split.take(f.integer("take")) : split;
  }

  private static Scalar scalar(JsonElement value) {
    if (value instanceof JsonObject object) {
      Fields halves = new Fields(object);
      return new Complex(halves.number("re").doubleValue(), halves.number("im").doubleValue());
    }
    return Scalar.of(parse(value.getAsString()));
  }

  private static Number parse(String text) {
    if (text.matches("[+-]?[0-9]+")) {
      return new BigInteger(text);
    }
    return Double.valueOf(text.replace("inf", "Infinity").replace("nan", "NaN"));
  }

  private record Fields(JsonObject json) {
    boolean has(String field) {
      return json.has(field) && !json.get(field).isJsonNull();
    }

    JsonElement get(String field) {
      if (!has(field)) {
        throw new IllegalArgumentException("the request is not resolved: it lacks " + field);
      }
      return json.get(field);
    }

    String text(String field) {
      return get(field).getAsString();
    }

    long integer(String field) {
      return Long.parseLong(text(field));
    }

    Number number(String field) {
      return parse(text(field));
    }

    Fields object(String field) {
      return new Fields(get(field).getAsJsonObject());
    }

    List<JsonElement> list(String field) {
      return get(field).getAsJsonArray().asList();
    }

    long[] integers(String field) {
      return list(field).stream().mapToLong(JsonElement::getAsLong).toArray();
    }

    Shape shape() {
      return Shape.of(integers("shape"));
    }
  }
}
