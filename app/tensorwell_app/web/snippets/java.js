import { alike, fits, isInteger, number, quoted, splitOf, Unwritable } from "./literals.js";

const SPECIAL = { nan: "Double.NaN", inf: "Double.POSITIVE_INFINITY" };
// Java reads \u escapes before it reads the string, so control characters are written in octal.
const unit = (code) => (code < 32 ? `\\${code.toString(8).padStart(3, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`);
const text = (value) => quoted(value, (char) => char.split("").map((half) => unit(half.charCodeAt(0))).join(""));
const integer = (value) => (fits(value, 32) ? value : fits(value, 64) ? `${value}L` : `new java.math.BigInteger("${value}")`);
const literal = (value) => (Array.isArray(value) ? value.map(literal).join(", ") : number(value, SPECIAL, integer));

function argument([name, value]) {
  if (name === "values" && alike(value).some((item) => isInteger(item) && !fits(item, 64))) throw new Unwritable();
  return name === "shape" ? `Shape.of(${literal(value)})` : literal(value);
}

function splitting(split) {
  const { by, amount, dim, take } = splitOf(split);
  return `.split(Split.${by}(${literal(amount)}).dim(${dim})${take === undefined ? "" : `.take(${literal(take)})`})`;
}

function spec(fields) {
  const { name, op, dtype, split, quantization, required, optional } = fields;
  // These two take their optional fields as arguments.
  const inPlace = { arange: { start: 0, end: 0, step: 1 }, eye: { n: 0, m: fields.n } }[op];
  const given = inPlace ? Object.entries(inPlace).map(([key, usual]) => [key, fields[key] ?? usual]) : required;
  const method = (key) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
  const calls = [
    `Spec.${op}(${[text(name), ...given.map(argument)].join(", ")})`,
    ...optional.filter(([key]) => !(key in (inPlace ?? {}))).map((field) => `.${method(field[0])}(${argument(field)})`),
    `.dtype(DType.${dtype.toUpperCase()})`,
    quantization && `.quantization(${literal([quantization.scale, quantization.zero_point])})`,
    split && splitting(split),
  ];
  return `.add(${calls.filter(Boolean).join("\n            ")})`;
}

function built({ tensors, seed, rng, device, metadata = {} }) {
  const calls = [
    "Request.builder()",
    seed && `.seed(${literal(seed)})`,
    rng && `.rng(Rng.${rng.toUpperCase()})`,
    device && `.device(Device.${device === "cpu" ? "CPU" : `cuda(${device.slice(5)})`})`,
    ...Object.entries(metadata).map((entry) => `.metadata(${entry.map(text).join(", ")})`),
    ...tensors.map(spec),
    ".build()",
  ];
  return calls.filter(Boolean).join("\n        ");
}

export function java({ url, keyed }, request) {
  const client = keyed ? `builder(${text(url)}).apiKey(System.getenv("TENSORWELL_API_KEY")).build()` : `create(${text(url)})`;
  return `import dev.tensorwell.*;
import java.nio.file.*;

public class Main {
  public static void main(String[] args) throws Exception {
    Request request = ${request ? built(request) : 'Request.fromJson(Files.readString(Path.of("request.json")))'};
    TensorwellClient.${client}.save(request, Path.of("tensors.safetensors"));
  }
}
`;
}
