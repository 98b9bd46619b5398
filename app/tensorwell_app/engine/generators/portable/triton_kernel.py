"""The portable generator as one Triton kernel. Only `fused` imports this, as Triton may be absent.

Every scalar arrives as an int64 of raw bits. Triton would pass a Python float as float32, and
would compile again for integers of another size.
"""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl

from tensorwell_app.engine.generators import philox
from tensorwell_app.engine.generators.portable import rules

_jit: Callable[..., Any] = triton.jit

# A kernel can read only those globals that are marked as constant.
_MULTIPLIER_0, _MULTIPLIER_1 = map(tl.constexpr, philox.MULTIPLIERS)
_KEY_STEP_0, _KEY_STEP_1 = map(tl.constexpr, philox.KEY_STEPS)
_ROUNDS = tl.constexpr(philox.ROUNDS)
_KNOT_BITS, _OCTAVES = tl.constexpr(rules.KNOT_BITS), tl.constexpr(rules.OCTAVES)


@_jit
def _philox(block: tl.tensor, seed: tl.tensor, stream: tl.tensor) -> tuple[tl.tensor, ...]:
    c0, c1 = block.to(tl.uint32), (block >> 32).to(tl.uint32)
    c2 = tl.zeros_like(c0) + stream.to(tl.uint32)
    c3 = tl.zeros_like(c0) + (stream >> 32).to(tl.uint32)
    k0, k1 = seed.to(tl.uint32), (seed >> 32).to(tl.uint32)
    for _ in tl.static_range(_ROUNDS):
        p0, p1 = c0.to(tl.uint64) * _MULTIPLIER_0, c2.to(tl.uint64) * _MULTIPLIER_1
        c0, c2 = (p1 >> 32).to(tl.uint32) ^ c1 ^ k0, (p0 >> 32).to(tl.uint32) ^ c3 ^ k1
        c1, c3 = p1.to(tl.uint32), p0.to(tl.uint32)
        k0, k1 = k0 + _KEY_STEP_0, k1 + _KEY_STEP_1
    return c0, c1, c2, c3


@_jit
def _pair(high: tl.tensor, low: tl.tensor) -> tl.tensor:
    return high.to(tl.uint64) << 32 | low.to(tl.uint64)


@_jit
def _real(bits: tl.tensor, like: tl.tensor) -> tl.tensor:
    """These bits as a float that is as wide as the word `like`."""
    if like.dtype == tl.uint64:
        real = bits.to(tl.float64, bitcast=True)
    else:
        real = bits.to(tl.uint32).to(tl.float32, bitcast=True)
    return real


@_jit
def _uniform(
    word: tl.tensor, mask: tl.tensor, span: tl.tensor, low: tl.tensor, ceiling: tl.tensor
) -> tl.tensor:
    if word.dtype == tl.uint64:
        unit = (word & mask).to(tl.float64) * 2.0**-53
    else:
        unit = (word & mask.to(tl.uint32)).to(tl.float32) * 2.0**-24
    x = unit * _real(span, word) + _real(low, word)
    return tl.where(x < _real(ceiling, word), x, _real(ceiling, word))


@_jit
def _normal(word: tl.tensor, table: tl.tensor, std: tl.tensor, mean: tl.tensor) -> tl.tensor:
    size: tl.constexpr = word.dtype.primitive_bitwidth - 1
    real: tl.constexpr = tl.float64 if size == 63 else tl.float32
    rest: tl.constexpr = real.fp_mantissa_width - _KNOT_BITS.value
    steps: tl.constexpr = 2**_KNOT_BITS.value
    first_knot: tl.constexpr = (real.exponent_bias + size - _OCTAVES.value) * steps
    bits = (word << 1 >> 1 | 1).to(real).to(word.dtype, bitcast=True)
    # One load gives both float32 halves of a row: the knot, and the rise to the next.
    row = tl.load(table + ((bits >> rest).to(tl.int32) - first_knot))
    knot = row.to(tl.int32).to(tl.float32, bitcast=True).to(real)
    rise = (row >> 32).to(tl.int32).to(tl.float32, bitcast=True).to(real)
    z = (bits & (1 << rest) - 1).to(real) * (1.0 / (1 << rest)) * rise + knot
    # The sign is flipped as a bit, because subtracting from zero would never give -0.
    z = (z.to(word.dtype, bitcast=True) ^ word >> size << size).to(real, bitcast=True)
    return z * _real(std, word) + _real(mean, word)


@_jit
def _wide_integers(
    upper: tl.tensor, lower: tl.tensor, low: tl.tensor, choices: tl.tensor
) -> tl.tensor:
    """Integers from more than 2^32 choices, where 0 choices stands for 2^64."""
    choices = tl.zeros_like(upper) + choices
    below = tl.umulhi(lower, choices)
    carry = (upper * choices + below < below).to(tl.uint64)
    return low + tl.where(choices == 0, upper, tl.umulhi(upper, choices) + carry)


@_jit
def _float_bits(x: tl.tensor, stored_as: tl.constexpr) -> tl.tensor:
    if stored_as == "float64":
        bits = x.to(tl.int64, bitcast=True)
    elif stored_as == "float16":
        bits = x.to(tl.float16).to(tl.int16, bitcast=True)
    else:
        bits = x.to(tl.uint32, bitcast=True)
        if stored_as == "bfloat16":
            # Rounded as integers, since sm_75 has no instruction for it.
            bits = bits + 0x7FFF + (bits >> 16 & 1) >> 16
    return bits


_ARGUMENTS = ["out", "table", "seed", "stream", "first", "rows", "run", "stride", "blocks"]


# No argument is specialised, so every request runs the same compiled code that the probes checked.
@_jit(do_not_specialize=[*_ARGUMENTS, "a", "b", "c", "d"])  # type: ignore[untyped-decorator]
def draw(
    out: tl.tensor,
    table: tl.tensor,
    seed: tl.int64,
    stream: tl.int64,
    first: tl.int64,
    rows: tl.int32,
    run: tl.int32,
    stride: tl.int64,
    blocks: tl.int32,
    a: tl.int64,
    b: tl.int64,
    c: tl.int64,
    d: tl.int64,
    distribution: tl.constexpr,
    per_block: tl.constexpr,
    stored_as: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    """Each program makes `tile` Philox blocks of `per_block` numbers. A row takes `blocks`.

    `out` holds integers as wide as `stored_as`, and a to d are the distribution's parameters.
    """
    slot = tl.program_id(0) * tile + tl.arange(0, tile)
    row = tl.zeros_like(slot)
    if rows > 1:  # Dividing costs a third as much as Philox, and most patches are one row.
        row = slot // blocks
    in_row = slot - row * blocks
    start = first.to(tl.uint64) + row.to(tl.uint64) * stride.to(tl.uint64)
    block = start // per_block + in_row.to(tl.uint64)
    c0, c1, c2, c3 = _philox(block, seed.to(tl.uint64), stream.to(tl.uint64))
    if per_block == 4:
        word = tl.reshape(tl.join(tl.join(c0, c2), tl.join(c1, c3)), (tile, 4))
    elif per_block == 2:
        word = tl.join(_pair(c0, c1), _pair(c2, c3))
    else:
        word = _pair(c0, c1)[:, None]

    p, q, r, s = a.to(tl.uint64), b.to(tl.uint64), c.to(tl.uint64), d.to(tl.uint64)
    if distribution == "uniform":
        bits = _float_bits(_uniform(word, p, q, r, s), stored_as)
    elif distribution == "normal":
        bits = _float_bits(_normal(word, table, p, q), stored_as)
    elif distribution == "chance":
        bits = (word << 11 >> 11 < p).to(tl.uint64) * q
    elif per_block == 2:
        bits = p + tl.umulhi(word, tl.zeros_like(word) + q)
    else:
        bits = _wide_integers(word, _pair(c2, c3)[:, None], p, q)

    skipped = (start % per_block).to(tl.int32)
    column = (in_row * per_block - skipped)[:, None] + tl.arange(0, per_block)[None, :]
    inside = (row < rows)[:, None] & (column >= 0) & (column < run)
    tl.store(out + ((row * run)[:, None] + column), bits.to(out.dtype.element_ty), mask=inside)
