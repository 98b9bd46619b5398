"""The portable generator as CPU kernels. Every multiply and every add rounds by itself."""

from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32, int64, uint8, uint32, uint64
from numpy.typing import NDArray

from tensorwell_app.engine.generators.philox import philox
from tensorwell_app.engine.generators.portable.rules import (
    FEISTEL_ROUNDS,
    KNOT_BITS,
    MIXERS,
    OCTAVES,
    Chance,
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
from tensorwell_app.engine.jit import Kernel, convert, helper
from tensorwell_app.engine.narrowing import Storage, narrow
from tensorwell_app.engine.sources import Source

_TILE = 2048
"""Words made at once, which stay in the first-level cache until they are used."""
_LOW, _HALF = uint64(0xFFFF_FFFF), uint64(32)


@helper
def _pair(words: Any, at: Any) -> Any:
    return uint64(words[at]) << _HALF | uint64(words[at + 1])


@helper
def _high_product(a: Any, b: Any) -> Any:
    middle = (a >> _HALF) * (b & _LOW) + ((a & _LOW) * (b & _LOW) >> _HALF)
    other = (a & _LOW) * (b >> _HALF) + (middle & _LOW)
    return (a >> _HALF) * (b >> _HALF) + (middle >> _HALF) + (other >> _HALF)


class _Uniform32(NamedTuple):
    mask: uint32
    span: float32
    low: float32
    ceiling: float32

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(float32)
        for i in range(len(numbers)):
            x = float32(int32(words[i] & self.mask)) * float32(2.0**-24) * self.span + self.low
            numbers[i] = x if x < self.ceiling else self.ceiling


class _Uniform64(NamedTuple):
    span: float
    low: float
    ceiling: float

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(float64)
        for i in range(len(numbers)):
            unit = float64(int64(_pair(words, 2 * i) & uint64(2**53 - 1))) * 2.0**-53
            x = unit * self.span + self.low
            numbers[i] = x if x < self.ceiling else self.ceiling


class _Normal32(NamedTuple):
    std: float32
    mean: float32
    table: NDArray[float32]

    def convert(self, words: Any, out: Any) -> None:
        # Three passes, so that the two around the table lookup vectorise.
        numbers, bits, rest = out.view(float32), out.view(uint32), 23 - KNOT_BITS
        rows, found = self.table.view(uint64), np.empty(len(numbers), uint64)
        for i in range(len(numbers)):
            numbers[i] = float32(int32(words[i] & uint32(2**31 - 1) | uint32(1)))
        for i in range(len(numbers)):
            found[i] = rows[uint64(bits[i] >> rest) - uint64(127 + 31 - OCTAVES << KNOT_BITS)]
        knots = found.view(float32)
        for i in range(len(numbers)):
            below_knot = int32(float32(numbers[i]).view(uint32) & (1 << rest) - 1)
            z = float32(below_knot) * float32(2.0**-rest) * knots[2 * i + 1] + knots[2 * i]
            numbers[i] = (-z if int32(words[i]) < 0 else z) * self.std + self.mean


class _Normal64(NamedTuple):
    std: float
    mean: float
    table: NDArray[float32]

    def convert(self, words: Any, out: Any) -> None:
        numbers, rest = out.view(float64), 52 - KNOT_BITS
        for i in range(len(numbers)):
            word = int64(_pair(words, 2 * i))
            bits = float64(word & 2**63 - 1 | 1).view(int64)
            knot = (bits >> rest) - (1023 << KNOT_BITS)
            fraction = float64(bits & (1 << rest) - 1) * 2.0**-rest
            z = fraction * float64(self.table[2 * knot + 1]) + float64(self.table[2 * knot])
            numbers[i] = (-z if word < 0 else z) * self.std + self.mean


class _NarrowIntegers(NamedTuple):
    """Integers from at most 2^32 choices, each made from two words."""

    low: uint64
    greatest: uint32
    """The number of choices minus one, which fits the widening vector multiply."""

    def convert(self, words: Any, out: Any) -> None:
        numbers, greatest = out.view(uint64), uint64(self.greatest)
        for i in range(len(numbers)):
            upper, lower = uint64(words[2 * i]), uint64(words[2 * i + 1])
            carry = lower * greatest + lower >> _HALF
            numbers[i] = self.low + (upper * greatest + upper + carry >> _HALF)


class _WideIntegers(NamedTuple):
    low: uint64
    choices: uint64
    """The number of choices, where 0 stands for 2^64."""

    def convert(self, words: Any, out: Any) -> None:
        numbers, choices = out.view(uint64), self.choices
        for i in range(len(numbers)):
            upper, lower = _pair(words, 4 * i), _high_product(_pair(words, 4 * i + 2), choices)
            carry = uint64(upper * choices + lower < lower)
            numbers[i] = self.low + (_high_product(upper, choices) + carry if choices else upper)


class _Chance(NamedTuple):
    threshold: int

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(int64)
        for i in range(len(numbers)):
            numbers[i] = int64(_pair(words, 2 * i) & uint64(2**53 - 1)) < self.threshold


@helper
def _store_block(words: Any, at: Any, counter: Any, key: Any) -> None:
    words[at], words[at + 1], words[at + 2], words[at + 3] = philox(counter, key[1], key[0])


@helper
def _words_of_run(words: Any, first: Any, count: Any, each: Any, key: Any) -> Any:
    """The words of `count` consecutive numbers."""
    block, skipped = first // uint64(4 // each), int64(first % uint64(4 // each)) * each
    for k in range((skipped + count * each + 3) // 4):
        _store_block(words, 4 * k, block + uint64(k), key)
    return words[skipped:]


@helper
def _words_of_rows(words: Any, first: Any, rows: Any, patch: Any, each: Any, key: Any) -> Any:
    """The words of several short rows. Philox vectorises across the rows, a column at a time."""
    run, stride = int64(patch[2]) * each, patch[3]
    shift, in_block = uint64(2 - each // 2), uint64(4 // each - 1)
    # The row that starts furthest into a Philox block decides how many blocks each row needs.
    furthest = int64(first & in_block if stride & in_block == 0 else in_block) * each
    blocks = (furthest + run + 3) // 4
    made = np.empty(4 * blocks * rows, uint32)
    for block in range(blocks):
        column = made[4 * block * rows :]
        for row in range(rows):
            counter = (first + uint64(row) * stride >> shift) + uint64(block)
            _store_block(column, 4 * row, counter, key)
    for word in range(run):
        for row in range(rows):
            at = int64(first + uint64(row) * stride & in_block) * each + word
            words[uint64(row * run + word)] = made[uint64(4 * ((at >> 2) * rows + row) + (at & 3))]
    return words


@Kernel
def _draw(
    out: Any, patch: Any, key: Any, distribution: Any, each: int, width: int, storage: Any
) -> None:
    """Fill the bytes `out` with a patch of numbers.

    Each number takes `each` words, and is `width` bytes before it is narrowed.
    """
    rows, run, per_tile = int(int64(patch[1])), int(int64(patch[2])), _TILE // each
    words, scratch = np.empty(_TILE + 4, uint32), np.empty(per_tile * width, uint8)
    row = column = done = 0
    while row < rows:
        first = patch[0] + uint64(row) * patch[3] + uint64(column)
        if run * each <= 64 and rows > 1:
            taken = min(per_tile // run, rows - row)
            count, own = taken * run, _words_of_rows(words, first, taken, patch, each, key)
            row += taken
        else:
            count = min(per_tile, run - column)
            own = _words_of_run(words, first, count, each, key)
            row, column = (row, column + count) if column + count < run else (row + 1, 0)
        target = out[done : done + (count * storage.width >> storage.is_packed)]
        convert(distribution, own, target if storage.width == width else scratch[: count * width])
        if storage.width != width:
            narrow(target, scratch, storage)
        done += len(target)


@helper
def _feistel_round(target: Any, source: Any, key: Any, bits: Any) -> None:
    mask = uint32((uint64(1) << bits) - uint64(1))
    for i in range(len(target)):
        x = uint32(source[i] ^ key)
        x = uint32((x ^ x >> uint32(16)) * uint32(MIXERS[0]))
        x = uint32((x ^ x >> uint32(13)) * uint32(MIXERS[1]))
        target[i] = (target[i] + (x ^ x >> uint32(16))) & mask


@helper
def _permute(values: Any, keys: Any, rule: Any) -> None:
    """Put each index through the Feistel network until it is below n (cycle walking)."""
    n, left_bits, right_bits = uint64(rule.n), uint64(rule.left_bits), uint64(rule.right_bits)
    walking = len(values)
    lefts, rights, places = np.empty(walking, uint32), np.empty(walking, uint32), np.arange(walking)
    while walking:
        for i in range(walking):
            value = values[uint64(places[i])]
            lefts[i], rights[i] = value >> right_bits, value & (uint64(1) << right_bits) - uint64(1)
        for r in range(0, FEISTEL_ROUNDS, 2):
            _feistel_round(lefts[:walking], rights, keys[r], left_bits)
            _feistel_round(rights[:walking], lefts, keys[r + 1], right_bits)
        count, walking = walking, 0
        for i in range(count):
            value = uint64(lefts[i]) << right_bits | uint64(rights[i])
            values[uint64(places[i])], places[uint64(walking)] = value, places[i]
            walking += int(value >= n)


@Kernel
def _shuffle(out: Any, patch: Any, key: Any, rule: Any, storage: Any) -> None:
    keys = _words_of_run(np.empty(FEISTEL_ROUNDS, uint32), uint64(0), FEISTEL_ROUNDS, 1, key)
    row_start, column, scratch = patch[0], uint64(0), np.empty(_TILE, uint64)
    for done in range(0, len(out), _TILE * storage.width):
        target = out[done : done + _TILE * storage.width]
        count = len(target) // storage.width
        values = target.view(uint64) if storage.width == 8 else scratch[:count]
        for i in range(count):
            values[i], column = row_start + column, column + uint64(1)
            if column == patch[2]:
                row_start, column = row_start + patch[3], uint64(0)
        _permute(values, keys, rule)
        if storage.width != 8:
            narrow(target, values.view(uint8), storage)


def _distribution(rule: Uniform | Normal | Integers | Chance) -> tuple[Any, ...]:
    match rule:
        case Uniform(53, span, low, ceiling):
            return _Uniform64(span, low, ceiling)
        case Uniform(bits, span, low, ceiling):
            mask = uint32(2**24 - 2 ** (24 - bits))
            return _Uniform32(mask, float32(span), float32(low), float32(ceiling))
        case Normal(True, std, mean):
            return _Normal64(std, mean, normal_table().reshape(-1))
        case Normal(_, std, mean):
            return _Normal32(float32(std), float32(mean), normal_table().reshape(-1))
        case Chance(threshold):
            return _Chance(threshold)
        case Integers(low, choices) if words_of(rule) == 2:
            return _NarrowIntegers(uint64(low % 2**64), uint32(choices - 1))
    return _WideIntegers(uint64(rule.low % 2**64), uint64(rule.choices % 2**64))


def numbers(rule: Rule, key: Key, storage: Storage) -> Source:
    """A source of the rule's plain numbers."""
    # uint64, because these values can pass int64. The key is a tuple because reading it from an
    # array in Philox's loop makes LLVM halve the vectors' width on Intel's AVX-512.
    keys = tuple(map(uint64, key))
    arguments: tuple[Any, ...]
    if isinstance(rule, Shuffle):
        kernel, arguments = _shuffle, (rule, storage)
    else:
        width = drawn_as(rule).byte_length
        kernel, arguments = _draw, (_distribution(rule), words_of(rule), width, storage)
    return lambda patch, out: kernel(out.numpy(), np.array(patch, uint64), keys, *arguments)
