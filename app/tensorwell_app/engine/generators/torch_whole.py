"""torch's generator where it cannot be entered in the middle: each draw is one torch call.

That is so on any device whose torch uses its words in a way that we do not know.
"""

import threading
from itertools import takewhile

import torch
from torch import Tensor

from tensorwell_app.engine.encoding import TORCH, WORDS, numbers_per_element, store
from tensorwell_app.engine.generators.interface import Cost, Generator, Job, Visit
from tensorwell_app.engine.generators.torch_calls import gpu_drawn_as, torch_call
from tensorwell_app.engine.sources import Source, elements_per_step, gather, in_steps
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.ops import Draw, Randperm
from tensorwell_schemas.patches import Patch

# On CUDA, randperm sorts random keys: the keys and the values twice over, and the sort's scratch.
_CUDA_RANDPERM_FACTOR = 6


def drawn(spec: Draw, dtype: DType, count: int, generator: torch.Generator) -> Tensor:
    """`count` numbers of the spec's distribution, from one torch call."""
    numbers = torch.empty(count, dtype=TORCH[dtype], device=generator.device)
    torch_call(spec).draw(numbers, generator)
    # The wider unsigned dtypes have few kernels, so their bits are moved as signed integers.
    return numbers.view(WORDS[dtype.byte_length]) if dtype.is_integral else numbers


def from_whole(numbers: Tensor, spec: Draw, device: torch.device) -> Source:
    """A source of the spec's elements, from all of its numbers."""
    each = len(numbers) // spec.numel

    def fill(patch: Patch, out: Tensor) -> None:
        store(gather(numbers, patch, each), spec, out)

    return in_steps(fill, elements_per_step(device))


def whole_bytes(spec: Draw, device: torch.device) -> int:
    """The memory that it takes to make the spec whole."""
    dtype = _drawn_as(spec, device)
    sorts = isinstance(spec, Randperm) and device.type != "cpu"
    whole = spec.numel * numbers_per_element(spec, dtype) * dtype.byte_length
    return whole * (_CUDA_RANDPERM_FACTOR if sorts else 1)


def _drawn_as(spec: Draw, device: torch.device) -> DType:
    return torch_call(spec).dtype if device.type == "cpu" else gpu_drawn_as(spec)


class TorchWhole(Generator):
    def __init__(self, job: Job) -> None:
        self._draws, self._device, self._token = job.request.draws, job.device, job.token
        visits = list(job.visits())
        self._wanted = {visit.draw for visit in visits}
        shared = [index for index, spec in self._draws.items() if spec.seed is None]
        last = max(self._wanted.intersection(shared), default=-1)
        self._shared_order = list(takewhile(lambda index: index <= last, shared))
        """The specs that the shared generator must draw, in its order."""
        self._shared = torch.Generator(job.device).manual_seed(job.request.seed or 0)
        self._states: dict[int, Tensor] = {}
        """The shared generator's state at the start of each wanted spec that it has reached."""
        self._next_in_order, self._lock = 0, threading.Lock()
        self.cost = self._cost(visits)

    def source(self, spec: int, draw: int) -> Source:
        wanted = self._draws[draw]
        if wanted.seed is None:
            with self._lock:
                numbers = self._draw_shared(draw)
        else:
            numbers = self._draw(wanted, torch.Generator(self._device).manual_seed(wanted.seed))
        return from_whole(numbers, wanted, self._device)

    def _draw_shared(self, index: int) -> Tensor:
        if index in self._states:  # The file's order is not always the generator's.
            generator = torch.Generator(self._device)
            generator.set_state(self._states[index])
            return self._draw(self._draws[index], generator)
        while self._shared_order[self._next_in_order] != index:
            self._draw_next()
        return self._draw_next()

    def _draw_next(self) -> Tensor:
        index = self._shared_order[self._next_in_order]
        if index in self._wanted:
            self._states[index] = self._shared.get_state()
        numbers = self._draw(self._draws[index], self._shared)
        self._next_in_order += 1
        return numbers

    def _draw(self, spec: Draw, generator: torch.Generator) -> Tensor:
        self._token.cancel_point()
        dtype = _drawn_as(spec, self._device)
        return drawn(spec, dtype, spec.numel * numbers_per_element(spec, dtype), generator)

    def _cost(self, visits: list[Visit]) -> Cost:
        read = [(visit.draw, sum(span.size for span in visit.spans)) for visit in visits]
        passed = [(index, 0) for index in self._shared_order if index not in self._wanted]
        dropped = held = 0
        for index, elements in interruptible((*read, *passed)):
            spec = self._draws[index]
            dropped += (spec.numel - elements) * spec.resolved_dtype.byte_length
            held = max(held, whole_bytes(spec, self._device))
        return Cost(dropped, dropped, held + len(self._wanted) * len(self._shared.get_state()))
