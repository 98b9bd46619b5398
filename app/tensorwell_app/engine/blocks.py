"""Cutting a byte range into blocks."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tensorwell_schemas.plan import Part, Patch, Plan


class Span(NamedTuple):
    """The elements of a part, from `start` up to `stop`, that a byte range touches."""

    part: Part
    start: int
    stop: int


class Piece(NamedTuple):
    spec: int
    patch: Patch
    start: int
    """In bytes of the block."""
    stop: int


class Block(NamedTuple):
    """Whole elements, placed as aligned as they are in the file, and the bytes wanted of them."""

    pieces: list[Piece]
    wanted: slice

    @property
    def size(self) -> int:
        return self.pieces[-1].stop


def spans_of(plan: Plan, start: int, stop: int) -> Iterator[Span]:
    """`start` and `stop` count from the start of the data."""
    first = bisect_right(plan.parts, start, key=lambda part: part.entry.offset) - 1
    for index in range(first, len(plan.parts)):
        part = plan.parts[index]
        offset, width = part.entry.offset, part.entry.dtype.byte_length
        if max(offset, start) >= stop:
            return
        if part.patch.size:
            end = min(-((offset - stop) // width), part.patch.size)
            yield Span(part, max(start - offset, 0) // width, end)


def blocks_of(spans: Iterable[Span], start: int, stop: int, size: int) -> Iterator[Block]:
    """Pack the spans into blocks of about `size` bytes, so that small tensors share one."""
    pieces: list[Piece] = []
    origin = 0

    def block() -> Block:
        return Block(pieces, slice(max(start - origin, pieces[0].start), stop - origin))

    for part, position, end in spans:
        width = part.entry.dtype.byte_length
        while position < end:
            offset = part.entry.offset + position * width
            if pieces and offset + width > origin + pieces[0].start + size:
                yield block()
                pieces = []
            if not pieces:
                origin = offset - offset % 8
            used = offset - origin
            room = max((size - (used - pieces[0].start if pieces else 0)) // width, 1)
            patch = part.patch.head(position, min(room, end - position))
            pieces.append(Piece(part.spec, patch, used, used + patch.size * width))
            position += patch.size
    if pieces:
        yield block()
