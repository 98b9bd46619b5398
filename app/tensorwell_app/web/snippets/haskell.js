import { CONSTRUCTORS } from "./haskell-ops.js";
import { capital, family, NEEDS_KEY, number, quoted, splitOf, Unwritable } from "./literals.js";

const SPECIAL = { nan: "0 / 0", inf: "1 / 0" };
const text = (value) => quoted(value, (char) => `\\${char.codePointAt(0)}\\&`);

function literal(value) {
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (value.re !== undefined) return `(T.Complex (${literal(value.re)} :+ ${literal(value.im)}))`;
  const written = number(value, SPECIAL);
  return /^-| /.test(written) ? `(${written})` : written;
}

function splitting(split) {
  const { by, amount, dim, take } = splitOf(split);
  const way = `(T.${capital(by)} ${literal(amount)}) ${literal(dim)}`;
  return take === undefined ? `T.withSplit ${way}` : `T.withShard ${way} ${take}`;
}

function dtypeOf(dtype, { dtypes }) {
  return `T.${dtypes.get(dtype).dialects.hasktorch ?? family(dtype) + dtype.split("_").slice(1).join("").toUpperCase()}`;
}

function argument(type, value, context) {
  if (type === "Text") return text(value);
  if (type === "[Text]") return `[${value.map(text).join(", ")}]`;
  // A ByteString literal has one character for each byte, as atob gives.
  if (type === "ByteString") return text(atob(value));
  return type === "DType" ? dtypeOf(value, context) : literal(value);
}

function operation(given, context) {
  if (!CONSTRUCTORS[given.op]) throw new Unwritable();
  const { name: constructorName, fields } = CONSTRUCTORS[given.op];
  const written = fields.map(({ name, type, usual, sameAs, isMaybe }) => {
    const value = given[name] ?? usual ?? given[sameAs];
    if (!isMaybe) return argument(type, value, context);
    return value === undefined ? "Nothing" : `(Just ${argument(type, value, context)})`;
  });
  return `T.${constructorName} ${written.join(" ")}`;
}

function spec(fields, context) {
  const { name, op, dtype, split, quantization, hidden, overwrite, after } = fields;
  const opHasDType = CONSTRUCTORS[op]?.fields.some((field) => field.name === "dtype");
  const steps = [
    `T.tensor ${text(name)} (${operation(fields, context)})`,
    dtype && !opHasDType && `T.withDType ${dtypeOf(dtype, context)}`,
    quantization && `T.withQuantization ${literal(quantization.scale)} ${literal(quantization.zero_point)}`,
    ...(overwrite ?? []).map(
      ({ start, stop, fill_value }) => `T.withOverwrite ${start} ${stop} ${literal(fill_value)}`,
    ),
    after && `T.withAfter ${text(after)}`,
    split && splitting(split),
    hidden && "T.hidden",
  ];
  return steps.filter(Boolean).join("\n            & ");
}

function built({ tensors, seed, rng = "torch", gpu, device, metadata }, context) {
  const entries = Object.entries(metadata ?? {}).map((entry) => `(${entry.map(text).join(", ")})`);
  const settings = [
    `T.requestRng = T.${rng === "cuda" ? `CudaCard ${text(gpu)}` : capital(rng)}`,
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
  const described = request ? built(request, context) : 'request <- T.RawJson <$> Bytes.readFile "request.json"';
  const imports = [
    "Control.Exception (displayException, handle)",
    !request && "qualified Data.ByteString as Bytes",
    described.includes(":+") && "Data.Complex (Complex ((:+)))",
    request && "Data.Function ((&))",
    keyed && "Data.String (fromString)",
    request?.metadata && "GHC.Exts (fromList)",
    keyed && "System.Environment (lookupEnv)",
    "System.Exit (die)",
    "qualified Tensorwell as T",
  ];
  const client = keyed
    ? `key <- lookupEnv "TENSORWELL_API_KEY" >>= maybe (die ${text(NEEDS_KEY)}) pure
  client <- T.newClient T.defaultConfig {T.configUrl = ${text(url)}, T.configApiKey = Just (fromString key)}`
    : `client <- T.connect ${text(url)}`;
  return `-- From a clone of Tensorwell, add clients/haskell to the packages in cabal.project.
-- Then add tensorwell${request ? "" : " and bytestring"} to build-depends.
{-# LANGUAGE OverloadedStrings #-}

${imports
  .filter(Boolean)
  .map((module) => `import ${module}\n`)
  .join("")}
main :: IO ()
main = handle (\\e -> die (displayException (e :: T.TensorwellError))) $ do
  ${described}
  ${client}
  T.save client request "tensors.safetensors"
`;
}
