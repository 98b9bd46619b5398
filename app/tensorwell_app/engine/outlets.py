"""Where a block is made, and how it reaches host memory. All the CUDA-only code is here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol

import torch
from torch import Tensor

from tensorwell_app.engine.buffers import HOST_BLOCK_BYTES, Pool, host_pool
from tensorwell_schemas.errors import Busy

Fill = Callable[[Tensor], None]
Pending = Callable[[], memoryview]
"""Waits for a block, and gives its bytes."""


class Outlet(Protocol):
    block_bytes: int
    in_flight: int
    """Blocks to start before waiting for the first."""
    working_bytes: int
    """Device memory that a stream needs besides its whole tensors."""

    def claim(self, size: int) -> None:
        """Raise Busy unless the device can give this much now."""

    def start(self, size: int, fill: Fill) -> Pending: ...


class CpuOutlet:
    block_bytes = HOST_BLOCK_BYTES
    in_flight = 1
    working_bytes = 0

    def claim(self, size: int) -> None:
        """The host lends pages as they are touched, so only the budget can say no."""

    def start(self, size: int, fill: Fill) -> Pending:
        buffer = host_pool.lend(size)
        fill(torch.from_numpy(buffer))
        return lambda: buffer.data


class CudaOutlet:
    """Computes on the device's default stream and copies on another, through pinned buffers."""

    block_bytes = 8 * 2**20
    in_flight = 2
    working_bytes = 384 * 2**20
    _PINNED = 16

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._copies = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]
        size = self.block_bytes + 8
        # One allocation, because torch rounds each pinned one up to a power of two.
        slab = torch.empty(self._PINNED * self.block_bytes, dtype=torch.uint8, pin_memory=True)
        buffers = [slab[at : at + size].numpy() for at in range(0, len(slab) - size, size)]
        self._pinned = Pool(size, len(buffers), buffers)

    def claim(self, size: int) -> None:
        # Freed at once, the memory stays in torch's cache for the allocations that follow.
        with self._or_busy():
            torch.empty(size, dtype=torch.uint8, device=self._device)

    def start(self, size: int, fill: Fill) -> Pending:
        with self._or_busy():
            made = torch.empty(size, dtype=torch.uint8, device=self._device)
            fill(made)
        pinned = self._pinned.lend_idle(size)
        # With every pinned buffer out on loan, an ordinary one is slower but never waits on a peer.
        buffer = host_pool.lend(size) if pinned is None else pinned
        self._copies.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(self._copies):
            torch.from_numpy(buffer).copy_(made, non_blocking=pinned is not None)
        made.record_stream(self._copies)
        copied = self._copies.record_event()

        def wait() -> memoryview:
            # A buffer dropped unread is safe too: its next copy queues behind this one.
            copied.synchronize()
            return buffer.data

        return wait

    @contextmanager
    def _or_busy(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise Busy(f"{self._device} is out of memory for now; try again shortly") from None


@cache
def outlet_for(device: torch.device) -> Outlet:
    return CpuOutlet() if device.type == "cpu" else CudaOutlet(device)
