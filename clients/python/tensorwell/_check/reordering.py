"""Turning a column-major array of any size into a row-major one, in bounded memory.

The source is read once, in order, so it may be compressed, remote or still being made. Each block
of it is reordered in memory and put in a temporary file. A block of the result then needs a single
run of bytes from each stored block.
"""

import math
import tempfile
from collections.abc import Iterator
from itertools import product

import numpy as np

from tensorwell._check.operands import Chunks, pieces

_BLOCK_BYTES = 2**23
Box = tuple[range, ...]


def row_major(chunks: Chunks, shape: tuple[int, ...], itemsize: int) -> Chunks:
    shape = tuple(size for size in shape if size != 1)
    if len(shape) < 2:
        return chunks
    if math.prod(shape) * itemsize <= _BLOCK_BYTES:
        return [_reordered(b"".join(chunks), shape, itemsize)]
    return _through_a_file(chunks, shape, itemsize)


def _through_a_file(chunks: Chunks, shape: tuple[int, ...], itemsize: int) -> Iterator[bytes]:
    most = max(_BLOCK_BYTES // itemsize, 1)
    sources = [box[::-1] for box in _boxes(shape[::-1], most)]
    lengths = (math.prod(_shape(box)) * itemsize for box in sources)
    with tempfile.TemporaryFile() as file:
        starts = []
        for source, data in zip(sources, pieces(chunks, lengths), strict=True):
            starts.append(file.tell())
            try:
                file.write(_reordered(data, _shape(source), itemsize))
            except OSError as error:
                raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from None
        for target in _boxes(shape, most):
            block = np.empty(_shape(target), _element(itemsize))
            for source, start in zip(sources, starts, strict=True):
                if not all(shared := tuple(map(_overlap, source, target))):
                    continue
                corner = [part.start for part in _within(source, shared)]
                file.seek(start + itemsize * int(np.ravel_multi_index(corner, _shape(source))))
                part = block[_within(target, shared)]
                part[...] = np.frombuffer(file.read(part.nbytes), block.dtype).reshape(part.shape)
            yield block.tobytes()


def _reordered(data: bytes | bytearray, shape: tuple[int, ...], itemsize: int) -> bytes:
    return np.frombuffer(data, _element(itemsize)).reshape(shape, order="F").copy().tobytes()


def _element(itemsize: int) -> str:
    """The NumPy dtype to move an element as. NumPy moves integers faster than opaque bytes."""
    return f"u{itemsize}" if itemsize in (1, 2, 4, 8) else f"V{itemsize}"


def _boxes(shape: tuple[int, ...], most: int) -> Iterator[Box]:
    """A row-major array as consecutive runs, each a box of at most `most` elements."""
    spans = []
    for axis, size in enumerate(shape):
        step = max(most // math.prod(shape[axis + 1 :]), 1)
        spans.append([range(at, min(at + step, size)) for at in range(0, size, step)])
    return product(*spans)


def _shape(box: Box) -> tuple[int, ...]:
    return tuple(map(len, box))


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _within(outer: Box, inner: Box) -> tuple[slice, ...]:
    pairs = zip(outer, inner, strict=True)
    return tuple(slice(part.start - whole.start, part.stop - whole.start) for whole, part in pairs)
