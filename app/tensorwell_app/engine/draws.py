"""One spec's draws from torch's generator: in blocks where that equals one draw, else whole."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from tensorwell_app.engine.encoding import TORCH, store
from tensorwell_app.engine.recipes import recipe
from tensorwell_app.engine.sources import Source, gather, grain, in_grains
from tensorwell_schemas.ops import Draw, Randperm
from tensorwell_schemas.plan import Patch

# torch's CPU normal_ works in groups of 16 and redraws the last 16 of a ragged tensor. Blocks
# therefore equal one draw if each is a multiple of 16 and the last has at least 16.
_GROUP = 16
_STRETCH = 2**18
# On CUDA, randperm sorts random keys: the keys and the values twice over, and the sort's scratch.
_CUDA_RANDPERM_FACTOR = 6


def is_one_draw(spec: Draw, device: torch.device) -> bool:
    """Whether torch gives other numbers when this is drawn in blocks."""
    return device.type != "cpu" or isinstance(spec, Randperm)


def whole_bytes(spec: Draw, device: torch.device) -> int:
    """The memory that drawing all of it at once takes."""
    dtype, lanes, _ = recipe(spec)
    sorts = isinstance(spec, Randperm) and device.type != "cpu"
    return spec.numel * lanes * dtype.itemsize * (_CUDA_RANDPERM_FACTOR if sorts else 1)


class Draws:
    """Moves forward only. `pause` is called between steps, and may raise to stop the work."""

    def __init__(self, spec: Draw, generator: Generator, pause: Callable[[], None]) -> None:
        self._spec, self._generator, self._pause = spec, generator, pause
        self._dtype, self._lanes, self._draw_into = recipe(spec)
        self._numel = spec.numel
        self._drawn = 0
        self._spill: Tensor | None = None
        """The group that ends at `_drawn`, if a read ended inside it."""

    def whole(self) -> Source:
        """Draw everything now, for patches in any order."""
        numbers = self._empty(self._numel)
        if is_one_draw(self._spec, self._generator.device):
            self._draw(numbers)
        else:
            for first in range(0, self._numel, _STRETCH):
                self._read(first, numbers[first * self._lanes :][: _STRETCH * self._lanes])

        def fill(patch: Patch, out: Tensor) -> None:
            store(gather(numbers, patch, self._lanes), self._spec, out)

        return in_grains(fill, grain(numbers.device))

    def stream(self, patch: Patch, out: Tensor) -> None:
        """A source for patches that come in ascending order."""
        dtype = self._spec.element
        as_stored = (self._dtype, self._lanes) == (TORCH[dtype.component], dtype.lanes)
        if as_stored and patch.size == self._numel:
            self._draw(out.view(self._dtype))
        elif as_stored and patch.rows == 1:
            self._read(patch.first, out.view(self._dtype))
        else:
            rows = max(_STRETCH // patch.stride, 1)
            in_grains(self._select, min(rows * patch.run, _STRETCH))(patch, out)

    def finish(self) -> None:
        """Leave the generator where drawing the whole tensor would."""
        if not is_one_draw(self._spec, self._generator.device):
            self._discard(self._numel)
        elif self._drawn < self._numel:
            self._draw(self._empty(self._numel))

    def _select(self, patch: Patch, out: Tensor) -> None:
        covering = self._empty((patch.rows - 1) * patch.stride + patch.run)
        self._read(patch.first, covering)
        store(gather(covering, patch._replace(first=0), self._lanes), self._spec, out)

    def _read(self, first: int, numbers: Tensor) -> None:
        lanes = self._lanes
        stop = first + len(numbers) // lanes
        while first < stop:
            self._discard(first)
            if self._spill is not None and first < self._drawn:
                count = min(stop, self._drawn) - first
                numbers[: count * lanes] = self._spill[(first - self._drawn) * lanes :][
                    : count * lanes
                ]
            elif first == self._drawn < self._cut(stop):
                count = self._cut(stop) - first
                self._draw(numbers[: count * lanes])
            else:
                count, left = 0, self._numel - self._drawn
                self._spill = self._empty(_GROUP if left >= 2 * _GROUP else left)
                self._draw(self._spill)
            first += count
            if first < stop:
                numbers = numbers[count * lanes :]

    def _cut(self, position: int) -> int:
        """The last place, up to `position`, where one draw may end and the next begin."""
        if position >= self._numel:
            return self._numel
        return max(min(position, self._numel - _GROUP), 0) // _GROUP * _GROUP

    def _discard(self, position: int) -> None:
        while self._drawn < self._cut(position):
            end = self._cut(min(position, self._drawn + _STRETCH))
            self._draw(self._empty(end - self._drawn))

    def _empty(self, count: int) -> Tensor:
        return torch.empty(count * self._lanes, dtype=self._dtype, device=self._generator.device)

    def _draw(self, numbers: Tensor) -> None:
        self._pause()
        self._draw_into(numbers, self._generator)
        self._drawn += len(numbers) // self._lanes
