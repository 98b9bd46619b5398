"""Pinned host memory, which a GPU writes to directly. It is never freed, so it has a bound."""

import threading
from functools import cache

import torch

from tensorwell_app.cgroups import host_memory
from tensorwell_app.engine.buffers import BLOCK_SLACK, HOST_BLOCK_BYTES, Buffer, BufferPool

_BLOCKS_IN_FLIGHT = 64 * 7
"""The default number of streams, and the blocks that each can hold."""
_BLOCK_SIZES = 8 * 2**20, 4 * 2**20
# Buffers are cut from slabs, because torch rounds each pinned allocation up to a power of two.
_BLOCKS_PER_SLAB = 16
_MOST_SLABS = 30


class PinnedPool:
    def __init__(self, memory: int) -> None:
        """Blocks in flight take up to a quarter of `memory`, and up to an eighth is pinned."""
        fitting = (size for size in _BLOCK_SIZES if size * _BLOCKS_IN_FLIGHT <= memory // 4)
        self.block_bytes = next(fitting, HOST_BLOCK_BYTES)
        self._buffer_bytes = self.block_bytes + BLOCK_SLACK
        self._slab_bytes = _BLOCKS_PER_SLAB * self.block_bytes
        self._slabs_left = min(memory // 8 // self._slab_bytes, _MOST_SLABS)
        self._buffers = BufferPool(self._buffer_bytes, _MOST_SLABS * _BLOCKS_PER_SLAB)
        self._growing = threading.Lock()

    def lend(self, size: int) -> Buffer | None:
        """A pinned buffer, or None. The pool grows on demand, but not for a small block."""
        if size > self._buffer_bytes:
            return None
        if (idle := self._buffers.lend_idle(size)) is not None or size <= self.block_bytes // 4:
            return idle
        with self._growing:
            if (idle := self._buffers.lend_idle(size)) is None and self._slabs_left:
                self._grow()
                idle = self._buffers.lend_idle(size)
        return idle

    def _grow(self) -> None:
        try:
            slab = torch.empty(self._slab_bytes, dtype=torch.uint8, pin_memory=True)
        except RuntimeError:  # The host will pin no more, and ordinary buffers still work.
            return
        self._slabs_left -= 1
        for at in range(0, len(slab) - self._buffer_bytes + 1, self._buffer_bytes):
            self._buffers.add(slab[at : at + self._buffer_bytes].numpy())


@cache
def pinned_pool() -> PinnedPool:
    """One pool for all the GPUs."""
    return PinnedPool(host_memory())
