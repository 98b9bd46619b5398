"""Bytes `start` up to `stop` of a plan's file. A download, a resume and `make` are all this."""

import threading
from collections.abc import Iterator
from functools import partial

from torch import Tensor

from tensorwell_app.engine.blocks import Span, spans_of
from tensorwell_app.engine.buffers import (
    BLOCK_SLACK,
    HOST_BLOCK_BYTES,
    LARGEST_BLOCK_BYTES,
    LONE_BLOCK_BYTES,
)
from tensorwell_app.engine.copiers import busy_if_out_of_memory, copier_for
from tensorwell_app.engine.factories import Constant
from tensorwell_app.engine.generators import GENERATORS, Job
from tensorwell_app.engine.jit import without_compiling
from tensorwell_app.engine.scratch import scratch_bytes
from tensorwell_app.engine.sources import Source
from tensorwell_app.engine.specs import SpecSources
from tensorwell_app.scheduling.cancelling import CancelToken
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.plan import ResolvedPlan

# A smaller read is quicker on the CPU, which gives the same bytes unless the request uses torch's
# generator.
_LEAST_FOR_A_GPU = 2**16


class _LatestSource(threading.local):
    """The source that a thread used last, since the next block most likely needs it too."""

    source: tuple[int, Source] | None = None


class Reader:
    """A byte range of a plan's file, as blocks that can be made on any thread.

    Creating a reader makes no tensor, and works out its cost. A block stays valid for as long as it
    is referenced.
    """

    def __init__(
        self,
        plan: ResolvedPlan,
        start: int,
        stop: int,
        block_bytes: int = 0,
        token: CancelToken | None = None,
    ) -> None:
        self.size = stop - start
        is_small = self.size < _LEAST_FOR_A_GPU and not plan.request.uses_torch_generator
        self.device = "cpu" if is_small else plan.request.device
        self.on_cpu = self.device == "cpu"
        self.token = token or CancelToken()
        self._plan, self._start, self._stop = plan, start, stop
        self._copier = copier_for(self.device)
        self._block_bytes = block_bytes or self._copier.block_bytes
        spans = spans_of(plan, self._data(range(start, stop)))
        job = Job(plan.request, spans, self._copier.device, self.token)
        self._generator = GENERATORS[plan.request.rng](job)
        self.cost = self._generator.cost
        self.memory = self.cost.held
        """Bytes of the device's memory to reserve."""
        if not self.on_cpu:
            block_bytes = min(self._block_bytes, self.size) + BLOCK_SLACK
            self.memory += scratch_bytes(plan.request, job.device, block_bytes)
        self._specs = SpecSources(plan, self._generator, job.device)
        self._latest = _LatestSource()
        self._constant: tuple[object, memoryview] = None, memoryview(b"")

    @property
    def work(self) -> int:
        """The time that the read takes, measured as a number of bytes made."""
        return self.size + self.cost.extra

    @property
    def is_serial(self) -> bool:
        """Whether one thread must make every block, since each would hold a large tensor."""
        return not self.on_cpu or self.cost.held > HOST_BLOCK_BYTES

    def claim(self) -> None:
        """Raise Busy now, rather than after the first byte, if the device is short of memory."""
        self._copier.claim(self.memory)

    def enlarge_blocks(self) -> None:
        """Trade memory for speed, where no other reader needs it. Call this before `ranges`."""
        if self.on_cpu:
            self._block_bytes = max(self._block_bytes, LONE_BLOCK_BYTES)

    def ranges(self) -> Iterator[range]:
        """The bytes of the file that each block holds. No block has both header and data."""
        data_start = min(max(len(self._plan.header), self._start), self._stop)
        for at in range(self._start, data_start, self._block_bytes):
            yield range(at, min(at + self._block_bytes, data_start))
        start = data_start
        while start < self._stop:
            stop = min(self._end_of_block(start), self._stop)
            yield range(start, stop)
            start = stop

    def block(self, wanted: range) -> memoryview:
        """The bytes of one of `ranges`."""
        if self.on_cpu:
            return self._block(wanted)
        # The guard covers all of the work, because building a source can make a whole tensor.
        with busy_if_out_of_memory(self._copier.device):
            return self._block(wanted)

    def _block(self, wanted: range) -> memoryview:
        self.token.cancel_point()
        if wanted.start < len(self._plan.header):
            return memoryview(self._plan.header)[wanted.start : wanted.stop]
        data = self._data(wanted)
        spans = list(interruptible(spans_of(self._plan, data)))
        first, spec = spans[0].data.start, spans[0].part.spec
        origin = first - first % 8  # So that every element is as aligned as it is in the file.
        size = spans[-1].data.stop - origin
        is_constant = spec == spans[-1].part.spec and isinstance(self._source(spec), Constant)
        content, (previous, block) = (spec, first - origin, size), self._constant
        if not (is_constant and content == previous):
            block = self._copier.to_host(size, partial(self._fill, spans, origin))
            if is_constant:
                self._constant = content, block
        return block[data.start - origin : data.stop - origin]

    def read(self) -> bytes:
        """All the bytes, made on this thread."""
        return b"".join(map(self.block, self.ranges()))

    def read_at_once(self) -> bytes | None:
        """`read`, or None if that would have to wait for a GPU or for the compiler."""
        return without_compiling(self.read) if self.on_cpu else None

    def _end_of_block(self, start: int) -> int:
        """Where the block at `start` ends: later than usual if that saves a generator work."""
        if (usual := start + self._block_bytes) >= self._stop:
            return usual
        request = self._plan.request
        part, position, _ = next(spans_of(self._plan, self._data(range(usual - 1, usual))))
        draw = request.links.original_of(part.spec)
        if part.patch.rows > 1 or draw not in request.draws:
            return usual
        if (element := self._generator.good_stop(draw, part.patch.locate(position))) is None:
            return usual
        end = len(self._plan.header) + Span(part, 0, part.patch.count_before(element)).data.stop
        return end if end - start <= LARGEST_BLOCK_BYTES else usual

    def _data(self, in_file: range) -> range:
        header = len(self._plan.header)
        return range(max(in_file.start - header, 0), in_file.stop - header)

    def _fill(self, spans: list[Span], origin: int, out: Tensor) -> None:
        total = spans[-1].data.stop - origin
        for span in spans:
            self.token.cancel_point()
            at, width = span.data.start - origin, span.part.entry.dtype.byte_length
            for patch in span.patches():
                size = patch.size * width
                self._source(span.part.spec)(patch, out if size == total else out[at : at + size])
                at += size

    def _source(self, index: int) -> Source:
        latest = self._latest
        if latest.source is None or latest.source[0] != index:
            latest.source = None  # Frees one held tensor before the next is made.
            latest.source = index, self._specs.source(index)
        return latest.source[1]
