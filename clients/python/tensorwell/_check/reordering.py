"""Putting an array of any size into row-major order, in bounded memory.

The source is read once, in order, so it may be compressed, remote or still being made. Each block
of it is reordered in memory and put in a temporary file. A block of the result then needs a single
run of bytes from each stored block.
"""

import math
import tempfile
from collections.abc import Iterator
from typing import IO

import numpy as np

from tensorwell._check.operands import Axes, Chunks, pieces
from tensorwell._storage.boxes import boxes, overlap, position, shape_of, volume, within

_BLOCK_BYTES = 2**23


def row_major(chunks: Chunks, shape: tuple[int, ...], order: Axes, itemsize: int) -> Chunks:
    """`order` lists the dimensions as they are stored, the slowest first."""
    if (moving := [axis for axis in order if shape[axis] != 1]) == sorted(moving):
        return chunks
    if math.prod(shape) * itemsize <= _BLOCK_BYTES:
        return [_reordered(b"".join(chunks), shape, order, itemsize)]
    return _through_a_file(chunks, shape, order, itemsize)


def spill(file: IO[bytes], data: bytes | bytearray) -> None:
    """Write to a temporary file. It has no name, so an error names its folder."""
    try:
        file.write(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from None


def _through_a_file(
    chunks: Chunks, shape: tuple[int, ...], order: Axes, itemsize: int
) -> Iterator[bytes]:
    most = max(_BLOCK_BYTES // itemsize, 1)
    stored = boxes([shape[axis] for axis in order], most)
    sources = [tuple(box[place] for place in np.argsort(order)) for box in stored]
    lengths = (volume(box) * itemsize for box in sources)
    with tempfile.TemporaryFile() as file:
        starts = []
        for source, data in zip(sources, pieces(chunks, lengths), strict=True):
            starts.append(file.tell())
            spill(file, _reordered(data, shape_of(source), order, itemsize))
        for target in boxes(shape, most):
            block = np.empty(shape_of(target), _element(itemsize))
            for source, start in zip(sources, starts, strict=True):
                if not all(shared := overlap(source, target)):
                    continue
                file.seek(start + itemsize * position(source, shared))
                part = block[within(target, shared)]
                part[...] = np.frombuffer(file.read(part.nbytes), block.dtype).reshape(part.shape)
            yield block.tobytes()


def _reordered(
    data: bytes | bytearray, shape: tuple[int, ...], order: Axes, itemsize: int
) -> bytes:
    stored = np.frombuffer(data, _element(itemsize)).reshape([shape[axis] for axis in order])
    return stored.transpose(np.argsort(order)).copy().tobytes()


def _element(itemsize: int) -> str:
    """The NumPy dtype to move an element as. NumPy moves integers faster than opaque bytes."""
    return f"u{itemsize}" if itemsize in (1, 2, 4, 8) else f"V{itemsize}"
