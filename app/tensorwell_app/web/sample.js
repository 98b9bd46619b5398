// A bounded sample of one tensor: its charts and its first values.

import { charts } from "./charts.js";
import { decode } from "./decode.js";
import { byteSize, count, h } from "./dom.js";
import { sampling } from "./sampling.js";
import { bytesOf } from "./server.js";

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

/** The precision of a spec's values. A copy of a narrower float keeps that float's. */
function mantissaBitsOf(request, shown, dtypes) {
  const known = new Map();
  for (const spec of request.tensors) {
    const { layout, is_complex } = dtypes.get(spec.dtype);
    const originals = [spec.of ?? []].flat().map((name) => known.get(name));
    const inherited = originals.length ? Math.max(...originals) : Infinity;
    known.set(spec.name, layout && !is_complex ? Math.min(layout.mantissa_bits, inherited) : Infinity);
    if (spec === shown) break;
  }
  return known.get(shown.name);
}

/**
 * Whether only rows from all over the tensor would show its shape, as for a mask. Random values look alike throughout,
 * and may be costly to reach. Separate rows of a ramp would leave gaps in its histogram.
 */
function isPattern(request, shown, schema) {
  const isRamp = (spec) => spec.end !== undefined;
  return ![...withOriginals(request, shown)].some((spec) => schema.isRandom(spec) || isRamp(spec));
}

async function fetchRuns(plan, tensor, runs, { byte_length }, signal) {
  const run = ([first, length]) => bytesOf(plan, tensor.offset + first * byte_length, length * byte_length, signal);
  return new Blob(await Promise.all(runs.map(run))).arrayBuffer();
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
  const { runs, ...grid } = sampling(tensor.shape, each, isPattern(plan.request, spec, schema));
  const buffer = await fetchRuns(plan, tensor, runs, dtype, signal);
  const values = {
    ...decode(buffer, dtype, spec.quantization),
    mantissaBits: mantissaBitsOf(plan.request, spec, dtypes),
  };
  const taken = values.reals.length;
  const first = Array.from({ length: Math.min(taken, FIRST) }, (_, i) => h("span", {}, values.text(i)));
  if (total > FIRST) first.push("…");
  const some = runs.length > 1 ? `an evenly spread ${count(taken)}` : `the first ${count(taken)}`;
  const extent = taken === total ? `all ${count(total)}` : `${some} of ${count(total)}`;
  const unit = dtype.carrier.packed ? "values, two to an element" : "elements";
  const shown = dtype.is_complex ? " The charts are of magnitudes." : "";
  return [
    h("p", { class: "quiet" }, h("strong", {}, "Sample"), ` of ${tensor.name}: ${extent} ${unit}.${shown}`),
    charts(values, { ...grid, width: each * grid.width, isVector: tensor.shape.length < 2, isWhole: taken === total }),
    h("p", { id: "first-values", class: "mono" }, first.flatMap((value) => [", ", value]).slice(1)),
  ];
}
