"""What two tensors' values show when taken whole: a relative error, and any plain pattern."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorwell._check.blocks import Array, Block, block_pairs, errors, subtracted, widened
from tensorwell._check.operands import Operand
from tensorwell._storage.boxes import shape_of

Blame = Callable[[Block, Block], Array]
"""A score for each value of two blocks. A value or a row is wrong if its scores sum above 0."""

_LONGEST_DIMENSION = 2**20
_FEWEST_VALUES = 4
_MOST_RUNS = 4
# A pattern is plain if what it leaves unexplained is at most this share of the error.
_LEFT_OVER = 0.1


class Diagnosis(NamedTuple):
    relative_error: float
    pattern: str | None


def relative_error(actual: Operand, expected: Operand) -> float:
    """The L2 norm of the difference over that of `expected`, for numeric operands of one shape."""
    sums = _Sums()
    for ours, theirs in block_pairs(actual, expected):
        sums.add(ours.values, theirs.values)
    return sums.relative_error


def diagnosis(actual: Operand, expected: Operand, blame: Blame) -> Diagnosis:
    """For numeric operands of one shape, which are known to differ."""
    sums, places = _Sums(), _Places(expected.value_shape)
    sample, most = None, 0
    for ours, theirs in block_pairs(actual, expected):
        sums.add(ours.values, theirs.values)
        if (wrong := places.add(ours, blame(ours, theirs))) > most:
            sample, most = (ours.values, theirs.values), wrong
    pattern = None
    if sample and sums.is_finite and sums.count >= _FEWEST_VALUES:
        pattern = _arithmetic(sums, *sample) or _transposition(actual, expected, sums)
    return Diagnosis(sums.relative_error, pattern or places.pattern())


class _Sums:
    """Sums over the finite values, counted in a unit that keeps their squares within range."""

    def __init__(self) -> None:
        self.count, self.is_finite, self.unit = 0, True, 2.0**-1022
        self.totals = np.zeros(2, complex)
        """Of the expected values, and of their errors."""
        self.squares = np.zeros(3)
        """Of the expected values, their errors and the actual values."""
        self.cross = 0j
        """Of each actual value times the expected one."""

    def add(self, found: Array, wanted: Array) -> None:
        error = subtracted(found, wanted)
        if not (finite := np.isfinite(error)).all():
            self.is_finite &= not errors(found[~finite], wanted[~finite]).any()
            found, wanted, error = found[finite], wanted[finite], error[finite]
        found, wanted = widened(found), widened(wanted)
        with np.errstate(all="ignore"):
            self._fit(max(float(np.abs(each).max(initial=0)) for each in (found, wanted)))
            wanted, error, found = (each * (1 / self.unit) for each in (wanted, error, found))
        self.count += len(error)
        self.totals += wanted.sum(), error.sum()
        self.squares += [_dot(each, each).real for each in (wanted, error, found)]
        self.cross += _dot(wanted, found)

    def _fit(self, largest: float) -> None:
        if largest > self.unit:
            unit = 2.0 ** int(min(math.log2(largest), 1022))
            ratio, self.unit = self.unit / unit, unit
            self.totals *= ratio
            self.squares *= ratio**2
            self.cross *= ratio**2

    @property
    def relative_error(self) -> float:
        expected, error, _ = map(float, self.squares)
        if not self.is_finite or (error and not expected):
            return math.inf
        return error and math.sqrt(error) / math.sqrt(expected)


def _dot(one: Array, other: Array) -> complex:
    # np.vdot would start BLAS's threads, which only get in the way of so short a sum.
    return complex(np.einsum("i,i", one.conj(), other))


def _arithmetic(sums: _Sums, found: Array, wanted: Array) -> str | None:
    """A factor or an offset that fits the whole tensor, and also most values of a sample of it."""
    expected, error, actual = map(float, sums.squares)
    total, drift = map(complex, sums.totals)
    if not actual:
        return "all zeros" if expected else None
    spread, noise = expected - abs(total) ** 2 / sums.count, error * 2**-40
    offset = drift / sums.count * sums.unit
    # The second bound keeps a tensor that is merely constant from passing as a shifted one.
    left = error - abs(drift) ** 2 / sums.count
    fits = left <= min(error * _LEFT_OVER**2, abs(spread) * _LEFT_OVER) + noise
    with np.errstate(all="ignore"):
        if fits and _mostly(found, wanted, wanted + offset):
            return f"a constant offset of {_number(offset)}"
        if not expected:
            return None
        factor, left = sums.cross / expected, actual - abs(sums.cross) ** 2 / expected
        fits = left <= min(error, actual) * _LEFT_OVER**2 + actual * 2**-46
        if fits and _mostly(found, wanted, wanted * factor):
            digits = 3 + int(max(-math.log10(abs(factor - 1)), 0))
            return f"a constant factor of {_number(factor, digits)}"
    return None


def _mostly(found: Array, wanted: Array, predicted: Array) -> bool:
    """Whether most values moved as predicted. A few huge ones can decide a sum by themselves."""
    moved = np.abs(predicted - wanted)
    agreeing = np.count_nonzero(np.abs(found - predicted) < moved / 2)
    return bool(agreeing > max(0.75 * np.count_nonzero(moved > 0), 1))


def _number(value: complex, digits: int = 4) -> str:
    return f"{value if value.imag else value.real:.{digits}g}"


def _transposition(actual: Operand, expected: Operand, sums: _Sums) -> str | None:
    if len(shape := actual.value_shape) < 2 or 1 in shape[-2:]:
        return None
    # Moving values keeps their sum and their norm, so few other faults cost another pass.
    (total, drift), (norm, _, found) = np.abs(sums.totals), np.sqrt(sums.squares)
    if drift > _LEFT_OVER * (norm + total) or abs(found - norm) > _LEFT_OVER * norm:
        return None
    if sums.relative_error < _LEFT_OVER:
        return None
    *batch, rows, columns = shape
    if rows != columns:  # The shape is right, but the values may still be in the other order.
        if actual.stored_order or actual.scaling or actual.shape != shape:
            return None
        actual = actual._replace(shape=(*batch, columns, rows))
    swapped = actual.permuted((*range(len(batch)), len(batch) + 1, len(batch)))
    if relative_error(swapped, expected) > _LEFT_OVER * sums.relative_error:
        return None
    pattern = "transposed" if rows == columns else "stored column by column"
    return f"{pattern} in the last two dimensions" if batch else pattern


class _Places:
    """Which indices of each dimension have wrong values."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._wrong = shape, 0
        self._scores = {
            axis: np.zeros(size)
            for axis, size in enumerate(shape)
            if 1 < size <= _LONGEST_DIMENSION
        }

    def add(self, block: Block, scores: Array) -> int:
        """Gives the number of wrong values."""
        shaped = scores.reshape(shape_of(block.box))
        for axis, sums in self._scores.items():
            others = tuple(other for other in range(shaped.ndim) if other != axis)
            sums[block.box[axis].start : block.box[axis].stop] += shaped.sum(others)
        self._wrong += (wrong := int(np.count_nonzero(scores > 0)))
        return wrong

    def pattern(self) -> str | None:
        blamed = {axis: np.flatnonzero(sums > 0) for axis, sums in self._scores.items()}
        some = {axis: each for axis, each in blamed.items() if _is_a_part(each, self._shape[axis])}
        covered = math.prod(len(some.get(axis, range(n))) for axis, n in enumerate(self._shape))
        # Scattered faults also lie in some rows and columns, but they do not fill them.
        if not some or covered < 2 or 2 * self._wrong <= covered:
            return None
        if len(self._shape) == 1 and len(_runs(some[0])) > _MOST_RUNS:
            return None
        return "only " + ", in ".join(self._named(axis, each) for axis, each in some.items())

    def _named(self, axis: int, indices: Array) -> str:
        runs, rank, is_one = _runs(indices), len(self._shape), len(indices) == 1
        listed = ", ".join(
            f"{first} to {last}" if last > first else str(first)
            for first, last in runs[:_MOST_RUNS]
        )
        if more := int((np.diff(runs[_MOST_RUNS:]) + 1).sum()):
            listed += f" and {more:,} more"
        if axis < rank - 2:
            return f"{'index' if is_one else 'indices'} {listed} of dimension {axis}"
        noun = "element" if rank == 1 else "row" if axis == rank - 2 else "column"
        return f"{noun}{'' if is_one else 's'} {listed}"


def _is_a_part(indices: Array, size: int) -> bool:
    """Nearly all of them, with gaps where values happened to agree, are as good as all."""
    is_most = len(indices) > 0.75 * size
    return len(indices) < size and not (is_most and len(_runs(indices)) > 2)


def _runs(indices: Array) -> Array:
    """The first and last of each run of consecutive indices."""
    ends = np.flatnonzero(np.diff(indices) > 1)
    return np.stack([indices[np.r_[0, ends + 1]], indices[np.r_[ends, -1]]], axis=1)
