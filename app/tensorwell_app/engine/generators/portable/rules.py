"""The portable generator's constants, and each spec reduced to a rule. docs/portable.md defines it.

Its output is frozen. A change to any byte needs a new `rng` name.
"""

import hashlib
import math
from functools import cache, singledispatch
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.formats import SINGLE
from tensorwell_schemas.ops import Bernoulli, Draw, Rand, Randint, Randn, Randperm

MIXERS = 0x85EBCA6B, 0xC2B2AE35
FEISTEL_ROUNDS = 16
# On a smaller domain the rounds mix too slowly for every order to be equally likely.
FEISTEL_LEAST_BITS = 6

KNOT_BITS = 7
OCTAVES = 63


class Key(NamedTuple):
    seed: int
    stream: int


class Uniform(NamedTuple):
    """min(u * span + low, ceiling), where u has `bits` random bits."""

    bits: int
    span: float
    low: float
    ceiling: float


class Normal(NamedTuple):
    wide: bool
    std: float
    mean: float


class Integers(NamedTuple):
    low: int
    choices: int


class Chance(NamedTuple):
    """1 if 53 random bits are below the threshold."""

    threshold: int


class Shuffle(NamedTuple):
    n: int
    left_bits: int
    right_bits: int


Rule = Uniform | Normal | Integers | Chance | Shuffle


def key_of(spec: Draw, request_seed: int) -> Key:
    if spec.seed is not None:
        return Key(spec.seed, 0)
    digest = hashlib.sha256(spec.name.encode()).digest()
    return Key(request_seed, int.from_bytes(digest[:8], "little"))


def drawn_as(rule: Rule) -> DType:
    match rule:
        case Uniform(bits=53) | Normal(wide=True):
            return DType.FLOAT64
        case Uniform() | Normal():
            return DType.FLOAT32
    return DType.INT64


def words_of(rule: Rule) -> int:
    """Philox words for each number."""
    if isinstance(rule, Integers):
        return 2 if rule.choices <= 2**32 else 4
    return drawn_as(rule).byte_length // 4


@singledispatch
def rule_of(spec: Draw) -> Rule:
    raise NotImplementedError(f"no portable rule for {spec.op}")


@rule_of.register
def _rand(spec: Rand) -> Rule:
    number, (low, high) = spec.number, spec.rounded_bounds
    span = high - low if number.bits == 64 else SINGLE.nearest(high - low)
    return Uniform(number.precision, span, low, number.below(high))


@rule_of.register
def _randn(spec: Randn) -> Rule:
    std, mean = spec.component_std, float(spec.mean)
    if spec.resolved_dtype.computed_as is DType.FLOAT64:
        return Normal(True, std, mean)
    # Only a dtype that saturates allows a larger std. An infinite one would turn 0 into NaN.
    return Normal(False, SINGLE.nearest(min(std, SINGLE.max)), SINGLE.nearest(mean))


@rule_of.register
def _randint(spec: Randint) -> Rule:
    return Integers(spec.low, spec.high - spec.low)


@rule_of.register
def _randperm(spec: Randperm) -> Rule:
    bits = max((spec.n - 1).bit_length(), FEISTEL_LEAST_BITS)
    return Shuffle(spec.n, bits // 2, bits - bits // 2)


@rule_of.register
def _bernoulli(spec: Bernoulli) -> Rule:
    return Chance(math.ceil(spec.p * 2**53))


def exact_knots() -> list[float]:
    """The |z| whose two tails hold 2^(octave - 63) * (1 + step / 128), up to all of the mass."""
    steps, quantile = 2**KNOT_BITS, NormalDist().inv_cdf
    places = (divmod(knot, steps) for knot in range(OCTAVES * steps + 1))
    return [abs(quantile(2.0 ** (octave - 64) * (1 + step / steps))) for octave, step in places]


@cache
def normal_table() -> NDArray[np.float32]:
    """The normal table: each row holds a knot and the rise to the next knot.

    No knot is near enough to a float32 tie for a libm's last digits to matter; a test checks that.
    """
    knots = np.array(exact_knots(), np.float32)
    return np.stack([knots, np.append(np.diff(knots), np.float32(0))], axis=1)
