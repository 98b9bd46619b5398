import { alike, capital, family, fits, NEEDS_KEY, number, quoted, splitOf, Unwritable } from "./literals.js";

const SPECIAL = { nan: "f64::NAN", inf: "f64::INFINITY" };
const text = (value) => quoted(value, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);
const float = (value) => number(value, SPECIAL, (whole) => `${whole}.0`);
const dtypeOf = (name) => `DType::${family(name)}${name.split("_").slice(1).map(capital).join("")}`;
const isComplex = (value) => typeof value === "object";
const isCount = (options) => options.every(({ type }) => type === "integer");
const isShape = ({ options: [{ items }] }) => items?.type === "integer";

function byteString(base64) {
  const escaped = (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`;
  return `b"${atob(base64).replace(/./gs, escaped)}"`;
}

/** Rust reads a bare integer as an i32 unless the parameter's type says otherwise. */
function integer(value) {
  if (!fits(value, 128)) throw new Unwritable();
  return fits(value, 32) ? value : `${value}_i128`;
}

/** A seed must be a u64, and any other number may be. */
const unsignedIfWide = (value) => (!fits(value, 32) && BigInt(value) >> 64n === 0n ? `${value}_u64` : integer(value));

function scalar(value, whole = unsignedIfWide) {
  return isComplex(value) ? `Complex::new(${float(value.re)}, ${float(value.im)})` : number(value, SPECIAL, whole);
}

function scalars(values) {
  if (!values.length) return "Vec::<f64>::new()";
  if (values.some(isComplex) !== values.every(isComplex)) throw new Unwritable();
  return `[${alike(values)
    .map((value) => scalar(value, integer))
    .join(", ")}]`;
}

/** A field's value, as the type that the schema gives the field. */
function argument(field, value) {
  const [first] = field.options;
  if (isShape(field)) return `[${value.join(", ")}]`;
  if (first.items?.type === "string") return `[${value.map(text).join(", ")}]`;
  if (first.items) return scalars(value);
  if (first.enum) return dtypeOf(value);
  if (first.contentEncoding) return byteString(value);
  if (first.type === "string") return text(value);
  return isCount(field.options) ? value : scalar(value);
}

function splitting(split) {
  const { by, amount, dim, take } = splitOf(split);
  const way = `SplitArg::${capital(by)}(${Array.isArray(amount) ? `vec![${amount.join(", ")}]` : amount})`;
  return take === undefined ? `.split(${way}, ${dim})` : `.shard(${way}, ${dim}, ${take})`;
}

function spec(given, schema) {
  const { name, op, dtype, split, quantization, hidden, overwrite, optional } = given;
  const fields = new Map(schema.fields(schema.ops.get(op)).map((field) => [field.name, field]));
  // A constructor takes the name, any shape, and then the other required fields, which may include the dtype.
  const required = [...fields.values()].filter((field) => field.required && !["name", "op"].includes(field.name));
  required.sort((a, b) => isShape(b) - isShape(a));
  const calls = [
    `Spec::${op}(${[text(name), ...required.map((field) => argument(field, given[field.name]))].join(", ")})`,
    ...optional.map(([key, value]) => `.${key}(${argument(fields.get(key), value)})`),
    !fields.get("dtype").required && `.dtype(${dtypeOf(dtype)})`,
    quantization && `.quantization(${float(quantization.scale)}, ${quantization.zero_point})`,
    ...(overwrite ?? []).map((range) => `.overwrite(${range.start}..${range.stop}, ${scalar(range.fill_value)})`),
    hidden && ".hidden()",
    split && splitting(split),
  ];
  return `.tensor(\n            ${calls.filter(Boolean).join("\n                ")},\n        )`;
}

function built({ tensors, seed, rng, gpu, device, metadata = {} }, schema) {
  const calls = [
    "Request::new()",
    seed && `.seed(${seed})`,
    rng && `.rng(Rng::${capital(rng)})`,
    gpu && `.gpu(${text(gpu)})`,
    device && `.device(Device::${device === "cpu" ? "Cpu" : `Cuda(${device.slice(5)})`})`,
    ...Object.entries(metadata).map((entry) => `.metadata(${entry.map(text).join(", ")})`),
    ...tensors.map((given) => spec(given, schema)),
  ];
  return calls.filter(Boolean).join("\n        ");
}

export function rust({ url, keyed, schema }, request) {
  const client = keyed ? `Client::builder(${text(url)}).api_key(key).build()?` : `Client::new(${text(url)})?`;
  const key = keyed
    ? `let key = std::env::var("TENSORWELL_API_KEY")\n        .map_err(|_| ${text(NEEDS_KEY)})?;\n    `
    : "";
  return `// Add the crate from a clone of Tensorwell:
//   cargo add tensorwell --path path/to/clients/rust
use tensorwell::*;

fn main() {
    if let Err(error) = save() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

fn save() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let request = ${request ? built(request, schema) : 'JsonRequest::read("request.json")?'};
    ${key}${client}.save(&request, "tensors.safetensors")?;
    Ok(())
}
`;
}
