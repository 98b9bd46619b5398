// From a tensor's bytes to numbers, for any dtype, by the layout that the server reports.

function narrowFloat(bits, { sign_bits, exponent_bits, mantissa_bits, bias, has_infinity, nan_bits }) {
  const mantissa = bits % 2 ** mantissa_bits;
  const exponent = (bits >> mantissa_bits) % 2 ** exponent_bits;
  const sign = bits >> (mantissa_bits + exponent_bits) ? -1 : 1;
  // A NaN may have either sign, except where it takes the place of -0.
  if ([bits, bits % 2 ** (mantissa_bits + exponent_bits)].includes(parseInt(nan_bits, 16))) return NaN;
  if (has_infinity && exponent === 2 ** exponent_bits - 1) return mantissa ? NaN : sign * Infinity;
  const fraction = mantissa / 2 ** mantissa_bits;
  const subnormal = exponent === 0 && sign_bits;
  return sign * (subnormal ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias));
}

const SIGNED = { 1: Int8Array, 2: Int16Array, 4: Int32Array, 8: BigInt64Array };
const UNSIGNED = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array, 8: BigUint64Array };

/** Each stored number: two for a complex or packed element, and a BigInt for a 64-bit integer. */
function stored(buffer, { layout, limits, byte_length, is_complex, carrier }) {
  if (carrier.packed) {
    const halves = [...new Uint8Array(buffer)].flatMap((byte) => [byte % 16, byte >> 4]);
    return Float64Array.from(halves, (bits) => narrowFloat(bits, layout));
  }
  const width = byte_length / (is_complex ? 2 : 1);
  if (!layout) return new (limits.min.startsWith("-") ? SIGNED : UNSIGNED)[width](buffer);
  if (width >= 4) return new (width === 4 ? Float32Array : Float64Array)(buffer);
  return Float64Array.from(new UNSIGNED[width](buffer), (bits) => narrowFloat(bits, layout));
}

/** The fewest digits that tell a number from its neighbours in a double, or in a float32. */
function written(value, isSingle) {
  if (Object.is(value, -0)) return "-0";
  if (!isSingle || !Number.isFinite(value) || Number.isSafeInteger(value)) return String(value);
  const rounded = Array.from({ length: 9 }, (_, digits) => Number(value.toPrecision(digits + 1)));
  return String(rounded.find((near) => Math.fround(near) === value));
}

/**
 * `numbers` has each real value, or each complex one's magnitude, and `reals` has the same as doubles.
 * For 64-bit integers `reals` are distances from the first, since doubles cannot tell large neighbours apart.
 * `label` writes number i, and `text` writes value i.
 */
export function decode(buffer, dtype, quantization) {
  let parts = stored(buffer, dtype);
  if (quantization) {
    // 15 digits drop the product's rounding error, so that 3 × 0.1 is 0.3.
    const scaled = (q) => Number(((q - quantization.zero_point) * Number(quantization.scale)).toPrecision(15));
    parts = Float64Array.from(parts, scaled);
  }
  const part = (i) => written(parts[i], dtype.layout?.mantissa_bits <= 23);
  if (!dtype.is_complex) {
    const reals = Float64Array.from(parts, (value) => (typeof value === "bigint" ? Number(value - parts[0]) : value));
    return { noun: "value", numbers: parts, reals, label: part, text: part };
  }
  const reals = Float64Array.from({ length: parts.length / 2 }, (_, i) => Math.hypot(parts[2 * i], parts[2 * i + 1]));
  const text = (i) => `${part(2 * i)}+${part(2 * i + 1)}i`.replace("+-", "-");
  return { noun: "magnitude", numbers: reals, reals, label: (i) => written(reals[i]), text };
}
