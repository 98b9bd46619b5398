"""Which elements of which tensors a range of bytes holds."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from tensorwell_schemas.patches import Patch
from tensorwell_schemas.plan import Part, ResolvedPlan


class Span(NamedTuple):
    """The elements of a part, from `start` up to `stop`, that a byte range touches."""

    part: Part
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def data(self) -> range:
        """The span's bytes, counted from the start of the file's data."""
        offset, width = self.part.entry.offset, self.part.entry.dtype.byte_length
        return range(offset + self.start * width, offset + self.stop * width)

    def patches(self) -> Iterator[Patch]:
        return patches_between(self.part.patch, self.start, self.stop)


def patches_between(patch: Patch, start: int, stop: int) -> Iterator[Patch]:
    """A patch's positions as at most three patches: a row's end, whole rows, and a row's start."""
    while start < stop:
        yield (head := patch.head(start, stop - start))
        start += head.size


def spans_of(plan: ResolvedPlan, data: range) -> Iterator[Span]:
    """The spans that the bytes `data` touch, counted from the start of the file's data."""
    first = bisect_right(plan.parts, data.start, key=lambda part: part.entry.offset) - 1
    for index in range(first, len(plan.parts)):
        part = plan.parts[index]
        offset, width = part.entry.offset, part.entry.dtype.byte_length
        if max(offset, data.start) >= data.stop:
            return
        if size := part.patch.size:
            end = min(-((offset - data.stop) // width), size)
            yield Span(part, max(data.start - offset, 0) // width, end)
