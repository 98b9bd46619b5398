// What the languages' literals have in common.

/** The request holds something that a language's typed form would not write exactly. */
export class Unwritable extends Error {}

export const NEEDS_KEY = "this server needs a key: set TENSORWELL_API_KEY";

export const isInteger = (value) => /^-?\d+$/.test(value);
export const fits = (value, bits) => BigInt.asIntN(bits, BigInt(value)) === BigInt(value);
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

/** A number as the server writes it. `special` has this language's nan and inf. */
export function number(value, special, integer = String) {
  if (typeof value === "object") throw new Unwritable();
  if (isInteger(value)) return integer(value);
  const [, sign, word] = String(value).match(/^(-?)(.*)$/);
  return sign + (special[word] ?? word.replace(/^\./, "0.").replace(/\.(?!\d)/, ".0"));
}

/** A list whose items are all integers or all decimals, since a typed array cannot mix them. */
export function alike(values) {
  if (!values.length || values.some(isInteger) !== values.every(isInteger)) throw new Unwritable();
  return values;
}

/** A string literal in ASCII. `escaped` writes any other character. */
export function quoted(text, escaped) {
  return `"${text.replace(/["\\]/g, "\\$&").replace(/[^ -~]/gu, (char) => escaped(char))}"`;
}

/** The way that a split cuts, its amount, and its other fields. */
export function splitOf({ dim, take, ...way }) {
  const [[by, amount]] = Object.entries(way);
  return { by, amount, dim, take };
}

/** The dtype's name in Rust and Haskell, such as UInt8 or BFloat16, less any variant after it. */
export const family = (dtype) =>
  capital(dtype.split("_")[0].replace(/^([bqu]+)(int|float)/, (_, mark, rest) => mark.toUpperCase() + capital(rest)));
