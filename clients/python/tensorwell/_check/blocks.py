"""An operand's values as numbers, a block at a time, so that memory does not grow with them."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensorwell._check.operands import Chunks, Operand, Scaling, pieces
from tensorwell._check.reordering import row_major, spill
from tensorwell._client.tensors import Tensor
from tensorwell._storage.boxes import Box, boxes, position, shape_of, volume, whole
from tensorwell_schemas.dtypes import DType, ForeignDType

_ELEMENTS = 2**18
_BYTES = 2**22
Array = NDArray[Any]


@dataclass
class Block:
    """One box of an operand. Its arrays are flat, with packed elements unpacked."""

    operand: Operand
    box: Box
    data: bytearray
    scale: Array | float | None = None
    """For a quantised operand, what one step of each stored number is worth."""
    zero_point: Array | int | None = None

    @cached_property
    def stored(self) -> Array:
        """The numbers before any scale. Floats are widened to 64 bits, and integers are not."""
        dtype, values = self.operand.dtype, np.frombuffer(self.data, element(self.operand))
        if dtype is DType.BFLOAT16:
            values = (values.astype(np.uint32) << 16).view(np.float32)
        if isinstance(dtype, np.dtype) or values.dtype.kind in "biu":
            return values
        with np.errstate(invalid="ignore"):  # Widening a signalling NaN raises that flag.
            return values.astype(np.complex128 if dtype.is_complex else np.float64)

    @cached_property
    def values(self) -> Array:
        if self.scale is None:
            return self.stored
        with np.errstate(all="ignore"):
            codes = widened(self.stored)
            real: Array = (codes - (0 if self.zero_point is None else self.zero_point)) * self.scale
            if element(self.operand).itemsize > 1:
                return real
            # torch decodes to float32, which keeps 8-bit codes apart as long as it has the range.
            single = real.astype(np.float32)
            return np.where(np.abs(single - real) <= np.abs(real) * 2**-24, single, real)


def block_pairs(actual: Operand, expected: Operand) -> Iterator[tuple[Block, Block]]:
    """The same boxes of two operands that have one shape."""
    return zip(blocks(actual), blocks(expected), strict=True)


def blocks(operand: Operand) -> Iterator[Block]:
    """In row-major order. Numeric operands of one shape are all cut alike."""
    if not operand.length:
        return
    if not (scaling := operand.scaling):
        for box, data in _runs(operand):
            yield Block(operand, box, data, operand.scale, operand.zero_point)
        return
    with _lookup(scaling.scales, scaling) as scales, _lookup(scaling.zeros, scaling) as zeros:
        for box, data in _runs(operand):
            yield Block(operand, box, data, scales(box) / scaling.divisor, zeros(box))


def element(operand: Operand) -> np.dtype[Any]:
    """NumPy's type for one stored value."""
    return operand.dtype if isinstance(operand.dtype, np.dtype) else _in_numpy(operand.dtype)


def widened(values: Array) -> Array:
    return values.astype(np.result_type(values, np.float64), copy=False)


def subtracted(found: Array, wanted: Array) -> Array:
    """`found - wanted` in 64-bit floats, without first rounding a large integer."""
    (ours, our_rest), (theirs, their_rest) = _as_doubles(found), _as_doubles(wanted)
    with np.errstate(all="ignore"):
        return np.asarray((ours - theirs) + (our_rest - their_rest))


def errors(found: Array, wanted: Array) -> Array:
    """Each absolute error. NaN and infinities are 0 from their like, and infinitely far else."""
    with np.errstate(all="ignore"):
        error: Array = np.abs(subtracted(found, wanted))
    if (unknown := ~np.isfinite(error)).any():
        alike = (found == wanted) | (np.isnan(found) & np.isnan(wanted))
        error[unknown] = np.where(alike, 0, np.inf)[unknown]
    return error


def _as_doubles(values: Array) -> tuple[Array, Array | float]:
    """Each value as two doubles that sum to it exactly, since one cannot hold a large integer."""
    if values.dtype.kind in "iu" and values.itemsize == 8:
        rest = np.fmod(values, 2**11)
        return widened(values - rest), widened(rest)
    return widened(values), 0.0


@cache
def _in_numpy(dtype: DType | ForeignDType) -> np.dtype[Any]:
    if dtype is DType.BFLOAT16:  # It is common, and easy to widen without ml_dtypes' slow import.
        return np.dtype(np.uint16)
    return Tensor("", dtype, (0,), memoryview(b"")).numpy().dtype


def _runs(operand: Operand) -> Iterator[tuple[Box, bytearray]]:
    chunks, dtype, itemsize = operand.read(), operand.dtype, element(operand).itemsize
    if isinstance(dtype, ForeignDType):
        chunks = _unpacked(chunks, dtype)
    elif dtype is DType.FLOAT4_E2M1FN_X2:
        chunks = _unpacked(chunks, ForeignDType.FLOAT4_E2M1FN)
    chunks = row_major(chunks, operand.value_shape, operand.stored_order, itemsize)
    cut = partial(boxes, operand.value_shape, min(_ELEMENTS, _BYTES // itemsize) or 1)
    return zip(cut(), pieces(chunks, (volume(box) * itemsize for box in cut())), strict=True)


def _unpacked(chunks: Chunks, dtype: ForeignDType) -> Iterator[bytes]:
    for piece in pieces(chunks, repeat(dtype.length_of((_ELEMENTS,)))):
        yield Tensor("", dtype, (-1,), memoryview(piece)).numpy().tobytes()


@contextmanager
def _lookup(table: Operand | None, scaling: Scaling) -> Iterator[Callable[[Box], Array]]:
    """A function from a box of a weight to the table's entry for each of its values.

    A table can be a thirtieth of its weight, so a large one waits on the disk.
    """
    if table is None:
        yield lambda _: np.zeros(1)
        return

    def spread(box: Box) -> Array:
        pairs = zip(box, scaling.group, strict=True)
        indices = [np.arange(span.start, span.stop) // size for span, size in pairs]
        needed = tuple(range(each[0], each[-1] + 1) for each in indices)
        file.seek(8 * position(whole(table.shape), needed))
        entries = np.frombuffer(file.read(8 * volume(needed))).reshape(shape_of(needed))
        for axis, each in enumerate(indices):
            entries = entries.take(each - each[0], axis)
        return entries.ravel()

    with tempfile.SpooledTemporaryFile(_BYTES) as file:
        for block in blocks(table):
            spill(file, widened(block.values).tobytes())
        yield spread
