"""What it costs to reach a reader's elements, worked out before its first byte."""

from collections.abc import Iterator, Sequence

from tensorwell_app.engine.blocks import Span
from tensorwell_app.engine.generators.interface import Cost
from tensorwell_app.engine.generators.torch_cpu.bands import MOST_PASSES, band_holding
from tensorwell_app.engine.generators.torch_cpu.layout import Place
from tensorwell_app.engine.generators.torch_cpu.mt19937 import STATE_WORDS
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.ops import Draw, Randperm
from tensorwell_schemas.patches import Patch

JUMP_BYTES = 2**20
"""The cost of a jump, as the bytes that torch draws in that time. No gap costs more."""
STREAMS_KEPT = 16
"""How many generators' positions a reader remembers."""
_PERMUTATION_BYTES = 8


class CostMeter:
    """Adds up the cost of a reader's specs, which must be given in the file's order."""

    def __init__(self) -> None:
        self._positions: dict[int | None, int] = {}
        """The word that each recent generator has reached, by its `Place.seed`."""
        self._skipped = self._allowed = self._unread = self._redrawn = self._held = 0

    @property
    def total(self) -> Cost:
        dropped = max(self._skipped - self._allowed, 0) + self._unread
        return Cost(self._skipped + self._unread + self._redrawn, dropped, self._held)

    def add(
        self,
        spec: Draw,
        place: Place,
        spans: Sequence[Span],
        bands: list[Patch],
        is_shard: bool,
    ) -> None:
        (layout, start, seed), width = place, spec.resolved_dtype.byte_length
        read = sum(span.size for span in interruptible(spans))
        if type(spec) is Randperm:
            patches = iter([Patch.whole(spec.n)])
            self._unread += (spec.n - read) * _PERMUTATION_BYTES
            self._held = max(self._held, spec.n * _PERMUTATION_BYTES)
        else:
            patches = _patches(spans, bands)
            self._held = max([self._held, *(band.size * width for band in bands)])
        if not is_shard:
            # Sending a split draw in the file's order can take several passes over its words. A
            # whole download must never be refused for those passes.
            self._allowed += MOST_PASSES * read * width * spec.passes
        self._redrawn += read * width * (spec.passes - 1)

        words_each = layout.words_each * layout.numbers // spec.numel

        def skip(elements: int, times: int = 1) -> None:
            self._skipped += times * min(elements * width, JUMP_BYTES)

        position = self._positions.get(seed, 0)
        behind = start.word < position - STATE_WORDS
        skip((start.word if behind else max(start.word - position, 0)) // words_each)
        if layout.in_pairs and start.spare_pair is not None:
            skip((start.word - start.spare_pair) // words_each)
        skip(spec.numel - read, times=spec.passes - 1)
        element = 0
        for patch in patches:
            skip(patch.first - element if patch.first >= element else patch.first, spec.passes)
            skip(patch.stride - patch.run, times=(patch.rows - 1) * spec.passes)
            element = patch.last + 1
        if seed not in self._positions and len(self._positions) >= STREAMS_KEPT:
            self._positions = {None: self._positions.get(None, 0)}
        self._positions[seed] = start.after(layout, spec.passes - 1).word + element * words_each


def _patches(spans: Sequence[Span], bands: list[Patch]) -> Iterator[Patch]:
    """The patches that are drawn for these spans. A span in a band draws the whole band."""
    latest = None
    for span in interruptible(spans):
        band = band_holding(bands, span.part.patch)
        if band is None:
            yield from span.patches()
        elif band != latest:
            yield (latest := band)
