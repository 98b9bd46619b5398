"""Comparing two tensors' values element by element, to within a tolerance."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorwell._check.blocks import Array, Block, block_pairs, element, errors, widened
from tensorwell._check.differences import Difference
from tensorwell._check.operands import Operand
from tensorwell._check.patterns import diagnosis, relative_error
from tensorwell._storage.boxes import shape_of, volume
from tensorwell_schemas.dtypes import DType, Kind
from tensorwell_schemas.errors import shown

# torch.testing.assert_close's rtol and atol, by the dtype of each number. All others get 0 and 0.
TOLERANCES = {
    DType.FLOAT16: (1e-3, 1e-5),
    DType.BFLOAT16: (1.6e-2, 1e-5),
    DType.FLOAT32: (1.3e-6, 1e-5),
    DType.FLOAT64: (1e-7, 1e-7),
}
# Rounding does not take a weight this far, unless its scale is so large that nothing is left.
_MOST_LOST = 0.5


class Tolerance(NamedTuple):
    rtol: float | None
    atol: float | None
    exact: bool


def compare(
    name: str,
    actual: Operand,
    expected: Operand,
    tolerance: Tolerance,
    advance: Callable[[int], object],
) -> Difference | None:
    """How two operands' values differ, or None if they match.

    Counts and indices are of single values, not packed elements. `advance` is given the length of
    each piece of `actual` that is compared, in bytes.
    """
    difference = _mismatches(name, actual, expected, tolerance, advance)
    is_decoded = actual.scaling or expected.scaling
    if not difference and is_decoded and tolerance.atol is None:
        if relative_error(actual, expected) < _MOST_LOST:
            return None
        tolerance = tolerance._replace(atol=0)
        difference = _mismatches(name, actual, expected, tolerance, lambda _: None)
    if difference and actual.is_numeric:
        found = diagnosis(actual, expected, lambda *pair: _judged(tolerance, *pair)[0])
        difference.relative_error, difference.pattern = found
    return difference


def _mismatches(
    name: str,
    actual: Operand,
    expected: Operand,
    tolerance: Tolerance,
    advance: Callable[[int], object],
) -> Difference | None:
    count = math.prod(expected.value_shape)
    mismatches, worst = 0, (-1.0, tuple[int, ...](), "", "")
    for ours, theirs in block_pairs(actual, expected):
        advance(volume(ours.box) * actual.length // count)
        if _mean_the_same(ours, theirs) and ours.data == theirs.data:
            continue
        wrong, error = _judged(tolerance, ours, theirs)
        mismatches += int(np.count_nonzero(wrong))
        at = int(np.argmax(np.where(wrong, error, -1)))
        if wrong[at] and error[at] > worst[0]:
            steps = zip(ours.box, np.unravel_index(at, shape_of(ours.box)), strict=True)
            index = tuple(span[step] for span, step in steps)
            worst = float(error[at]), index, str(ours.values[at]), str(theirs.values[at])
    if not mismatches:
        return None
    brief = str if actual.is_numeric else shown
    return Difference(
        name=name,
        kind="values",
        mismatches=mismatches,
        elements=count,
        largest_error=worst[0],
        index=worst[1],
        actual=brief(worst[2]),
        expected=brief(worst[3]),
    )


def _mean_the_same(ours: Block, theirs: Block) -> bool:
    """Whether equal bytes are equal values."""
    if ours.operand.type_name != theirs.operand.type_name:
        return False
    scales = (ours.scale, theirs.scale), (ours.zero_point, theirs.zero_point)
    return all(np.all(np.equal(*pair)) for pair in scales)


@np.errstate(all="ignore")
def _judged(tolerance: Tolerance, ours: Block, theirs: Block) -> tuple[Array, Array]:
    """Which values are wrong, and the absolute error of each."""
    found, wanted, is_alike = ours.values, theirs.values, _mean_the_same(ours, theirs)
    if not ours.operand.is_numeric:
        return _unequal(found, wanted), np.full(len(found), np.inf)
    error = errors(found, wanted)
    for block in (block for block in (ours, theirs) if block.scale is not None):
        # Two values that a scale takes past the largest double are not thereby equal.
        overflowed = np.isinf(block.values) & np.isfinite(block.stored)
        error[overflowed & (ours.stored != theirs.stored if is_alike else True)] = np.inf
    if tolerance.exact and is_alike:
        bytewise = np.frombuffer(ours.data, np.uint8) != np.frombuffer(theirs.data, np.uint8)
        return np.asarray(bytewise.reshape(len(found), -1).any(axis=1)), error
    rtol, atol = _rtol_and_atol(ours, theirs, tolerance, is_alike)
    # rtol goes in first, since a finite complex number's magnitude can overflow.
    is_close = np.isfinite(error) & (error <= atol + np.abs(rtol * widened(wanted)))
    return (error != 0) & ~is_close, error


def _unequal(found: Array, wanted: Array) -> Array:
    """Which non-numeric values differ.

    Records are compared by field, since padding may be anything.
    """
    if found.dtype.names:
        fields = [_unequal(found[name], wanted[name]) for name in found.dtype.names]
        return np.asarray(np.any(fields, axis=0))
    # NaN and NaT, which alone differ from themselves, match each other.
    wrong = (found != wanted) & ((found == found) | (wanted == wanted))
    return np.asarray(wrong.any(axis=tuple(range(1, wrong.ndim))))


def _rtol_and_atol(
    ours: Block, theirs: Block, given: Tolerance, is_alike: bool
) -> tuple[float, Array | float]:
    """The rtol and atol to use.

    The less precise dtype sets them, and it is not always the shorter.
    """
    if given.exact or (is_alike and ours.scale is not None):  # On one scale, codes must be equal.
        return given.rtol or 0, given.atol or 0
    atol: Array | float
    rtol, atol = map(max, _torch_tolerances(ours.operand), _torch_tolerances(theirs.operand))
    if not is_alike:
        for relative, absolute in map(_rounding, (ours, theirs)):
            rtol, atol = rtol + relative, atol + absolute
    return rtol if given.rtol is None else given.rtol, atol if given.atol is None else given.atol


def _torch_tolerances(operand: Operand) -> tuple[float, float]:
    """A decoded weight has those of its scale, which was itself rounded."""
    if operand.scale is not None:  # float32's would span a thousand steps of a large qint32.
        return TOLERANCES[DType.FLOAT32][0] if element(operand).itemsize == 1 else 0, 0
    dtype = operand.scaling.scales.dtype if operand.scaling else operand.dtype
    return TOLERANCES.get(dtype.computed_as, (0, 0)) if isinstance(dtype, DType) else (0, 0)


def _rounding(block: Block) -> tuple[float, Array | float]:
    """Half a rounding step, as rtol and atol, for a coarse dtype.

    torch's tolerances would fail a correct cast to such a dtype.
    """
    dtype, step = block.operand.dtype, np.abs(1.0 if block.scale is None else block.scale)
    if isinstance(dtype, DType) and (dtype.kind is not Kind.FLOAT or dtype in TOLERANCES):
        return 0, 0 if block.scale is None else step / 2
    import ml_dtypes

    info = ml_dtypes.finfo(element(block.operand))  # type: ignore[no-untyped-call]
    return float(info.eps) / 2, step * float(info.smallest_subnormal) / 2
