// A bounded sample from the start of one tensor: its charts and its first values.

import { charts } from "./charts.js";
import { decode } from "./decode.js";
import { byteSize, count, h } from "./dom.js";
import { bytesOf } from "./server.js";

const MOST_ELEMENTS = 2 ** 18;
const MOST_MADE_WHOLE = 256 * 2 ** 20;
const FIRST = 12;

/** A spec and all that it copies or joins, however indirectly. */
function withOriginals(request, shown) {
  const named = new Map(request.tensors.map((other) => [other.name, other]));
  const found = new Set([shown]);
  for (const spec of found) for (const name of [spec.of ?? []].flat()) found.add(named.get(name));
  return found;
}

/** The bytes that torch's generator makes whole for a sample: permutations, and on a GPU those before them. */
function madeWhole(request, shown, schema, dtypes) {
  if (request.rng !== "torch") return 0;
  const needed = withOriginals(request, shown);
  const draws = request.tensors.filter((spec) => schema.isRandom(spec));
  const isShared = (spec) => spec.seed === undefined;
  const last = request.device === "cpu" ? -1 : draws.findLastIndex((spec) => needed.has(spec) && isShared(spec));
  return draws
    .filter((spec, place) => spec.n !== undefined && (needed.has(spec) || (place < last && isShared(spec))))
    .reduce((sum, spec) => sum + Number(spec.n) * dtypes.get(spec.dtype).byte_length, 0);
}

/** A sample that is costly to make waits until `insist` has been called, and `insisted` is set. */
export async function sample({ plan, spec, tensor, schema, dtypes, insist, insisted }, signal) {
  if (!tensor.length) return [h("p", { class: "quiet" }, "This tensor has no elements.")];
  const whole = madeWhole(plan.request, spec, schema, dtypes);
  if (whole > MOST_MADE_WHOLE && !insisted) {
    const why = `For a sample, torch's generator would first have to draw all of ${byteSize(whole)}.`;
    const button = h("button", { onclick: insist }, "Preview anyway");
    return [h("p", { class: "quiet" }, `${why} With rng set to portable it need not.`), h("div", {}, button)];
  }
  const dtype = dtypes.get(tensor.dtype);
  const each = dtype.carrier.packed ? 2 : 1;
  const total = (each * tensor.length) / dtype.byte_length;
  const taken = Math.min(total, MOST_ELEMENTS);
  const buffer = await bytesOf(plan, tensor.offset, (taken / each) * dtype.byte_length, signal);
  const values = decode(buffer, dtype, spec.quantization);
  const first = Array.from({ length: Math.min(taken, FIRST) }, (_, i) => h("span", {}, values.text(i)));
  if (total > FIRST) first.push("…");
  const extent = taken === total ? `all ${count(total)}` : `the first ${count(taken)} of ${count(total)}`;
  const unit = dtype.carrier.packed ? "values, two to an element" : "elements";
  const shown = dtype.is_complex ? " The charts are of magnitudes." : "";
  const rowLength = tensor.shape.length > 1 ? each * Number(tensor.shape.at(-1)) : undefined;
  return [
    h("p", { class: "quiet" }, h("strong", {}, "Sample"), ` of ${tensor.name}: ${extent} ${unit}.${shown}`),
    charts(values, rowLength),
    h("p", { id: "first-values", class: "mono" }, first.flatMap((value) => [", ", value]).slice(1)),
  ];
}
