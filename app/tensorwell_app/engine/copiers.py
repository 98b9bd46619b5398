"""Where a block is made, and how it reaches host memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol

import torch
from torch import Tensor

from tensorwell_app.engine.buffers import (
    BLOCK_SLACK,
    HOST_BLOCK_BYTES,
    Buffer,
    BufferPool,
    host_pool,
)
from tensorwell_app.engine.sources import CPU
from tensorwell_schemas.errors import Busy

Fill = Callable[[Tensor], None]


class DeviceCopier(Protocol):
    device: torch.device
    block_bytes: int
    working_bytes: int
    """Device memory that a stream needs besides the tensors that it holds."""

    def claim(self, size: int) -> None:
        """Raise Busy unless the device can give this much now."""

    def to_host(self, size: int, fill: Fill) -> memoryview:
        """Have `fill` write `size` bytes on the device, and give them in host memory."""


class CpuCopier:
    device = CPU
    block_bytes = HOST_BLOCK_BYTES
    working_bytes = 0

    def claim(self, size: int) -> None:
        """Do nothing: the host gives pages only as they are touched, so a trial proves nothing."""

    def to_host(self, size: int, fill: Fill) -> memoryview:
        buffer = host_pool.lend(size)
        fill(torch.from_numpy(buffer))
        return buffer.data


class CudaCopier:
    """Copies through pinned buffers, which the GPU writes to directly."""

    block_bytes = 8 * 2**20
    working_bytes = 384 * 2**20
    # Buffers are cut from slabs, because torch rounds each pinned allocation up to a power of two.
    _SLAB_BYTES = 128 * 2**20
    _MOST_BUFFERS = 450
    """Enough for 64 streams of seven buffers. Pinned memory is never freed, so it needs a bound."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._pinned = BufferPool(self.block_bytes + BLOCK_SLACK, self._MOST_BUFFERS)
        self._buffers, self._growing = 0, threading.Lock()

    def claim(self, size: int) -> None:
        # The tensor is freed at once, but its memory stays in torch's cache for the allocations
        # that follow.
        with busy_if_out_of_memory(self.device):
            torch.empty(size, dtype=torch.uint8, device=self.device)

    def to_host(self, size: int, fill: Fill) -> memoryview:
        made = torch.empty(size, dtype=torch.uint8, device=self.device)
        fill(made)
        # With no pinned buffer free, use a slower ordinary one. Waiting could mean waiting for a
        # stalled reader.
        pinned = self._lend_pinned(size)
        buffer = host_pool.lend(size) if pinned is None else pinned
        torch.from_numpy(buffer).copy_(made)
        return buffer.data

    def _lend_pinned(self, size: int) -> Buffer | None:
        """A pinned buffer, or None. The pool grows on demand, but not for a small block."""
        if (idle := self._pinned.lend_idle(size)) is not None or size <= HOST_BLOCK_BYTES:
            return idle
        with self._growing:
            idle = self._pinned.lend_idle(size)
            if idle is None and self._buffers < self._MOST_BUFFERS:
                self._grow()
                idle = self._pinned.lend_idle(size)
        return idle

    def _grow(self) -> None:
        try:
            slab = _pinned_bytes(self._SLAB_BYTES)
        except RuntimeError:  # The host will pin no more, and ordinary buffers still work.
            return
        size = self.block_bytes + BLOCK_SLACK
        for at in range(0, len(slab) - size + 1, size):
            self._pinned.add(slab[at : at + size].numpy())
            self._buffers += 1


def _pinned_bytes(size: int) -> Tensor:
    return torch.empty(size, dtype=torch.uint8, pin_memory=True)


@contextmanager
def busy_if_out_of_memory(device: torch.device) -> Iterator[None]:
    try:
        yield
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
        # OutOfMemoryError is from torch's allocator. AcceleratorError is any CUDA error, and CUDA
        # can run out of memory by itself, as when it loads a kernel.
        if isinstance(error, torch.AcceleratorError) and "out of memory" not in str(error):
            raise
        raise Busy(f"{device} is out of memory for now; try again shortly") from None


@cache
def copier_for(device: str) -> DeviceCopier:
    return CpuCopier() if device == "cpu" else CudaCopier(torch.device(device))
