"""The portable generator as one fused CPU kernel, which releases the GIL.

No `fastmath`: every multiply and add must round by itself. numba's cache notices changes to this
file only, so delete `__pycache__` after editing a constant in rules.py.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numpy import float32, float64, int32, int64, uint32, uint64

from tensorwell_app.engine.portable.rules import (
    FEISTEL_ROUNDS,
    KEY_STEPS,
    KNOT_BITS,
    MIXERS,
    MULTIPLIERS,
    OCTAVES,
    PHILOX_ROUNDS,
    Integers,
    Key,
    Normal,
    Rule,
    Shuffle,
    Uniform,
    drawn_as,
    normal_table,
    words_of,
)
from tensorwell_schemas.plan import Patch

_UNIFORM_32, _UNIFORM_64, _NORMAL_32, _NORMAL_64, _INTEGERS, _SHUFFLE = range(6)
_TILE = 2048
"""Words made at once, which stay in the first-level cache until they are used."""
_LOW, _HALF = uint64(0xFFFF_FFFF), uint64(32)


def _compiled(function: Callable[..., Any]) -> Any:
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # With nowhere to write a cache, it compiles at each start.
        kernel.enable_caching()
    return kernel


@_compiled
def _philox(words: Any, block: Any, seed: Any, stream: Any) -> None:
    # 32-bit words in 64-bit lanes: that is the shape of the widening vector multiply.
    for k in range(len(words) // 4):
        counter = block + uint64(k)
        c0, c1, c2, c3 = counter & _LOW, counter >> _HALF, stream & _LOW, stream >> _HALF
        k0, k1 = seed & _LOW, seed >> _HALF
        for _ in range(PHILOX_ROUNDS):
            p0, p1 = (c0 & _LOW) * uint64(MULTIPLIERS[0]), (c2 & _LOW) * uint64(MULTIPLIERS[1])
            c0, c1, c2, c3 = (p1 >> _HALF) ^ c1 ^ k0, p1, (p0 >> _HALF) ^ c3 ^ k1, p0
            k0, k1 = k0 + uint64(KEY_STEPS[0]), k1 + uint64(KEY_STEPS[1])
        words[4 * k], words[4 * k + 1], words[4 * k + 2], words[4 * k + 3] = c0, c1, c2, c3


@_compiled
def _pair(words: Any, at: Any) -> Any:
    return uint64(words[at]) << _HALF | uint64(words[at + 1])


@_compiled
def _uniform_32(out: Any, words: Any, bits: Any, reals: Any) -> None:
    mask = uint32((0xFF_FFFF >> 24 - bits) << 24 - bits)
    span, low, ceiling = float32(reals[0]), float32(reals[1]), float32(reals[2])
    for i in range(len(out)):
        x = float32(int32(words[i] & mask)) * float32(2.0**-24) * span + low
        out[i] = x if x < ceiling else ceiling


@_compiled
def _uniform_64(out: Any, words: Any, reals: Any) -> None:
    span, low, ceiling = reals[0], reals[1], reals[2]
    for i in range(len(out)):
        x = float64(int64(_pair(words, 2 * i) & uint64(2**53 - 1))) * 2.0**-53 * span + low
        out[i] = x if x < ceiling else ceiling


@_compiled
def _normal_32(out: Any, words: Any, reals: Any, table: Any, spare: Any) -> None:
    # Three passes, so that the two around the table lookup vectorise.
    std, mean, rest = float32(reals[0]), float32(reals[1]), 23 - KNOT_BITS
    for i in range(len(out)):
        out[i] = float32(int32(words[i] & uint32(2**31 - 1) | uint32(1)))
    bits, rows, found = out.view(uint32), table.view(uint64), spare.view(float32)
    for i in range(len(out)):
        spare[i] = rows[uint64(bits[i] >> rest) - uint64(127 + 31 - OCTAVES << KNOT_BITS)]
    for i in range(len(out)):
        fraction = float32(int32(float32(out[i]).view(uint32) & (1 << rest) - 1)) * float32(
            2.0**-rest
        )
        z = fraction * found[2 * i + 1] + found[2 * i]
        out[i] = (-z if int32(words[i]) < 0 else z) * std + mean


@_compiled
def _normal_64(out: Any, words: Any, reals: Any, table: Any) -> None:
    std, mean, rest = reals[0], reals[1], 52 - KNOT_BITS
    for i in range(len(out)):
        word = int64(_pair(words, 2 * i))
        bits = float64(word & 2**63 - 1 | 1).view(int64)
        knot = (bits >> rest) - (1023 << KNOT_BITS)
        fraction = float64(bits & (1 << rest) - 1) * 2.0**-rest
        z = fraction * float64(table[2 * knot + 1]) + float64(table[2 * knot])
        out[i] = (-z if word < 0 else z) * std + mean


@_compiled
def _high_product(a: Any, b: Any) -> Any:
    middle = (a >> _HALF) * (b & _LOW) + ((a & _LOW) * (b & _LOW) >> _HALF)
    other = (a & _LOW) * (b >> _HALF) + (middle & _LOW)
    return (a >> _HALF) * (b >> _HALF) + (middle >> _HALF) + (other >> _HALF)


@_compiled
def _integers(out: Any, words: Any, each: Any, low: Any, choices: Any) -> None:
    if each == 2:
        for i in range(len(out)):
            out[i] = low + _high_product(_pair(words, 2 * i), choices)
        return
    for i in range(len(out)):
        upper, lower = _pair(words, 4 * i), _high_product(_pair(words, 4 * i + 2), choices)
        carry = uint64(upper * choices + lower < lower)
        # 2^64 choices arrive as 0.
        out[i] = low + (_high_product(upper, choices) + carry if choices else upper)


@_compiled
def _feistel_round(target: Any, source: Any, key: Any, bits: Any) -> None:
    mask = uint32((uint64(1) << bits) - uint64(1))
    for i in range(len(target)):
        x = uint32(source[i] ^ key)
        x = uint32((x ^ x >> uint32(16)) * uint32(MIXERS[0]))
        x = uint32((x ^ x >> uint32(13)) * uint32(MIXERS[1]))
        target[i] = (target[i] + (x ^ x >> uint32(16))) & mask


@_compiled
def _shuffle(out: Any, first: Any, keys: Any, wholes: Any, halves: Any, places: Any) -> None:
    n, left_bits, right_bits = wholes[0], wholes[1], wholes[2]
    lefts, rights = halves[: len(halves) // 2], halves[len(halves) // 2 :]
    for i in range(len(out)):
        out[i], places[i] = first + uint64(i), i
    walking = len(out)
    while walking:
        for i in range(walking):
            value = out[places[i]]
            lefts[i], rights[i] = value >> right_bits, value & (uint64(1) << right_bits) - uint64(1)
        for r in range(0, FEISTEL_ROUNDS, 2):
            _feistel_round(lefts[:walking], rights, keys[r], left_bits)
            _feistel_round(rights[:walking], lefts, keys[r + 1], right_bits)
        count, walking = walking, 0
        for i in range(count):
            value = uint64(lefts[i]) << right_bits | uint64(rights[i])
            out[places[i]], places[walking] = value, places[i]
            walking += value >= n


@_compiled
def _fill(out: Any, mode: Any, each: Any, area: Any, wholes: Any, reals: Any, table: Any) -> None:
    first, rows, run, stride, seed, stream = area[0], area[1], area[2], area[3], area[4], area[5]
    words, spare = np.empty(_TILE + 4, uint32), np.empty(_TILE, uint64)
    keys = np.empty(FEISTEL_ROUNDS, uint32)
    _philox(keys, uint64(0), seed, stream)
    per_block, done = uint64(4 // each), int64(0)
    for row in range(int64(rows)):
        for column in range(0, int64(run), _TILE // each):
            count = min(_TILE // each, int64(run) - column)
            index = first + uint64(row) * stride + uint64(column)
            skipped = int64(index % per_block) * each
            if mode != _SHUFFLE:
                length = (skipped + count * each + 3) // 4 * 4
                _philox(words[:length], index // per_block, seed, stream)
            size = count * (4 if each == 1 else 8)
            tile, own = out[done : done + size], words[skipped:]
            done += size
            if mode == _UNIFORM_32:
                _uniform_32(tile.view(float32), own, int64(wholes[0]), reals)
            elif mode == _UNIFORM_64:
                _uniform_64(tile.view(float64), own, reals)
            elif mode == _NORMAL_32:
                _normal_32(tile.view(float32), own, reals, table, spare)
            elif mode == _NORMAL_64:
                _normal_64(tile.view(float64), own, reals, table)
            elif mode == _INTEGERS:
                _integers(tile.view(uint64), own, each, wholes[0], wholes[1])
            else:
                _shuffle(tile.view(uint64), index, keys, wholes, words, spare)


def _arguments(rule: Rule) -> tuple[int, tuple[int, ...], tuple[float, ...]]:
    wide = drawn_as(rule).byte_length == 8
    match rule:
        case Uniform(bits, span, low, ceiling):
            return _UNIFORM_64 if wide else _UNIFORM_32, (bits,), (span, low, ceiling)
        case Normal(_, std, mean):
            return _NORMAL_64 if wide else _NORMAL_32, (), (std, mean)
        case Integers(low, choices):
            return _INTEGERS, (low % 2**64, choices % 2**64), ()
        case Shuffle():
            return _SHUFFLE, rule, ()


def fused(rule: Rule, key: Key) -> Callable[[Patch, Any], None]:
    """A function that writes a patch of the rule's numbers into an array of bytes."""
    mode, wholes, reals = _arguments(rule)
    fixed = np.array(wholes, uint64), np.array(reals, float64), normal_table().reshape(-1)
    each = words_of(rule)
    return lambda patch, out: _fill(out, mode, each, np.array([*patch, *key], uint64), *fixed)
