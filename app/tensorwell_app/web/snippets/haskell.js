import { capital, family, number, quoted, splitOf, Unwritable } from "./literals.js";

const SPECIAL = { nan: "0 / 0", inf: "1 / 0" };
// Each constructor's fields in order. One that ends in ? is a Maybe.
const FIELDS = {
  zeros: "shape",
  ones: "shape",
  empty: "shape",
  full: "shape fill_value",
  values: "values shape?",
  arange: "start end step shape?",
  linspace: "start end steps shape?",
  eye: "n m",
  tril: "shape diagonal fill_value",
  triu: "shape diagonal fill_value",
  rand: "shape low high seed?",
  randn: "shape mean std seed?",
  randint: "shape low high seed?",
  randperm: "n shape? seed?",
};
const text = (value) => quoted(value, (char) => `\\${char.codePointAt(0)}\\&`);

function literal(value) {
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  const written = number(value, SPECIAL);
  return /^-| /.test(written) ? `(${written})` : written;
}

function splitting(split) {
  const { by, amount, dim, take } = splitOf(split);
  const way = `(T.${capital(by)} ${literal(amount)}) ${literal(dim)}`;
  return take === undefined ? `T.withSplit ${way}` : `T.withShard ${way} ${take}`;
}

function spec(fields, { schema, dtypes }) {
  const { name, op, dtype, split, quantization } = fields;
  if (!FIELDS[op]) throw new Unwritable();
  const given = FIELDS[op].split(" ").map((field) => {
    const value = fields[field.replace("?", "")];
    if (field.endsWith("?")) return value === undefined ? "Nothing" : `(Just ${literal(value)})`;
    return literal(value ?? schema.ops.get(op).properties[field].default ?? fields.n);
  });
  const steps = [
    `T.tensor ${text(name)} (T.${capital(op)} ${given.join(" ")})`,
    `T.withDType T.${dtypes.get(dtype).dialects.hasktorch ?? family(dtype) + (dtype.split("_")[1] ?? "").toUpperCase()}`,
    quantization && `T.withQuantization ${literal(quantization.scale)} ${literal(quantization.zero_point)}`,
    split && splitting(split),
  ];
  return steps.filter(Boolean).join("\n            & ");
}

function built({ tensors, seed, rng = "torch", device, metadata }, context) {
  const entries = Object.entries(metadata ?? {}).map((entry) => `(${entry.map(text).join(", ")})`);
  const settings = [
    `T.requestRng = T.${capital(rng)}`,
    seed && `T.requestSeed = Just ${seed}`,
    device && `T.requestDevice = T.${device === "cpu" ? "Cpu" : `CudaIndex ${device.slice(5)}`}`,
    metadata && `T.requestMetadata = fromList [${entries.join(", ")}]`,
  ];
  return `let tensors =
        [ ${tensors.map((fields) => spec(fields, context)).join(",\n          ")}
        ]
      request =
        (T.request tensors)
          { ${settings.filter(Boolean).join(",\n            ")}
          }`;
}

export function haskell(context, request) {
  const { url, keyed } = context;
  const imports = [
    !request && "qualified Data.ByteString as Bytes",
    request && "Data.Function ((&))",
    keyed && "Data.String (fromString)",
    request?.metadata && "GHC.Exts (fromList)",
    keyed && "System.Environment (lookupEnv)",
    "qualified Tensorwell as T",
  ];
  const client = keyed
    ? `key <- lookupEnv "TENSORWELL_API_KEY"
  client <- T.newClient T.defaultConfig {T.configUrl = ${text(url)}, T.configApiKey = fromString <$> key}`
    : `client <- T.connect ${text(url)}`;
  return `{-# LANGUAGE OverloadedStrings #-}

${imports.filter(Boolean).map((module) => `import ${module}\n`).join("")}
main :: IO ()
main = do
  ${request ? built(request, context) : 'request <- T.RawJson <$> Bytes.readFile "request.json"'}
  ${client}
  T.save client request "tensors.safetensors"
`;
}
