"""Rectangular parts of a tensor, by which one of any size is worked on in bounded memory."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

Box = tuple[range, ...]
"""The indices that a part covers, for each dimension."""


def boxes(shape: Sequence[int], most: int) -> Iterator[Box]:
    """A row-major tensor as consecutive runs, each a box of at most `most` elements.

    What such a box shares with any other box is also one run, of the other's elements.
    """
    spans = []
    for axis, size in enumerate(shape):
        step = max(most // math.prod(shape[axis + 1 :]), 1)
        spans.append([range(at, min(at + step, size)) for at in range(0, size, step)])
    return product(*spans)


def whole(shape: Sequence[int]) -> Box:
    return tuple(map(range, shape))


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(map(len, box))


def volume(box: Box) -> int:
    return math.prod(map(len, box))


def overlap(one: Box, other: Box) -> Box:
    pairs = zip(one, other, strict=True)
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def within(outer: Box, inner: Box) -> tuple[slice, ...]:
    """The index that selects `inner` from an array that holds `outer`."""
    pairs = zip(outer, inner, strict=True)
    return tuple(slice(part.start - span.start, part.stop - span.start) for span, part in pairs)


def position(outer: Box, inner: Box) -> int:
    """How many of `outer`'s elements come before the first of `inner`, in row-major order."""
    count = 0
    for span, part in zip(outer, inner, strict=True):
        count = count * len(span) + part.start - span.start
    return count
