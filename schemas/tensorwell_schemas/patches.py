"""Where each part of a split tensor lies in the unsplit one."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.spec import Spec


class Patch(NamedTuple):
    """Elements of an unsplit tensor: `rows` runs of `run`, `stride` apart, from index `first`."""

    first: int
    rows: int
    run: int
    stride: int

    @classmethod
    def whole(cls, size: int) -> "Patch":
        return cls(0, 1, size, size)

    @property
    def size(self) -> int:
        return self.rows * self.run

    @property
    def last(self) -> int:
        """The index of its last element in the unsplit tensor."""
        return self.first + (self.rows - 1) * self.stride + self.run - 1

    def scaled(self, each: int) -> "Patch":
        """The same patch, counted in smaller units: `each` of them to an element."""
        if each == 1:
            return self
        return Patch(self.first * each, self.rows, self.run * each, self.stride * each)

    def locate(self, position: int) -> int:
        """The row-major index, in the unsplit tensor, of this patch's element at `position`."""
        row, column = divmod(position, self.run)
        return self.first + row * self.stride + column

    def count_before(self, index: int) -> int:
        """How many of its elements come before this index of the unsplit tensor."""
        row, column = divmod(max(index - self.first, 0), self.stride)
        return min(row * self.run + min(column, self.run), self.size)

    def head(self, position: int, most: int) -> "Patch":
        """The largest patch of at most `most` elements that starts at `position`."""
        rest_of_row = self.run - position % self.run
        if rest_of_row < self.run or most < self.run:
            return Patch(self.locate(position), 1, min(rest_of_row, most), self.stride)
        return Patch(self.locate(position), most // self.run, self.run, self.stride)

    def pieces(self, most: int) -> Iterator[tuple[int, "Patch"]]:
        """This patch as patches of at most `most` elements, each with its position."""
        position = 0
        while position < self.size:
            piece = self.head(position, min(most, self.size - position))
            yield position, piece
            position += piece.size


def cut(spec: Spec) -> Iterator[tuple[str, tuple[int, ...], Patch]]:
    """For each tensor that a spec gives: what follows the spec's name, its shape and its patch."""
    dims, split = spec.dims, spec.split
    if split is None:
        yield "", dims, Patch.whole(math.prod(dims))
        return
    dim = split.dim % len(dims)
    before, after = dims[:dim], dims[dim + 1 :]
    rows, inner = math.prod(before), math.prod(after)
    stride, numbered = dims[dim] * inner, split.take is None
    for number, (start, stop) in enumerate(interruptible(split.bounds(dims[dim]))):
        run = (stop - start) * inner
        patch = (
            Patch.whole(rows * run) if run == stride else Patch(start * inner, rows, run, stride)
        )
        yield f".{number}" if numbered else "", (*before, stop - start, *after), patch
