"""`read(start, stop)`: a download, a range, a resumed download and `make` are all this."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby

import torch
from torch import Tensor

from tensorwell_app.engine.blocks import Block, blocks_of, spans_of
from tensorwell_app.engine.factories import Constant, factory
from tensorwell_app.engine.outlets import Pending, outlet_for
from tensorwell_app.engine.portable import portable
from tensorwell_app.engine.replay import Replay, Visit
from tensorwell_app.engine.sources import Source
from tensorwell_schemas.plan import Plan


class Cancelled(Exception):
    """Raised in the thread that iterates a Reading, once it is cancelled."""


class _Brake:
    """Apart from the Reading, since a cycle would keep whole tensors alive until a collection."""

    cancelled = False
    callback: Callable[[], None] | None = None

    def __call__(self) -> None:
        if self.cancelled:
            raise Cancelled
        if self.callback:
            self.callback()


class Reading:
    """A byte range of a plan's file. Creating one is arithmetic; iterating it, once, is the work.

    Each block stays valid for as long as it is referenced.
    """

    def __init__(self, plan: Plan, start: int, stop: int, block_bytes: int = 0) -> None:
        self.size = stop - start
        self.device = plan.request.device
        self.on_cpu = self.device == "cpu"
        self._request = plan.request
        self._device = torch.device(self.device)
        self._outlet = outlet_for(self._device)
        self._block_bytes = block_bytes or self._outlet.block_bytes
        self._header = memoryview(plan.header)[start:stop]
        self._range = max(start - len(plan.header), 0), stop - len(plan.header)
        self._spans = list(spans_of(plan, *self._range))
        self._pause = _Brake()
        self._replay = None
        if plan.request.uses_torch_generator:
            self._replay = Replay(plan.request, list(self._visits()), self._device, self._pause)
        self._open: tuple[int, Source] | None = None

    @property
    def discarded(self) -> int:
        """Bytes of draws that are made only to move torch's generator on."""
        return self._replay.discarded if self._replay else 0

    @property
    def memory(self) -> int:
        """Bytes of the device's memory to reserve."""
        working = min(self._outlet.working_bytes, 256 * self.size)
        return (self._replay.memory if self._replay else 0) + working

    def claim(self) -> None:
        """Raise Busy now, rather than after the first byte, if the device is short of memory."""
        self._outlet.claim(self.memory)

    def between_steps(self, callback: Callable[[], None]) -> None:
        """Have the iterating thread call this every few milliseconds of work, in a replay too."""
        self._pause.callback = callback

    def cancel(self) -> None:
        """Stop the work within a block. Any thread may call this."""
        self._pause.cancelled = True

    def __iter__(self) -> Iterator[memoryview]:
        for offset in range(0, len(self._header), self._block_bytes):
            yield self._header[offset : offset + self._block_bytes]
        started: deque[tuple[Pending, slice]] = deque()
        try:
            for block in self._started_blocks():
                started.append(block)
                if len(started) == self._outlet.in_flight:
                    wait, wanted = started.popleft()
                    yield wait()[wanted]
            for wait, wanted in started:
                yield wait()[wanted]
        finally:
            self._open = None

    def _started_blocks(self) -> Iterator[tuple[Pending, slice]]:
        last: tuple[tuple[int, int, int], Pending] | None = None
        for block in blocks_of(self._spans, *self._range, self._block_bytes):
            self._pause()
            first = block.pieces[0]
            key = first.spec, first.start, block.size
            constant = first.spec == block.pieces[-1].spec and isinstance(
                self._source(first.spec), Constant
            )
            if constant and last and last[0] == key:
                pending = last[1]
            else:
                pending = self._outlet.start(block.size, partial(self._fill, block))
            last = (key, pending) if constant else None
            yield pending, block.wanted

    def _fill(self, block: Block, out: Tensor) -> None:
        for spec, patch, start, stop in block.pieces:
            self._pause()
            self._source(spec)(patch, out if stop - start == block.size else out[start:stop])

    def _source(self, index: int) -> Source:
        if self._open is None or self._open[0] != index:
            self._open = None  # Frees one whole tensor before the next is made.
            if (draw := self._request.draws.get(index)) is None:
                self._open = index, factory(self._request.tensors[index], self._device)
            elif self._replay:
                self._open = index, self._replay.source(index)
            else:
                self._open = index, portable(draw, self._request.seed or 0, self._device)
        return self._open[1]

    def _visits(self) -> Iterator[Visit]:
        for index, group in groupby(self._spans, key=lambda span: span.part.spec):
            if spec := self._request.draws.get(index):
                spans = list(group)
                patch = spans[-1].part.patch
                yield Visit(
                    index,
                    spec,
                    wanted=sum(span.stop - span.start for span in spans),
                    end=patch.locate(spans[-1].stop - 1) + 1,
                    ascending=len(spans) == 1 or patch.rows == 1,
                )
