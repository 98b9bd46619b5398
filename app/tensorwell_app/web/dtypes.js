// The dtype table, searchable by any library's spelling.

import { byId, h, table } from "./dom.js";
import { getJson } from "./server.js";

function short(value) {
  if (Number.isSafeInteger(value)) return String(value);
  return Math.abs(value) >= 1e6 ? value.toExponential(4) : String(Number(value.toPrecision(5)));
}

/** From each spelling, in lower case, to the dialects that give it each meaning. */
function meaningsOf(dtypes) {
  const meanings = new Map();
  for (const { name, spellings } of dtypes) {
    for (const [dialect, words] of Object.entries(spellings)) {
      for (const word of words.map((w) => w.toLowerCase())) {
        if (!meanings.has(word)) meanings.set(word, {});
        meanings.get(word)[name] ??= [];
        meanings.get(word)[name].push(dialect);
      }
    }
  }
  return meanings;
}

function warning(word, meanings) {
  const found = Object.entries(meanings.get(word.toLowerCase()) ?? {});
  if (found.length < 2) return undefined;
  const each = found.map(([name, dialects]) => `${name} in ${dialects.join(", ")}`);
  return `“${word}” means different things: ${each.join("; ")}. Put the dialect first, as in ${found[0][1][0]}:${word}.`;
}

function bits({ layout, byte_length, is_complex, carrier }) {
  const fields = layout
    ? [
        ["sign", layout.sign_bits],
        ["exponent", layout.exponent_bits],
        ["mantissa", layout.mantissa_bits],
      ]
    : [["integer", 8 * byte_length]];
  const present = fields.filter(([, size]) => size);
  const cells = present.map(([name, size]) => {
    const cell = h("span", { class: name }, String(size));
    cell.style.flexGrow = size;
    return cell;
  });
  const names = present.map(([name]) => name).join(", ") + (is_complex || carrier.packed ? ", twice" : "");
  return [h("div", { class: "bits" }, cells), h("span", { class: "quiet" }, names)];
}

function row(dtype, meanings) {
  const { layout, limits } = dtype;
  const range = [limits.min, limits.max].map((end) => (layout ? short(Number(end)) : end));
  const precision = layout
    ? `ε = ${short(Number(layout.epsilon))}`
    : dtype.kind === "quantized"
      ? "its scale"
      : "exact";
  const names = Object.entries(dtype.dialects).map(([dialect, word]) => {
    const title = warning(word, meanings);
    const label = [h("span", { class: "quiet" }, `${dialect} `), h("code", {}, word), title && " ⚠"];
    return h("span", { class: `spelling${title ? " collides" : ""}`, title }, label);
  });
  const others = dtype.accepted.filter((word) => !word.includes(":") && !meanings.has(word));
  if (others.length)
    names.push(h("span", {}, h("span", { class: "quiet" }, "also "), h("code", {}, others.join(", "))));
  return [
    h("strong", { class: "mono" }, dtype.name),
    bits(dtype),
    [range[0], h("br"), `to ${range[1]}`],
    precision,
    names,
  ];
}

function matches({ spellings, accepted }, query) {
  const qualified = Object.entries(spellings).flatMap(([dialect, words]) => words.map((word) => `${dialect}:${word}`));
  return [...qualified, ...accepted].some((word) => word.toLowerCase().includes(query));
}

/** The dtype that a request would take the query for, or the server's reason for refusing it. */
async function verdict(query, signal) {
  if (!/\w/.test(query) || query.includes("/")) return {};
  return getJson(`/v1/dtypes/${encodeURIComponent(query)}`, signal).catch((error) => ({ refusal: error.message }));
}

export function showDtypes(dtypes) {
  const meanings = meaningsOf(dtypes);
  const show = (query, { name, refusal }) => {
    const found = dtypes.filter((dtype) => dtype.name === name || matches(dtype, query));
    // Part of a word is unknown to the server, which is no news while it still matches something.
    const isNews = !found.length || !refusal?.startsWith("unknown");
    const notice = warning(query, meanings) ?? (isNews ? refusal : undefined);
    Object.assign(byId("collision"), { hidden: !notice, textContent: notice ?? "" });
    const headings = ["dtype", "bits", "range", "precision", "names (⚠ means something else in another library)"];
    const rows = found.map((dtype) => row(dtype, meanings));
    byId("dtype-table").replaceChildren(rows.length ? table(headings, rows) : h("p", {}, "No dtype matches."));
  };
  let asking;
  byId("dtype-search").addEventListener("input", async ({ target }) => {
    const query = target.value.trim().toLowerCase();
    asking?.abort();
    asking = new AbortController();
    const { signal } = asking;
    const answer = await verdict(query, signal);
    if (!signal.aborted) show(query, answer);
  });
  show("", {});
}
