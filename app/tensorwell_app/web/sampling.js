// Which elements of a tensor a preview fetches.

import { count } from "./dom.js";

const MOST_VALUES = 2 ** 18;
const [MOST_RUNS, FEWEST_ROWS, STACKED_ROWS] = [64, 8, 128];

const evenly = (many, among) => Array.from({ length: many }, (_, k) => Math.floor((k * among) / many));
const product = (lengths) => lengths.reduce((all, length) => all * length, 1);

/** The rows that a heat map covers. Of many matrices it takes the first few, as a few rows of each would show nothing. */
function rowsMapped(shape, rows) {
  const height = shape.length > 2 ? shape.at(-2) : rows;
  return Math.min(rows, height * Math.max(Math.floor(STACKED_ROWS / height), 1));
}

function fromStart({ rows, mapped, width }, most) {
  const taken = Math.min(rows * width, most);
  const height = Math.min(Math.max(Math.floor(taken / width), 1), mapped);
  const some = height < rows ? `the first ${count(height)} of ${count(rows)} rows` : undefined;
  const part = taken < width ? "the start of the first row" : some;
  return { runs: [[0, taken]], height, width: Math.min(width, taken), part };
}

function spreadOut({ rows, mapped, width }, most) {
  const bands = Math.min(mapped, MOST_RUNS, Math.max(Math.floor(most / width), FEWEST_ROWS));
  const tops = evenly(bands, mapped).map((row) => row * width);
  const among = mapped < rows ? `the first ${count(mapped)} of ${count(rows)}` : count(rows);
  const some = (height) => (height < mapped ? `${count(height)} rows spread over ${among}` : `${among} rows`);
  if (bands * width <= most) {
    const depth = Math.floor(most / bands / width);
    return { runs: tops.map((top) => [top, depth * width]), height: bands * depth, width, part: some(bands * depth) };
  }
  const lefts = evenly(Math.floor(MOST_RUNS / bands), width);
  const length = most / MOST_RUNS;
  const runs = tops.flatMap((top) => lefts.map((left) => [top + left, length]));
  const part = `${lefts.length} evenly spaced stretches${rows > 1 ? ` of each of ${some(bands)}` : ""}`;
  return { runs, height: bands, width: lefts.length * length, part };
}

/**
 * Gives `runs` of [first element, length], and the `height` and `width` of the grid that they begin with.
 * `part` says which part of the tensor that grid is, unless it is all. An element holds `each` values.
 */
export function sampling(dimensions, each, maySpread) {
  const shape = dimensions.map(Number);
  const rows = product(shape.slice(0, -1));
  const grid = { rows, mapped: rowsMapped(shape, rows), width: shape.at(-1) ?? 1 };
  const most = MOST_VALUES / each;
  return (maySpread && grid.mapped * grid.width > most ? spreadOut : fromStart)(grid, most);
}
