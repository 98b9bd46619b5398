// The heights of a histogram's bars.
//
// Values that lie on a grid, as integers, quantised values and narrow floats do, would fall unevenly into the bins and
// make notches. So each value is spread over the interval that it stands for, and shared by the bins that this meets.

const BINS = 48;

/** Where a value lies in a range, from 0 to 1. Halved first, since the distance between two doubles may overflow. */
export const share = (value, [low, high]) => (high / 2 > low / 2 ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5);

/** How far below and above a float the numbers reach that round to it. */
function roundedFrom(value, mantissaBits) {
  const power = 2 ** Math.floor(Math.log2(Math.abs(value)));
  const outward = Math.min(power, Math.abs(value)) * 2 ** -(mantissaBits + 1);
  const inward = Math.abs(value) === power ? outward / 2 : outward;
  return value < 0 ? [outward, inward] : [inward, outward];
}

/** `mantissaBits` is Infinity for values that were not rounded to a float. */
export function binned(finite, mantissaBits) {
  const sorted = finite.toSorted();
  const range = [sorted[0], sorted.at(-1)];
  const places = sorted.map((value) => share(value, range));
  const step = places.reduce(
    (least, place, k) => (place > places[k - 1] ? Math.min(least, place - places[k - 1]) : least),
    1,
  );
  const interval = (k) => {
    const reach = (distance) => Math.max(distance / 2 / (range[1] / 2 - range[0] / 2) || 0, step / 2);
    const [below, above] = roundedFrom(sorted[k], mantissaBits).map(reach);
    return [places[k] - below, places[k] + above];
  };
  const whole = [interval(0)[0], interval(sorted.length - 1)[1]];
  const bins = new Array(Math.min(Math.round((whole[1] - whole[0]) / step), BINS)).fill(0);
  for (let k = 0; k < sorted.length; k += 1) {
    const [from, to] = interval(k).map((place) => share(place, whole) * bins.length);
    const [first, last] = [from, to].map((place) => Math.min(Math.max(Math.floor(place), 0), bins.length - 1));
    for (let bin = first; bin <= last; bin += 1) {
      bins[bin] += first === last ? 1 : (Math.min(to, bin + 1) - Math.max(from, bin)) / (to - from);
    }
  }
  return bins;
}
