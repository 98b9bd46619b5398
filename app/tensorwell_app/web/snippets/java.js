import { fits, isInteger, NEEDS_KEY, number, quoted, splitOf } from "./literals.js";

const SPECIAL = { nan: "Double.NaN", inf: "Double.POSITIVE_INFINITY" };
// Java reads \u escapes before it reads the string, so control characters are written in octal.
const unit = (code) =>
  code < 32 ? `\\${code.toString(8).padStart(3, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
const text = (value) =>
  quoted(value, (char) =>
    char
      .split("")
      .map((half) => unit(half.charCodeAt(0)))
      .join(""),
  );
const integer = (value) =>
  fits(value, 32) ? value : fits(value, 64) ? `${value}L` : `new java.math.BigInteger("${value}")`;
const double = (value) => number(value, SPECIAL, (whole) => `${whole}.0`);
const isComplex = (value) => value.re !== undefined;

const camel = (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
const isShape = ({ options: [type] }) => type.items?.type === "integer";

function literal(value) {
  if (Array.isArray(value)) return value.map(literal).join(", ");
  return isComplex(value) ? `new Complex(${double(value.re)}, ${double(value.im)})` : number(value, SPECIAL, integer);
}

const scalar = (value) => (isComplex(value) ? literal(value) : `Scalar.of(${literal(value)})`);

/** A field's value, as the Java type that its schema calls for. */
function argument(field, value) {
  const [type] = field.options;
  if (isShape(field)) return `Shape.of(${literal(value)})`;
  if (type.items) return `java.util.List.of(${value.map(type.items.type === "string" ? text : scalar).join(", ")})`;
  if (type.contentEncoding === "base64") return `java.util.Base64.getDecoder().decode(${text(value)})`;
  if (type.enum) return `DType.${value.toUpperCase()}`;
  return type.type === "string" ? text(value) : literal(value);
}

/** Whether the values are all longs or all doubles, which `Spec.values` takes without a list. */
function arePrimitives(values) {
  const isLong = (value) => isInteger(value) && fits(value, 64);
  const isDouble = (value) => !isInteger(value) && !isComplex(value);
  return values.length > 0 && (values.every(isLong) || values.every(isDouble));
}

function splitting(split) {
  const { by, amount, dim, take } = splitOf(split);
  return `.split(Split.${by}(${literal(amount)}).dim(${dim})${take === undefined ? "" : `.take(${literal(take)})`})`;
}

function spec(fields, schema) {
  const { name, op, dtype, split, quantization, hidden, overwrite, optional } = fields;
  const declared = schema.fields(schema.ops.get(op));
  const written = (key) =>
    argument(
      declared.find((field) => field.name === key),
      fields[key],
    );
  // A factory takes the name, any shape, and then the other required fields, which may include the dtype.
  const required = declared.filter((field) => field.required && field.name !== "name" && field.name !== "op");
  const keys = required.sort((a, b) => isShape(b) - isShape(a)).map((field) => field.name);
  const given = op === "values" && arePrimitives(fields.values) ? [literal(fields.values)] : keys.map(written);
  const calls = [
    `Spec.${camel(op)}(${[text(name), ...given].join(", ")})`,
    ...optional.map(([key]) => `.${camel(key)}(${written(key)})`),
    dtype && !keys.includes("dtype") && `.dtype(${written("dtype")})`,
    quantization && `.quantization(${literal([quantization.scale, quantization.zero_point])})`,
    ...(overwrite ?? []).map((range) => `.overwrite(${literal([range.start, range.stop, range.fill_value])})`),
    hidden && ".hidden()",
    split && splitting(split),
  ];
  return `.add(${calls.filter(Boolean).join("\n            ")})`;
}

function built({ tensors, seed, rng, gpu, device, metadata = {} }, schema) {
  const calls = [
    "Request.builder()",
    seed && `.seed(${literal(seed)})`,
    rng && `.rng(Rng.${rng.toUpperCase()})`,
    gpu && `.gpu(${text(gpu)})`,
    device && `.device(Device.${device === "cpu" ? "CPU" : `cuda(${device.slice(5)})`})`,
    ...Object.entries(metadata).map((entry) => `.metadata(${entry.map(text).join(", ")})`),
    ...tensors.map((fields) => spec(fields, schema)),
    ".build()",
  ];
  return calls.filter(Boolean).join("\n        ");
}

export function java({ url, keyed, schema }, request) {
  const client = keyed ? `builder(${text(url)}).apiKey(key).build()` : `create(${text(url)})`;
  const key = `String key = System.getenv("TENSORWELL_API_KEY");
    if (key == null) throw new IllegalStateException(${text(NEEDS_KEY)});
    `;
  return `// Install the client from a clone of Tensorwell, then depend on dev.tensorwell:tensorwell:
//   mvn -f clients/java install -DskipTests
import dev.tensorwell.*;
import java.nio.file.*;

public class Main {
  public static void main(String[] args) throws Exception {
    Request request = ${request ? built(request, schema) : 'Request.fromJson(Files.readString(Path.of("request.json")))'};
    ${keyed ? key : ""}TensorwellClient.${client}.save(request, Path.of("tensors.safetensors"));
  }
}
`;
}
