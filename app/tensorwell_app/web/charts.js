// A sample's heat map, and beside it a count of each value or, if there are many, a histogram.

import { binned, share } from "./bins.js";
import { count, h, svg } from "./dom.js";

const [SIDE, WRAP, FEW] = [128, 64, 16];
const RAMP = [
  [8, 48, 75],
  [16, 152, 173],
  [255, 236, 153],
];
const NOT_FINITE = { NaN: [214, 51, 108], Infinity: [232, 119, 12], "-Infinity": [59, 28, 110] };

function colour(value, range) {
  if (!Number.isFinite(value)) return NOT_FINITE[value];
  const place = share(value, range) * (RAMP.length - 1);
  const from = Math.min(Math.floor(place), RAMP.length - 2);
  return RAMP[from].map((channel, k) => channel + (RAMP[from + 1][k] - channel) * (place - from));
}

function painted(className, colours) {
  const element = h("span", { class: className });
  element.style.background = `linear-gradient(to right, ${colours.map((rgb) => `rgb(${rgb})`)})`;
  return element;
}

/** Which of `among` rows or columns the one at `place` of `many` stands for: the first, and one past the last. */
const covered = (place, many, among) => [place, place + 1].map((edge) => Math.floor((edge * among) / many));

/** A cell that stands for many values shows the first, unless it has a rare one, such as an identity's diagonal. */
function shownOf(reals, width, [top, bottom], [left, right], rare) {
  for (let row = top; rare.size && row < bottom; row += 1) {
    const found = reals.subarray(row * width + left, row * width + right).find((value) => rare.has(value));
    if (found !== undefined) return found;
  }
  return reals[top * width + left];
}

const sized = (rows, columns) => `${count(rows)}\u00a0×\u00a0${count(columns)}`;

function heatMap({ reals }, grid, range, tallied = []) {
  const width = grid.isVector ? Math.min(reals.length, WRAP) : grid.width;
  const height = grid.isVector ? Math.ceil(reals.length / width) : grid.height;
  const [columns, rows] = [Math.min(width, SIDE), Math.min(height, SIDE)];
  const perCell = (width * height) / (columns * rows);
  const rare = new Set(
    tallied.filter(({ times }) => 2 * times * perCell <= reals.length).map(({ index }) => reals[index]),
  );
  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < rows * columns; cell += 1) {
    const [down, across] = [covered(Math.floor(cell / columns), rows, height), covered(cell % columns, columns, width)];
    const value = shownOf(reals, width, down, across, rare);
    if (value !== undefined) image.data.set([...colour(value, range), 255], 4 * cell);
  }
  const matrix = grid.part ?? `all ${sized(height, width)}`;
  const vector = `the sample${height > 1 ? `, wrapped into rows of ${WRAP}` : ""}`;
  const caption = `Heat map of ${grid.isVector ? vector : matrix}${perCell > 1 ? `, reduced to ${sized(rows, columns)}` : ""}`;
  const canvas = h("canvas", { width: columns, height: rows, role: "img", "aria-label": caption });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return h("figure", {}, canvas, h("figcaption", {}, caption));
}

/** The first index and the count of each different value, in order, or nothing if there are many. */
function tally(numbers, isCounted = () => true) {
  const seen = new Map();
  for (let index = 0; index < numbers.length; index += 1) {
    if (!isCounted(index)) continue;
    const value = Object.is(numbers[index], -0) ? "-0" : numbers[index];
    if (!seen.has(value)) seen.set(value, { index, times: 0 });
    if (seen.size > FEW) return undefined;
    seen.get(value).times += 1;
  }
  const isBefore = (a, b) => numbers[a.index] < numbers[b.index] || Number.isNaN(numbers[b.index]);
  return [...seen.values()].sort((a, b) => (isBefore(a, b) ? -1 : 1));
}

/** Each value with its colour, a bar and its count, so that it is the heat map's legend too. */
function counts(tallied, { reals, label }, range) {
  const most = Math.max(...tallied.map(({ times }) => times));
  const row = ({ index, times }) => {
    const rgb = colour(reals[index], range);
    const bar = h("span", { class: "bar" });
    bar.style.width = `${(100 * times) / most}%`;
    const cells = [painted("swatch", [rgb, rgb]), h("code", {}, label(index)), bar, h("span", {}, count(times))];
    return h("li", {}, cells);
  };
  return h("ul", { class: "counts" }, tallied.map(row));
}

function histogram(values, range, ends) {
  const { reals, numbers, label, mantissaBits } = values;
  const bins = binned(reals.filter(Number.isFinite), mantissaBits);
  const tallest = Math.max(...bins);
  const heights = bins.map((size) => Number((size / tallest).toPrecision(4)));
  const bars = heights.map((height, x) => svg("rect", { x, y: 1 - height, width: 0.85, height }));
  const [low, high] = ends.map(label);
  const described = { role: "img", "aria-label": `Histogram from ${low} to ${high}` };
  const frame = { viewBox: `0 -0.05 ${bins.length} 1.05`, preserveAspectRatio: "none", ...described };
  const others = tally(numbers, (index) => !Number.isFinite(reals[index]));
  return [
    svg("svg", { class: "histogram", ...frame }, bars),
    painted("ramp", RAMP),
    h("figcaption", { class: "row spread" }, h("span", {}, low), "Histogram", h("span", {}, high)),
    others.length > 0 && counts(others, values, range),
  ];
}

/** The indices of the least and the greatest finite value. */
function endsOf({ reals, numbers }) {
  const first = reals.findIndex(Number.isFinite);
  let [least, greatest] = [first, first];
  reals.forEach((real, index) => {
    if (!Number.isFinite(real)) return;
    if (numbers[index] < numbers[least]) least = index;
    if (numbers[index] > numbers[greatest]) greatest = index;
  });
  return [least, greatest];
}

/** `grid` is from `sampling`, counted in values, and also says `isVector` and whether the sample `isWhole`. */
export function charts(values, grid) {
  const tallied = tally(values.numbers);
  const where = grid.isWhole ? "" : " in the sample";
  if (tallied?.length === 1) {
    return h("p", { class: "constant" }, `Every ${values.noun}${where} is ${values.label(0)}.`);
  }
  const ends = endsOf(values);
  const range = ends.map((index) => values.reals[index]);
  const spread = tallied
    ? [
        counts(tallied, values, range),
        h("figcaption", {}, `How often each of the ${tallied.length} ${values.noun}s occurs${where}`),
      ]
    : histogram(values, range, ends);
  return h("div", { class: "charts" }, heatMap(values, grid, range, tallied), h("figure", {}, spread));
}
