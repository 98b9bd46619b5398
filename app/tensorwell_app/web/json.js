// JSON that keeps what JavaScript's numbers would lose.

const TOKEN = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

/** A number that would not print back as written, such as a 64-bit seed or 1.0, becomes a string. */
export function parse(text) {
  JSON.parse(text); // Quoting must not make broken JSON whole.
  const kept = (token) => token[0] === '"' || String(Number(token)) === token;
  return JSON.parse(text.replace(TOKEN, (token) => (kept(token) ? token : `"${token}"`)));
}

export const inline = (value) =>
  JSON.stringify(value).replace(/"(?:[^"\\]|\\.)*"|[,:]/g, (t) => (t[0] === '"' ? t : `${t} `));

/** One tensor on each line. */
export function pretty({ tensors, ...settings }) {
  const lines = Object.entries(settings).map(([key, value]) => `  ${inline(key)}: ${inline(value)},\n`);
  return `{\n${lines.join("")}  "tensors": [\n${tensors.map((t) => `    ${inline(t)}`).join(",\n")}\n  ]\n}`;
}
