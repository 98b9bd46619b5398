import { alike, capital, family, fits, number, quoted, splitOf, Unwritable } from "./literals.js";

const SPECIAL = { nan: "f64::NAN", inf: "f64::INFINITY" };
const COUNTS = ["shape", "n", "m", "steps", "diagonal", "seed"];
const text = (value) => quoted(value, (char) => `\\u{${char.codePointAt(0).toString(16)}}`);

function integer(value) {
  if (!fits(value, 128)) throw new Unwritable();
  return fits(value, 32) ? value : `${value}_i128`;
}

function argument([name, value]) {
  const write = (item) => (COUNTS.includes(name) ? item : number(item, SPECIAL, integer));
  return Array.isArray(value) ? `[${(name === "values" ? alike(value) : value).map(write).join(", ")}]` : write(value);
}

function splitting(split) {
  const { by, amount, dim, take } = splitOf(split);
  const way = `SplitArg::${capital(by)}(${Array.isArray(amount) ? `vec![${amount.join(", ")}]` : amount})`;
  return take === undefined ? `.split(${way}, ${dim})` : `.shard(${way}, ${dim}, ${take})`;
}

function spec({ name, op, dtype, split, quantization, required, optional }) {
  const calls = [
    `Spec::${op}(${[text(name), ...required.map(argument)].join(", ")})`,
    ...optional.map((field) => `.${field[0]}(${argument(field)})`),
    `.dtype(DType::${family(dtype)}${dtype.split("_").slice(1).map(capital).join("")})`,
    quantization && `.quantization(${number(quantization.scale, SPECIAL, (n) => `${n}.0`)}, ${quantization.zero_point})`,
    split && splitting(split),
  ];
  return `.tensor(\n            ${calls.filter(Boolean).join("\n                ")},\n        )`;
}

function built({ tensors, seed, rng, device, metadata = {} }) {
  const calls = [
    "Request::new()",
    seed && `.seed(${seed})`,
    rng && `.rng(Rng::${capital(rng)})`,
    device && `.device(Device::${device === "cpu" ? "Cpu" : `Cuda(${device.slice(5)})`})`,
    ...Object.entries(metadata).map((entry) => `.metadata(${entry.map(text).join(", ")})`),
    ...tensors.map(spec),
  ];
  return calls.filter(Boolean).join("\n        ");
}

export function rust({ url, keyed }, request) {
  const client = keyed
    ? `Client::builder(${text(url)}).api_key(std::env::var("TENSORWELL_API_KEY")?).build()?`
    : `Client::new(${text(url)})?`;
  return `use tensorwell::*;

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let request = ${request ? built(request) : 'JsonRequest::read("request.json")?'};
    ${client}.save(&request, "tensors.safetensors")?;
    Ok(())
}
`;
}
