"""Where a block is made, and how it reaches host memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Protocol

import torch
from torch import Tensor

from tensorwell_app.engine.buffers import HOST_BLOCK_BYTES, host_pool
from tensorwell_app.engine.pinned import pinned_pool
from tensorwell_app.engine.sources import CPU
from tensorwell_schemas.errors import Busy

Fill = Callable[[Tensor], None]


class DeviceCopier(Protocol):
    device: torch.device
    block_bytes: int

    def claim(self, size: int) -> None:
        """Raise Busy unless the device can give this much now."""

    def to_host(self, size: int, fill: Fill) -> memoryview:
        """Have `fill` write `size` bytes on the device, and give them in host memory."""


class CpuCopier:
    device = CPU
    block_bytes = HOST_BLOCK_BYTES

    def claim(self, size: int) -> None:
        """Do nothing: the host gives pages only as they are touched, so a trial proves nothing."""

    def to_host(self, size: int, fill: Fill) -> memoryview:
        buffer = host_pool.lend(size)
        fill(torch.from_numpy(buffer))
        return buffer.data


class CudaCopier:
    """Copies through pinned buffers, which the GPU writes to directly."""

    _LARGE_CLAIM = 2**29
    """A claim of more than this is for a tensor that is made whole."""

    def __init__(self, device: torch.device) -> None:
        self.device, self._pinned = device, pinned_pool()
        self.block_bytes = self._pinned.block_bytes

    def claim(self, size: int) -> None:
        if size > self._LARGE_CLAIM:
            torch.cuda.empty_cache()  # Or torch would keep every smaller tensor's memory too.
        # The tensor is freed at once, but its memory stays in torch's cache for the allocations
        # that follow.
        with busy_if_out_of_memory(self.device):
            torch.empty(size, dtype=torch.uint8, device=self.device)

    def to_host(self, size: int, fill: Fill) -> memoryview:
        made = torch.empty(size, dtype=torch.uint8, device=self.device)
        fill(made)
        # With no pinned buffer free, use a slower ordinary one. Waiting could mean waiting for a
        # stalled reader.
        pinned = self._pinned.lend(size)
        buffer = host_pool.lend(size) if pinned is None else pinned
        torch.from_numpy(buffer).copy_(made)
        return buffer.data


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
