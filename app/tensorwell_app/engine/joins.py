"""`cat`: each range of its elements is a range of one of its pieces."""

from bisect import bisect_right
from collections.abc import Callable, Iterator

from torch import Tensor

from tensorwell_app.engine.blocks import Span, patches_between
from tensorwell_app.engine.sources import Source
from tensorwell_schemas.interruption import cancel_point
from tensorwell_schemas.linking import Join, Links
from tensorwell_schemas.patches import Patch


def joined(join: Join, source_of: Callable[[int], Source]) -> Source:
    """The source of a cat. It keeps one piece's source at a time, since each may hold a tensor."""
    latest: dict[int, Source] = {}

    def fill(patch: Patch, out: Tensor) -> None:
        width = len(out) // patch.size
        for piece, within, start, stop in _crossings(join, patch, 0, patch.size):
            if piece not in latest:
                latest.clear()
                latest[piece] = source_of(piece)
            for each in patches_between(within, start, stop):
                latest[piece](each, out[start * width : (start + each.size) * width])
                start += each.size

    return fill


def spans_in_originals(links: Links, index: int, span: Span) -> Iterator[tuple[int, Span]]:
    """A span of spec `index`, as spans of the specs that are neither copies nor cats."""
    original = links.original_of(index)
    if (join := links.joins.get(original)) is None:
        yield original, span
        return
    for piece, within, start, stop in _crossings(join, span.part.patch, span.start, span.stop):
        inner = Span(span.part._replace(patch=within), start, stop)
        yield from spans_in_originals(links, piece, inner)


def _crossings(
    join: Join, patch: Patch, start: int, stop: int
) -> Iterator[tuple[int, Patch, int, int]]:
    """Each piece that holds some of a patch's positions from `start` up to `stop`.

    With it come the patch, counted from the piece's first element, and the positions that it holds.
    """
    while start < stop:
        cancel_point()
        number = bisect_right(join.edges, patch.locate(start)) - 1
        end = min(patch.count_before(join.edges[number + 1]), stop)
        within = patch._replace(first=patch.first - join.edges[number])
        yield join.pieces[number], within, start, end
        start = end
