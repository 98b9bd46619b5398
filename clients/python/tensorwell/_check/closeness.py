"""Comparing two tensors' values a piece at a time, so that memory does not grow with them."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorwell._check.differences import Difference
from tensorwell._check.operands import Chunks, Operand, pieces
from tensorwell._check.reordering import row_major
from tensorwell._client.tensors import Tensor
from tensorwell_schemas.dtypes import DType, ForeignDType, Kind
from tensorwell_schemas.errors import shown

_ELEMENTS = 2**18
_BYTES = 2**22
# torch.testing.assert_close's rtol and atol, by the dtype of each number. All others get 0 and 0.
TOLERANCES = {
    DType.FLOAT16: (1e-3, 1e-5),
    DType.BFLOAT16: (1.6e-2, 1e-5),
    DType.FLOAT32: (1.3e-6, 1e-5),
    DType.FLOAT64: (1e-7, 1e-7),
}
Array = NDArray[Any]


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
    if not actual.length:
        return None
    count, same_type = math.prod(expected.value_shape), actual.type_name == expected.type_name
    step = min(_ELEMENTS, _BYTES // _element(actual).itemsize) or 1
    pairs = zip(_runs(actual, step), _runs(expected, step), strict=True)
    mismatches, worst = 0, (-1.0, 0, "", "")
    for number, (ours, theirs) in enumerate(pairs):
        advance(min(step, count - number * step) * actual.length // count)
        if same_type and ours == theirs:
            continue
        with np.errstate(all="ignore"):
            found, wanted = _values(actual, ours), _values(expected, theirs)
            if not actual.is_numeric:
                wrong, error = _unequal(found, wanted), np.full(len(found), np.inf)
            elif tolerance.exact and same_type:
                bytewise = np.frombuffer(ours, np.uint8) != np.frombuffer(theirs, np.uint8)
                wrong, error = bytewise.reshape(len(found), -1).any(axis=1), _errors(found, wanted)
            else:
                rtol, atol = _rtol_and_atol(actual, expected, tolerance)
                error = _errors(found, wanted)
                wrong = np.isinf(error) | (error > atol + rtol * np.abs(_widened(wanted)))
        mismatches += int(np.count_nonzero(wrong))
        at = int(np.argmax(np.where(wrong, error, -1)))
        if wrong[at] and error[at] > worst[0]:
            worst = float(error[at]), number * step + at, str(found[at]), str(wanted[at])
    if not mismatches:
        return None
    brief = str if actual.is_numeric else shown
    return Difference(
        name=name,
        kind="values",
        mismatches=mismatches,
        elements=count,
        largest_error=worst[0],
        index=tuple(map(int, np.unravel_index(worst[1], expected.value_shape))),
        actual=brief(worst[2]),
        expected=brief(worst[3]),
    )


def _element(operand: Operand) -> np.dtype[Any]:
    """NumPy's type for one stored value."""
    return operand.dtype if isinstance(operand.dtype, np.dtype) else _in_numpy(operand.dtype)


@cache
def _in_numpy(dtype: DType | ForeignDType) -> np.dtype[Any]:
    if dtype is DType.BFLOAT16:  # It is common, and easy to widen without ml_dtypes' slow import.
        return np.dtype(np.uint16)
    return Tensor("", dtype, (0,), memoryview(b"")).numpy().dtype


def _runs(operand: Operand, step: int) -> Iterator[bytearray]:
    """The operand's values in row-major order, `step` at a time, with packed ones unpacked."""
    chunks, dtype, itemsize = operand.read(), operand.dtype, _element(operand).itemsize
    if isinstance(dtype, ForeignDType):
        chunks = _unpacked(chunks, dtype)
    elif dtype is DType.FLOAT4_E2M1FN_X2:
        chunks = _unpacked(chunks, ForeignDType.FLOAT4_E2M1FN)
    if operand.is_column_major:
        chunks = row_major(chunks, operand.value_shape, itemsize)
    return pieces(chunks, repeat(step * itemsize))


def _unpacked(chunks: Chunks, dtype: ForeignDType) -> Iterator[bytes]:
    for piece in pieces(chunks, repeat(dtype.length_of((_ELEMENTS,)))):
        yield Tensor("", dtype, (-1,), memoryview(piece)).numpy().tobytes()


def _values(operand: Operand, data: bytearray) -> Array:
    dtype = operand.dtype
    if isinstance(dtype, DType) and dtype.is_quantized:
        tensor = Tensor("", dtype, (-1,), memoryview(data), operand.scale, operand.zero_point)
        return _widened(tensor.dequantize())
    values = np.frombuffer(data, _element(operand))
    if dtype is DType.BFLOAT16:
        values = (values.astype(np.uint32) << 16).view(np.float32)
    if isinstance(dtype, np.dtype) or values.dtype.kind in "biu":
        return values
    return values.astype(np.complex128 if dtype.is_complex else np.float64)


def _widened(values: Array) -> Array:
    return values.astype(np.result_type(values, np.float64), copy=False)


def _errors(found: Array, wanted: Array) -> Array:
    (ours, our_rest), (theirs, their_rest) = _as_doubles(found), _as_doubles(wanted)
    error: Array = np.abs((ours - theirs) + (our_rest - their_rest))
    if (unknown := ~np.isfinite(error)).any():
        alike = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        error[unknown] = np.where(alike, 0, np.inf)[unknown]
    return error


def _as_doubles(values: Array) -> tuple[Array, Array | float]:
    """Each value as two doubles that sum to it exactly, since one cannot hold a large integer."""
    if values.dtype.kind in "iu" and values.itemsize == 8:
        rest = np.fmod(values, 2**11)
        return _widened(values - rest), _widened(rest)
    return _widened(values), 0.0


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


def _rtol_and_atol(actual: Operand, expected: Operand, given: Tolerance) -> tuple[float, float]:
    """The rtol and atol to use.

    The less precise dtype sets them, and it is not always the shorter.
    """
    if given.exact:
        return 0, 0
    rtol, atol = map(max, _torch_tolerances(actual), _torch_tolerances(expected))
    if actual.type_name != expected.type_name:
        for relative, absolute in map(_rounding, (actual, expected)):
            rtol, atol = rtol + relative, atol + absolute
    return rtol if given.rtol is None else given.rtol, atol if given.atol is None else given.atol


def _torch_tolerances(operand: Operand) -> tuple[float, float]:
    dtype = operand.dtype
    return TOLERANCES.get(dtype.computed_as, (0, 0)) if isinstance(dtype, DType) else (0, 0)


def _rounding(operand: Operand) -> tuple[float, float]:
    """Half a rounding step, as rtol and atol, for a coarse dtype.

    torch's tolerances would fail a correct cast to such a dtype.
    """
    dtype = operand.dtype
    if operand.scale is not None:
        return 0, operand.scale / 2
    if isinstance(dtype, DType) and (dtype.kind is not Kind.FLOAT or dtype in TOLERANCES):
        return 0, 0
    import ml_dtypes

    info = ml_dtypes.finfo(_element(operand))  # type: ignore[no-untyped-call]
    return float(info.eps) / 2, float(info.smallest_subnormal) / 2
