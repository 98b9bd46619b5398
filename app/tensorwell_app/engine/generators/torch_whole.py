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
# A draw in rounds holds its numbers, the next round's and the masks that choose between them.
_ROUNDS_FACTOR = 4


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
    return whole * (_CUDA_RANDPERM_FACTOR if sorts else _ROUNDS_FACTOR if spec.passes > 1 else 1)


def _drawn_as(spec: Draw, device: torch.device) -> DType:
    return torch_call(spec).dtype if device.type == "cpu" else gpu_drawn_as(spec)


class TorchWhole(Generator):
    def __init__(self, job: Job) -> None:
        self._draws, self._device, self._token = job.request.draws, job.device, job.token
        visits = list(job.visits())
        self._wanted = {visit.draw for visit in visits}
        shared = [index for index, spec in self._draws.items() if spec.shares_generator]
        last = max(self._wanted.intersection(shared), default=-1)
        self._shared_order = list(takewhile(lambda index: index <= last, shared))
        """The specs that the shared generator must draw, in its order."""
        self._shared = torch.Generator(job.device).manual_seed(job.request.seed or 0)
        self._states: dict[int, Tensor] = {}
        """The shared generator's state at the start of each wanted spec that it has reached."""
        self._follows = job.request.links.follows
        self._followed = self._leading_to(self._wanted)
        self._ends: dict[int, Tensor] = {}
        """The generator's state at the end of each followed draw that has been made."""
        self._next_in_order, self._lock = 0, threading.Lock()
        self.cost = self._cost(visits)

    def source(self, spec: int, draw: int) -> Source:
        wanted = self._draws[draw]
        if wanted.shares_generator:
            with self._lock:
                numbers = self._draw_shared(draw)
        else:
            numbers = self._draw_own(draw)
        return from_whole(numbers, wanted, self._device)

    def _leading_to(self, wanted: set[int]) -> set[int]:
        """The draws that these come after, however far back."""
        found: set[int] = set()
        for index in interruptible(reversed(self._follows)):
            if index in wanted or index in found:
                found.add(self._follows[index])
        return found

    def _draw_own(self, index: int) -> Tensor:
        """Make a draw that has a seed or an `after`, and first those that must lead up to it."""
        path = [index]
        while path[-1] in self._follows and self._follows[path[-1]] not in self._ends:
            path.append(self._follows[path[-1]])
        generator = torch.Generator(self._device)
        if (seed := self._draws[path[-1]].seed) is None:
            generator.set_state(self._ends[self._follows[path[-1]]])
        else:
            generator.manual_seed(seed)
        for earlier in reversed(path[1:]):
            self._draw(self._draws[earlier], generator)
            self._ends[earlier] = generator.get_state()
        numbers = self._draw(self._draws[index], generator)
        if index in self._followed:
            self._ends[index] = generator.get_state()
        return numbers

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
        needed = *self._shared_order, *self._followed
        passed = [(index, 0) for index in needed if index not in self._wanted]
        dropped = redrawn = held = 0
        for index, elements in interruptible((*read, *passed)):
            spec = self._draws[index]
            width = spec.resolved_dtype.byte_length
            dropped += (spec.numel - elements) * width * spec.passes
            redrawn += elements * width * (spec.passes - 1)
            held = max(held, whole_bytes(spec, self._device))
        states = (len(self._wanted) + len(self._followed)) * len(self._shared.get_state())
        return Cost(dropped + redrawn, dropped, held + states)
