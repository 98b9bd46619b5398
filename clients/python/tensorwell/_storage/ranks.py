"""The files that torch's `HuggingFaceStorageWriter(save_distributed=True)` writes, read as one.

Each rank saves its own piece of a tensor, and the file's metadata says where that piece begins.
"""

import json
import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from tensorwell._errors import MalformedFileError
from tensorwell._requests.makers import Chunks
from tensorwell._storage.boxes import Box, boxes, overlap, position, shape_of, volume, whole, within
from tensorwell._storage.files import File
from tensorwell_schemas.contents import Contents
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import shown
from tensorwell_schemas.header import Entry
from tensorwell_schemas.limits import MAX_ELEMENTS

_KEY = "DCP_SHARDING_INFO"
_BLOCK_BYTES = 2**23
_MOST_CUT_DIMENSIONS = 8


class Piece(NamedTuple):
    entry: Entry
    box: Box
    path: str
    start: int
    """Where its bytes are in that file."""


class JoinedFile(File):
    """The whole tensors, one after another. It has no header of its own to read."""

    def __init__(self, name: str, files: Mapping[str, File]) -> None:
        self.name, self._files = name, files
        self.is_remote = any(file.is_remote for file in files.values())
        self.pieces: dict[str, list[Piece]] = defaultdict(list)
        metadata: dict[str, str] = {}
        for path, file in files.items():
            metadata |= file.contents().metadata
            for piece in _pieces_in(path, file):
                self.pieces[piece.entry.name].append(piece)
        metadata.pop(_KEY, None)
        entries, self._size = [], 0
        for tensor, pieces in self.pieces.items():
            try:
                entries.append(_joined(pieces)._replace(offset=self._size))
            except ValueError as error:
                raise MalformedFileError(f"{name}: tensor {shown(tensor)}: {error}") from None
            self._size += entries[-1].length
        self._contents = Contents(entries, metadata, 0)

    @property
    def size(self) -> int:
        return self._size

    def chunks(self, start: int, stop: int) -> Chunks:
        entries, stop = self.contents().entries, min(stop, self.size)
        while start < stop:
            entry = entries[bisect_right(entries, start, key=lambda each: each.offset) - 1]
            end = min(stop, entry.offset + entry.length)
            yield from self._part_of(entry, start - entry.offset, end - entry.offset)
            start = end

    def _part_of(self, entry: Entry, start: int, stop: int) -> Iterator[bytes | memoryview]:
        pieces = [piece for piece in self.pieces[entry.name] if piece.entry.length]
        if len(pieces) == 1:
            [piece] = pieces
            yield from self._files[piece.path].chunks(piece.start + start, piece.start + stop)
            return
        import numpy as np  # It is slow to import, and headers do not need it.

        width = entry.length // math.prod(entry.shape)
        for box in boxes(entry.shape, max(min(_BLOCK_BYTES, stop - start + 2**16) // width, 1)):
            if (first := width * position(whole(entry.shape), box)) >= stop:
                return
            if first + width * volume(box) <= start:
                continue
            block = np.empty(shape_of(box), f"V{width}")
            for piece in pieces:
                if all(shared := overlap(piece.box, box)):
                    at = piece.start + width * position(piece.box, shared)
                    data = self._files[piece.path].read(at, width * volume(shared))
                    part = block[within(box, shared)]
                    part[...] = np.frombuffer(data, block.dtype).reshape(part.shape)
            yield block.tobytes()[max(start - first, 0) : stop - first]


def _pieces_in(path: str, file: File) -> Iterator[Piece]:
    """As for torch's own reader, a file that says nothing of its pieces holds whole tensors."""
    contents = file.contents()
    try:
        places = json.loads(contents.metadata[_KEY]) if _KEY in contents.metadata else None
        for entry in contents.entries:
            shape = entry.shape
            origin = [0] * len(shape) if places is None else places[entry.name]["saved_offsets"]
            if not all(type(at) is int and 0 <= at <= MAX_ELEMENTS for at in origin):
                raise ValueError
            box = tuple(range(at, at + size) for at, size in zip(origin, shape, strict=True))
            yield Piece(entry, box, path, contents.data_start + entry.offset)
    except (ValueError, LookupError, TypeError, RecursionError):
        detail = f"its {_KEY} does not say where each of its tensors begins"
        raise MalformedFileError(f"{file.name}: {detail}") from None


def _joined(pieces: Sequence[Piece]) -> Entry:
    """The whole tensor. No file records its shape, so it is taken to end where the pieces do."""
    pieces = [piece for piece in pieces if piece.entry.length] or pieces
    first = pieces[0].entry
    if len({(e.dtype, len(e.shape), e.scale, e.zero_point) for e, *_ in pieces}) > 1:
        raise ValueError("its pieces differ in dtype or in their number of dimensions")
    if len(pieces) > 1 and not isinstance(first.dtype, DType):
        raise ValueError(f"pieces of {first.dtype} cannot be joined")
    parts = [piece.box for piece in pieces]
    shape = tuple(max(span.stop for span in spans) for spans in zip(*parts, strict=True))
    if (covered := sum(map(volume, parts))) < math.prod(shape):
        raise ValueError(f"its pieces do not fill {[*shape]}; a rank's file may be missing")
    if covered and not _tile(parts, whole(shape)):
        raise ValueError("its pieces overlap; the folder may hold files from two saves")
    return first._replace(shape=shape)


def _tile(parts: Sequence[Box], box: Box) -> bool:
    """Whether the parts cover the box just once, which is when all their inner corners cancel.

    Comparing every pair of parts would be too slow for a thousand ranks.
    """
    cut = [axis for axis, span in enumerate(box) if any(part[axis] != span for part in parts)]
    if len(cut) > _MOST_CUT_DIMENSIONS:
        raise ValueError(f"it is cut along more than {_MOST_CUT_DIMENSIONS} dimensions")
    corners: Counter[tuple[int, ...]] = Counter()
    for weight, each in [(-1, box), *((1, part) for part in parts)]:
        for ends in product((0, 1), repeat=len(cut)):
            pairs = zip(cut, ends, strict=True)
            corner = tuple(each[axis].stop if end else each[axis].start for axis, end in pairs)
            corners[corner] += weight * (-1) ** sum(ends)
    return not any(corners.values())
