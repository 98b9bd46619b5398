"""torch 2.16's distributions on x86-64 with AVX2, bit for bit, as vectorised kernels.

A distribution turns untempered words into numbers, in groups: `normal_` makes 16 numbers from 16
words together, and the others make one number at a time.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, float64, int32, int64, uint8, uint32, uint64

from tensorwell_app.engine.generators.cephes import cos_and_sin, log
from tensorwell_app.engine.generators.torch_cpu.mt19937 import (
    STATE_WORDS,
    TILE_WORDS,
    open_window,
    slide,
    temper,
)
from tensorwell_app.engine.jit import Kernel, convert, copy, copy_eight, fma, helper, prefetch
from tensorwell_app.engine.narrowing import narrow

_GATHERED = 1024
"""Numbers whose words are gathered before they are converted."""
_SWAPS_AHEAD = 64
"""How many swaps before its own a place is fetched, so that many cache misses overlap."""


@helper
def _unit(word: Any) -> Any:
    return float32(int32(temper(word) & uint32(2**24 - 1))) * float32(2.0**-24)


@helper
def _double_word(words: Any, i: Any) -> Any:
    return uint64(temper(words[2 * i])) << uint64(32) | uint64(temper(words[2 * i + 1]))


class Uniform32(NamedTuple):
    """`uniform_` in float32, and in the narrower floats that are rounded from it."""

    span: float32
    low: float32
    too_high: float32
    """From this value up a result would round to `high`, so torch gives `low` instead."""
    ceiling: float32

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(float32)
        for i in range(len(numbers)):
            x = fma(_unit(words[i]), self.span, self.low)
            x = x if x < self.too_high else self.low
            numbers[i] = x if x < self.ceiling else self.ceiling


class Uniform64(NamedTuple):
    span: float64
    low: float64
    high: float64

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(float64)
        for i in range(len(numbers)):
            upper = float64(int32(temper(words[2 * i]) & uint32(2**21 - 1))) * 2.0**-21
            unit = fma(float64(temper(words[2 * i + 1])), 2.0**-53, upper)
            x = fma(unit, self.span, self.low)
            numbers[i] = x if x < self.high else self.low


class Normal32(NamedTuple):
    """`normal_` of 16 or more: Box-Muller on numbers i and i + 8 of each 16."""

    std: float32
    mean: float32

    def convert(self, words: Any, out: Any) -> None:
        # The two halves of each group are sorted into two arrays, so that each loop vectorises.
        numbers = out.view(float32)
        pairs = len(numbers) // 2
        both = np.empty(2 * pairs, float32)
        for i in range(0, pairs, 8):
            copy_eight(both, i, words, 2 * i)
            copy_eight(both, pairs + i, words, 2 * i + 8)
        first, second = both[:pairs], both[pairs:]
        # These loops are short on purpose: the CPU then overlaps several iterations of each.
        for i in range(2 * pairs):
            both[i] = _unit(float32(both[i]).view(uint32))
        for i in range(pairs):
            first[i] = log(float32(1) - first[i])
        for i in range(pairs):
            radius = np.sqrt(float32(-2) * first[i])
            cos, sin = cos_and_sin(float32(2 * math.pi) * second[i])
            first[i] = fma(radius * cos, self.std, self.mean)
            second[i] = fma(radius * sin, self.std, self.mean)
        for i in range(0, pairs, 8):
            copy_eight(numbers, 2 * i, both, i)
            copy_eight(numbers, 2 * i + 8, both, pairs + i)


class Integers32(NamedTuple):
    """`random_` from fewer than 2^28 choices: a word modulo their number."""

    low: int64
    choices: uint32

    def convert(self, words: Any, out: Any) -> None:
        numbers, reciprocal = out.view(int64), uint32(uint32(2**32 - 1) // self.choices)
        for i in range(len(numbers)):
            word = temper(words[i])
            # This quotient is right, or one too small.
            quotient = uint32(uint64(word) * uint64(reciprocal) >> uint64(32))
            rest = uint32(word - quotient * self.choices)
            numbers[i] = self.low + int64(min(rest, uint32(rest - self.choices)))


class Integers64(NamedTuple):
    low: int64
    choices: uint64

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(uint64)
        for i in range(len(numbers)):
            numbers[i] = _double_word(words, i)
        for i in range(len(numbers)):
            numbers[i] = uint64(self.low) + numbers[i] % self.choices


class Chance(NamedTuple):
    """1 where a float64 `uniform_` would be below the probability."""

    threshold: int64
    """The probability times 2^53, rounded up."""

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(int64)
        for i in range(len(numbers)):
            numbers[i] = int64(_double_word(words, i) & uint64(2**53 - 1)) < self.threshold


class Words(NamedTuple):
    """The generator's own output."""

    unused: int = 0

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(uint32)
        for i in range(len(numbers)):
            numbers[i] = temper(words[i])


Distribution = Uniform32 | Uniform64 | Normal32 | Integers32 | Integers64 | Chance | Words


class Grouping(NamedTuple):
    numbers: int
    """The numbers that are made together, as one group."""
    words: int
    """The words that one group takes."""
    width: int
    """The bytes of each number, before any narrowing."""


@helper
def _keep_state(state: Any, window: Any, end: Any) -> Any:
    """Copy the state that ends at word `end` of the window, and give the word where it starts."""
    first = max(end - STATE_WORDS, 0)
    copy(state, window[first:])
    return first


@Kernel
def draw(
    out: Any, state: Any, at: int, patch: Any, distribution: Any, grouping: Any, storage: Any
) -> int:
    """Fill the bytes `out` with a patch of numbers, counted from the group at word `at` of `state`.

    `state` is moved on to where the patch ends, and the result says by how many words.
    """
    window, moved, done, end = open_window(state), 0, 0, at
    scratch = np.empty((STATE_WORDS + TILE_WORDS) * grouping.width, uint8)
    for row in range(patch.rows):
        number = patch.first + row * patch.stride
        stop = number + patch.run
        while number < stop:
            group, skipped = divmod(number, grouping.numbers)
            start = at + group * grouping.words - moved
            while start + grouping.words > len(window):
                slide(window)
                start, moved = start - TILE_WORDS, moved + TILE_WORDS
            needed = -((number - skipped - stop) // grouping.numbers)
            groups = min(needed, (len(window) - start) // grouping.words)
            made, end = groups * grouping.numbers, start + groups * grouping.words
            count = min(made - skipped, stop - number)
            target = out[done : done + count * storage.width]
            in_place = count == made and storage.width == grouping.width
            numbers = target if in_place else scratch[: made * grouping.width]
            convert(distribution, window[start:end], numbers)
            if storage.width != grouping.width:
                narrow(target, numbers[skipped * grouping.width :], storage)
            elif not in_place:
                copy(target, numbers[skipped * grouping.width :])
            number, done = number + count, done + len(target)
    return moved + int(_keep_state(state, window, end))


@helper
def _gather(words: Any, window: Any, moved: Any, firsts: Any, grouping: Any) -> Any:
    """Pack into new groups the words of the numbers whose first words are at `firsts`.

    A number needs at most two words, half a group apart. The window is `moved` words on from where
    `firsts` counts, and the result says how far on it is afterwards.
    """
    lanes, apart = uint64(max(grouping.numbers // 2, 1)), uint64(grouping.words // 2)
    words_per_lane, k = uint64(grouping.words) // lanes, uint64(0)
    while k < uint64(len(firsts)):
        first = firsts[k] - moved
        if first + grouping.words > len(window):
            slide(window)
            moved += TILE_WORDS
            continue
        lane = k & lanes - uint64(1)
        slot = (k - lane) * words_per_lane + lane
        words[slot], words[slot + apart] = window[uint64(first)], window[uint64(first) + apart]
        k += uint64(1)
    return moved


@Kernel
def draw_scattered(
    out: Any, state: Any, at: int, patch: Any, distribution: Any, grouping: Any, storage: Any
) -> int:
    """`draw`, for short rows. It gathers only the words that they need, and converts those.

    In a group of 16, the two words of a number also give its partner in the other half, which is
    dropped.
    """
    window, moved, end = open_window(state), 0, at
    half, words_each = grouping.numbers // 2, grouping.words // grouping.numbers
    rows = min(_GATHERED // patch.run, patch.rows)
    offsets = np.empty(rows * patch.run, int64)
    for k in range(len(offsets)):
        offsets[k] = k // patch.run * patch.stride + k % patch.run
    firsts, places = np.empty(_GATHERED, int64), np.empty(_GATHERED, uint32)
    words = np.zeros(2 * _GATHERED, uint32)
    scratch = np.empty(2 * _GATHERED * grouping.width, uint8)
    for row in range(0, patch.rows, rows):
        count, origin = min(rows, patch.rows - row) * patch.run, patch.first + row * patch.stride
        for k in range(count):
            number = origin + offsets[k]
            firsts[k] = at + (number & ~half) * words_each
            places[k] = k + (k & -half) + (number & half)
        moved = _gather(words, window, moved, firsts[:count], grouping)
        end = firsts[count - 1] - moved + grouping.words
        made = -(-count // half) * grouping.numbers if half else count
        numbers = scratch[: made * grouping.width]
        convert(distribution, words, numbers)
        if half:
            floats = numbers.view(uint32)
            for k in range(count):
                floats[k] = floats[places[k]]
        target = out[row * patch.run * storage.width :][: count * storage.width]
        if storage.width == grouping.width:
            copy(target, numbers)
        else:
            narrow(target, numbers, storage)
    return moved + int(_keep_state(state, window, end))


@Kernel
def shuffle_forward(values: Any, first: int, words: Any) -> None:
    """Fisher-Yates from step `first`: each place swaps with itself or a later one."""
    for k in range(-_SWAPS_AHEAD, len(words)):
        ahead = k + _SWAPS_AHEAD
        if ahead < len(words):
            words[ahead] %= uint32(len(values) - first - ahead)
            prefetch(values, first + ahead + words[ahead])
        if k >= 0:
            here = uint64(first + k)
            there = here + uint64(words[k])
            values[here], values[there] = values[there], values[here]


@Kernel
def shuffle_inside_out(values: Any, first: int, words: Any) -> None:
    """Fisher-Yates from step `first`: each new value swaps with itself or an earlier one."""
    places = words.view(uint64)
    for k in range(len(places)):
        double_word = uint64(words[2 * k]) << uint64(32) | uint64(words[2 * k + 1])
        places[k] = double_word % uint64(first + k + 1)
    for k in range(len(places)):
        values[uint64(first + k)] = values[places[k]]
        values[places[k]] = first + k
