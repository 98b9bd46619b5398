import { NEEDS_KEY, number, quoted } from "./literals.js";

const SPECIAL = { nan: 'float("nan")', inf: 'float("inf")' };
const text = (value) => quoted(value, (char) => `\\U${char.codePointAt(0).toString(16).padStart(8, "0")}`);
const dict = (fields, write) =>
  `{${Object.entries(fields)
    .map(([k, v]) => `${text(k)}: ${write(v)}`)
    .join(", ")}}`;

function literal(value) {
  if (value === true) return "True";
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (value.re !== undefined) return `complex(${literal(value.re)}, ${literal(value.im)})`;
  return typeof value === "object" ? dict(value, literal) : number(value, SPECIAL);
}

function argument(value, { type, items, contentEncoding }) {
  if (items?.type === "string") return `[${value.map(text).join(", ")}]`;
  if (contentEncoding)
    return `b"${[...atob(value)].map((byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`).join("")}"`;
  return type === "string" ? text(value) : literal(value);
}

function builder({ name, op, dtype, split, quantization, hidden, overwrite, required, optional }, schema) {
  const types = new Map(schema.fields(schema.ops.get(op)).map((field) => [field.name, field.options[0]]));
  const named =
    (renames) =>
    ([key, value]) =>
      `${renames[key] ?? key}=${argument(value, types.get(key))}`;
  const groups = Object.entries({ split, quantization, hidden, overwrite }).filter(([, value]) => value);
  const given = [
    ...required.map(named({ shape: "size", values: "data" })),
    ...optional.map(named({ seed: "generator" })),
    `dtype=${text(dtype)}`,
    ...groups.map(named({})),
  ];
  return `        ${text(name)}: tw.${op}(${given.join(", ")}),\n`;
}

function built({ tensors, seed, rng, gpu, device, metadata }, schema) {
  const settings = {
    seed,
    rng: rng && text(rng),
    gpu: gpu && text(gpu),
    device: device && text(device),
    metadata: metadata && dict(metadata, text),
  };
  const lines = Object.entries(settings)
    .filter(([, value]) => value)
    .map(([key, value]) => `    ${key}=${value},\n`);
  return `tw.Request(\n    {\n${tensors.map((spec) => builder(spec, schema)).join("")}    },\n${lines.join("")})`;
}

function data(value) {
  if (Array.isArray(value)) return `[${value.map(data).join(", ")}]`;
  if (typeof value === "object") return dict(value, data);
  if (typeof value === "boolean") return value ? "True" : "False";
  return typeof value === "string" ? text(value) : String(value);
}

function asData({ tensors, ...settings }) {
  const lines = [
    ...Object.entries(settings).map(([key, value]) => `${text(key)}: ${data(value)},`),
    '"tensors": [',
    ...tensors.map((spec) => `    ${data(spec)},`),
    "],",
  ];
  return `{\n${lines.map((line) => `    ${line}\n`).join("")}}`;
}

function described(typed, { request, schema }) {
  if (!typed) return 'Path("request.json").read_bytes()';
  // A split spec may share its name with another, and the dict that tw.Request takes would keep only one of them.
  const names = new Set(typed.tensors.map(({ name }) => name));
  return names.size < typed.tensors.length ? asData(request) : built(typed, schema);
}

export function python(context, request) {
  const { url, keyed } = context;
  const imports = `${keyed ? "import os\nimport sys\n" : ""}${request ? "" : "from pathlib import Path\n"}`;
  const key = keyed ? `key = os.environ.get("TENSORWELL_API_KEY") or sys.exit(${text(NEEDS_KEY)})\n` : "";
  return `# Install tensorwell-client, which needs no torch, from a clone of Tensorwell:
#   pip install ./clients/python
${imports}import tensorwell as tw

request = ${described(request, context)}
${key}with tw.Client(${text(url)}${keyed ? ", api_key=key" : ""}) as client:
    client.save(request, "tensors.safetensors")
`;
}
