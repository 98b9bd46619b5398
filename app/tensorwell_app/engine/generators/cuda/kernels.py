"""torch's CUDA distributions as CPU kernels.

A distribution takes two of a Philox call's four words, for a row of threads. It is given all the
first words and then all the second, and writes one turn's numbers and then, if any, the next's.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int64, uint8, uint32, uint64

from tensorwell_app.engine.generators.cephes import cos_and_sin, log
from tensorwell_app.engine.generators.philox import philox
from tensorwell_app.engine.jit import Kernel, convert, copy, fma, helper
from tensorwell_app.engine.narrowing import narrow

_TILE = 512
"""Threads computed at once. Their words stay in the first-level cache until they are used."""
_ANGLE_STEP = float32(float32(2 * math.pi) * float32(2.0**-32))


@helper
def _unit(word: Any) -> Any:
    """cuRAND's uniform number, above 0 and up to 1."""
    return float32(word) * float32(2.0**-32) + float32(2.0**-33)


class CardUniform(NamedTuple):
    span: float32
    low: float32
    high_from: float32
    high_until: float32
    """The values between these two round to `high`, and torch gives `low` for them."""
    ceiling: float32

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(float32)
        for i in range(len(words)):
            x = fma(_unit(words[i]), self.span, self.low)
            x = self.low if (x >= self.high_from) & (x <= self.high_until) else x
            numbers[i] = x if x < self.ceiling else self.ceiling


class CardNormal(NamedTuple):
    std: float32
    mean: float32

    def convert(self, words: Any, out: Any) -> None:
        count = len(words) // 2
        sines, cosines, angles = out.view(float32), out.view(float32)[count:], words[count:]
        for i in range(count):
            sines[i] = log(_unit(words[i]))
        for i in range(count):
            radius = np.sqrt(float32(-2) * sines[i])
            cos, sin = cos_and_sin(fma(float32(angles[i]), _ANGLE_STEP, _ANGLE_STEP / float32(2)))
            sines[i] = fma(radius * sin, self.std, self.mean)
            cosines[i] = fma(radius * cos, self.std, self.mean)


class CardChance(NamedTuple):
    p: float32

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(int64)
        for i in range(len(words)):
            numbers[i] = _unit(words[i]) < self.p


class CardIntegers32(NamedTuple):
    low: int64
    choices: uint32

    def convert(self, words: Any, out: Any) -> None:
        numbers = out.view(int64)
        for i in range(len(words)):
            numbers[i] = self.low + int64(uint32(words[i] % self.choices))


class CardIntegers64(NamedTuple):
    low: int64
    choices: uint64

    def convert(self, words: Any, out: Any) -> None:
        numbers, count = out.view(uint64), len(words) // 2
        for i in range(count):
            double_word = uint64(words[i]) << uint64(32) | uint64(words[count + i])
            numbers[i] = uint64(self.low) + double_word % self.choices


Distribution = CardUniform | CardNormal | CardChance | CardIntegers32 | CardIntegers64


class Calls(NamedTuple):
    """The Philox calls of one launch."""

    seed: uint64
    counter: uint64
    threads: int
    per_call: int
    """The numbers that each Philox call gives."""
    width: int
    """The bytes of each number, before any narrowing."""


@helper
def _words(words: Any, count: Any, counter: Any, thread: Any, seed: Any) -> None:
    first, second, third, fourth = words, words[count:], words[2 * count :], words[3 * count :]
    for i in range(count):
        first[i], second[i], third[i], fourth[i] = philox(counter, uint64(thread + i), seed)


@Kernel
def draw(out: Any, patch: Any, calls: Any, distribution: Any, storage: Any) -> None:
    """Fill the bytes `out` with a patch of one launch's numbers."""
    threads, turns, width = calls.threads, calls.per_call // 2, calls.width
    words, numbers = np.empty(4 * _TILE, uint32), np.empty(2 * _TILE * width, uint8)
    for row in range(patch.rows):
        start = row_start = patch.first + row * patch.stride
        while start < row_start + patch.run:
            # Take one Philox call of every thread at a time, so that no call is made twice.
            call = start // (threads * calls.per_call)
            origin = call * threads * calls.per_call
            stop = min(row_start + patch.run, origin + threads * calls.per_call)
            lowest, highest = 0, threads
            if stop - start < threads:  # Only some threads are needed, and one turn at a time.
                lowest = start % threads
                highest = min(lowest + stop - start, threads)
                stop = start + highest - lowest
            for thread in range(lowest, highest, _TILE):
                count = min(_TILE, highest - thread)
                _words(words, count, calls.counter + uint64(call), thread, calls.seed)
                is_converted = False
                for turn in range(calls.per_call):
                    at = origin + turn * threads + thread
                    first, last = max(at, start), min(at + count, stop)
                    if first >= last:
                        continue
                    if not (is_converted and turn % turns):
                        pair = 2 * (turn // turns) * count
                        convert(distribution, words[pair : pair + 2 * count], numbers)
                        is_converted = True
                    place = row * patch.run + first - row_start
                    target = out[place * storage.width : (place + last - first) * storage.width]
                    made = numbers[(turn % turns * count + first - at) * width :]
                    if storage.width == width:
                        copy(target, made)
                    else:
                        narrow(target, made, storage)
            start = stop
