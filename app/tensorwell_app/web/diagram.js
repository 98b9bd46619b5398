// How a split cuts its tensor. The parts come from the server's plans, never from arithmetic here.

import { count, h, shapeText, svg } from "./dom.js";
import { planOf } from "./server.js";

const MOST_DRAWN = 64;

/** Every part of a spec, and which of them a tensor of the plan is. */
export async function cutOf(plan, spec, tensor, signal) {
  if (!spec.split) return { parts: [tensor], chosen: 0, dim: 0, shape: tensor.shape };
  const { take, ...split } = spec.split;
  // A spec cannot be planned without those that it names, but its shape is all that matters here.
  const alone = spec.of === undefined ? spec : { name: spec.name, op: "empty", shape: spec.shape, dtype: "uint8" };
  const whole = { ...plan.request, tensors: [{ ...alone, after: undefined, split }] };
  const { tensors: parts } = await planOf(JSON.stringify(whole), signal);
  const dim = (split.dim + tensor.shape.length) % tensor.shape.length;
  const shape = [...tensor.shape];
  shape[dim] = parts.reduce((sum, part) => sum + Number(part.shape[dim]), 0);
  const chosen = take ?? parts.findIndex(({ name }) => name === tensor.name);
  return { parts, chosen, dim, shape, taken: take !== undefined, isSplit: true };
}

export function diagram(name, { parts, chosen, dim, shape, taken, isSplit }) {
  if (!isSplit) return h("p", { class: "quiet" }, `${name} ${shapeText(shape)} is not split.`);
  const across = dim === shape.length - 1;
  const whole = shape[dim] || 1;
  // Parts are labelled all by their spans or, where one would not fit, all by their numbers.
  const widest = 2.4 * `${whole}:${whole}`.length;
  const roomy = !across || parts.every((part) => !part.shape[dim] || (100 * part.shape[dim]) / whole >= widest);
  const marks = [];
  let start = 0;
  parts.forEach((part, number) => {
    const length = Number(part.shape[dim]);
    const [from, size] = [(100 * start) / whole, (100 * length) / whole];
    const span = `${start}:${start + length}`;
    start += length;
    if (parts.length > MOST_DRAWN && number !== chosen) return;
    const kind = number === chosen ? "chosen" : taken ? "left-out" : undefined;
    const [along, extent] = across ? ["x", "width"] : ["y", "height"];
    const box = { width: "100%", height: "100%", [along]: `${from}%`, [extent]: `${Math.max(size, 0.3)}%` };
    marks.push(svg("rect", { ...box, class: kind }, svg("title", {}, `part ${number}: ${span}`)));
    const middle = { x: "50%", y: "50%", [along]: `${from + size / 2}%`, dy: "0.35em", class: kind };
    if (size >= (across ? 4 : 12)) marks.push(svg("text", middle, roomy ? span : String(number)));
  });
  const empty = parts.filter((part) => part.shape[dim] === 0).length;
  const caption =
    `${name} ${shapeText(shape)} is cut along dimension ${dim} into ${count(parts.length)} ` +
    `part${parts.length === 1 ? "" : "s"}${empty ? `, ${count(empty)} of them empty` : ""}. ` +
    `Part ${chosen} is ${shapeText(parts[chosen].shape)}${taken ? ", and only it is sent" : ""}.`;
  const ground = svg("rect", { width: "100%", height: "100%" });
  const picture = svg("svg", { class: "cut", role: "img", "aria-label": caption }, ground, marks);
  return h("figure", {}, picture, h("figcaption", {}, caption));
}
