"""Reaching any draw of torch's generator, which only runs forward.

The file's order is not always the request's, and a read may start anywhere. The way through the
draws is worked out first, by arithmetic, so that its cost is known before the first byte.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from tensorwell_app.engine.draws import Draws, is_one_draw, whole_bytes
from tensorwell_app.engine.sources import Source
from tensorwell_schemas.ops import Draw
from tensorwell_schemas.request import Request

_STATE_BYTES = 5 * 1024
# A state is saved only this far from the last, which keeps them under 2% of the draws.
_MARK_SPACING = 256 * 1024


class Visit(NamedTuple):
    """What a read needs of one random spec, in elements."""

    place: int
    """In the request."""
    spec: Draw
    wanted: int
    end: int
    """One past the last that is needed."""
    ascending: bool


class Replay:
    """Gives a source for each visit, in the order of the visits."""

    def __init__(
        self,
        request: Request,
        visits: Sequence[Visit],
        device: torch.device,
        pause: Callable[[], None],
    ) -> None:
        self._seed, self._device, self._pause = request.seed or 0, device, pause
        self._visits = {visit.place: visit for visit in visits}
        shared = {place: spec for place, spec in request.draws.items() if spec.seed is None}
        # A spec's turn is its place among those that share the generator. A lone one needs none.
        self._turns = {place: turn for turn, place in enumerate(shared)} if len(shared) > 1 else {}
        self._specs = list(shared.values())
        self._marks = [0]
        """The turns at whose start the generator's state is saved."""
        self._origins: dict[int, int] = {}
        """The mark to restore on the way to a turn."""
        self._detours: set[int] = set()
        self._states: dict[int, Tensor] = {}
        self._turn = -1
        self._current: Draws | None = None
        self.discarded = 0
        """Bytes drawn and thrown away."""
        self.memory = 0
        """Bytes held at once, beyond the blocks."""
        for visit in visits:
            if self._is_whole(visit):
                self.memory = max(self.memory, whole_bytes(visit.spec, device))
            else:
                self.discarded += (visit.end - visit.wanted) * visit.spec.element.byte_length
        if self._turns:
            self._generator = self._seeded(self._seed)
            self._chart([visit for visit in visits if visit.place in self._turns])

    def source(self, index: int) -> Source:
        visit = self._visits[index]
        if index in self._turns:
            draws = self._walk_to(self._turns[index])
        else:
            seed = self._seed if visit.spec.seed is None else visit.spec.seed
            draws = Draws(visit.spec, self._seeded(seed), self._pause)
        return draws.whole() if self._is_whole(visit) else draws.stream

    def _is_whole(self, visit: Visit) -> bool:
        return not visit.ascending or is_one_draw(visit.spec, self._device)

    def _chart(self, visits: Sequence[Visit]) -> None:
        """Choose the marks, and add the cost of going from each visit to the next."""
        starts = [0, *accumulate(spec.numel * spec.element.byte_length for spec in self._specs)]
        order = [self._turns[visit.place] for visit in visits]
        first_back = next((k for k in range(1, len(order)) if order[k] < order[k - 1]), len(order))
        for turn in sorted(order[first_back:]):
            if starts[turn] - starts[self._marks[-1]] >= _MARK_SPACING:
                self._marks.append(turn)

        current = furthest = position = 0
        for turn, visit in zip(order, visits, strict=True):
            if turn < current == furthest and self._mark_before(current + 1) == current + 1:
                # The next mark is at hand: save it now rather than replay this spec for it.
                self._detours.add(turn)
                self.discarded += starts[current + 1] - position
                furthest += 1
            mark = self._mark_before(min(turn, furthest))
            if turn < current or mark > current:
                self._origins[turn], position = mark, starts[mark]
            self.discarded += starts[turn] - position
            end = visit.spec.numel if self._is_whole(visit) else visit.end
            position = starts[turn] + end * visit.spec.element.byte_length
            current, furthest = turn, max(turn, furthest)

        for passed in self._specs[:furthest]:
            if is_one_draw(passed, self._device):
                self.memory = max(self.memory, whole_bytes(passed, self._device))
        self.memory += (len(self._marks) - 1) * _STATE_BYTES

    def _mark_before(self, turn: int) -> int:
        return self._marks[bisect_right(self._marks, turn) - 1]

    def _walk_to(self, turn: int) -> Draws:
        if turn in self._detours:
            self._advance()
        if (origin := self._origins.get(turn)) is not None:
            self._generator = self._seeded(self._seed)
            if origin:
                self._generator.set_state(self._states[origin])
            self._turn, self._current = origin - 1, None
        while self._current is None or self._turn < turn:
            self._advance()
        return self._current

    def _advance(self) -> None:
        if self._current:
            self._current.finish()
        self._turn += 1
        if self._turn and self._mark_before(self._turn) == self._turn:
            self._states[self._turn] = self._generator.get_state()
        self._current = Draws(self._specs[self._turn], self._generator, self._pause)

    def _seeded(self, seed: int) -> Generator:
        return Generator(self._device).manual_seed(seed)
