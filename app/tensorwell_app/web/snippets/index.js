// A resolved request as a program. Each language has a typed form and one that reads request.json.

import { curl } from "./curl.js";
import { haskell } from "./haskell.js";
import { java } from "./java.js";
import { isInteger, Unwritable } from "./literals.js";
import { python } from "./python.js";
import { rust } from "./rust.js";

const MOST_CHARACTERS = 4000;

export const LANGUAGES = { curl, Python: python, Rust: rust, Java: java, Haskell: haskell };

/** Less the fields that are at their default, and the device where it cannot change the bytes. */
export function trimmed({ device, ...request }, schema) {
  const lean = (values, model) => {
    const usual = (name) => model.properties[name].default ?? undefined;
    const isUsual = ([name, value]) => usual(name) !== undefined && String(usual(name)) === String(value);
    return Object.fromEntries(Object.entries(values).filter((field) => !isUsual(field)));
  };
  const matters = request.rng === "torch" && request.tensors.some((spec) => schema.isRandom(spec));
  const tensors = request.tensors.map((spec) => lean(spec, schema.ops.get(spec.op)));
  return { ...lean(request, schema.root), ...(matters && { device }), tensors };
}

/** A spec's own fields, the required ones apart, with a list of values all of one kind. */
function called(spec, schema) {
  const uniform = (list) =>
    list.every(isInteger) ? list : list.map((v) => (isInteger(v) && Number.isSafeInteger(Number(v)) ? `${v}.0` : v));
  const fields = spec.values ? { ...spec, values: uniform(spec.values) } : spec;
  const given = schema.ownFields(spec.op).filter(({ name }) => name in spec);
  const those = (wanted) => given.filter(({ required }) => required === wanted).map(({ name }) => [name, fields[name]]);
  return { ...fields, required: those(true), optional: those(false) };
}

export function snippet(language, context) {
  const { request, schema } = context;
  const write = LANGUAGES[language];
  try {
    if (JSON.stringify(request).length > MOST_CHARACTERS) throw new Unwritable();
    const typed = { ...request, tensors: request.tensors.map((spec) => called(spec, schema)) };
    return { code: write(context, write === curl ? request : typed) };
  } catch (error) {
    if (!(error instanceof Unwritable)) throw error;
    return { code: write(context), needsFile: true };
  }
}
