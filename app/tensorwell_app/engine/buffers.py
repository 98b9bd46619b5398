"""Block memory that is reused, but never while anything can still read it."""

import mmap
import weakref
from collections import deque

import numpy as np
from numpy.typing import NDArray

Buffer = NDArray[np.uint8]

HOST_BLOCK_BYTES = 2 * 2**20
LONE_BLOCK_BYTES = 4 * 2**20
"""The block size of a reader that runs alone. Larger blocks mean less waiting for the GIL."""
LARGEST_BLOCK_BYTES = 5 * 2**20
"""A block may grow to this size, so that it ends at its generator's `good_stop`."""
BLOCK_SLACK = 48
"""Spare bytes in a buffer.

A block grows to whole elements at both ends, and starts as aligned as it is in the file.
"""
_LARGEST_UNPOOLED_BYTES = 64 * 1024


class BufferPool:
    """Lends views of its buffers. A buffer comes back when the last reference to its view dies.

    A transport that has not yet sent a block holds such a reference, so no caller has to know
    when sending ends.
    """

    def __init__(self, size: int, spare: int) -> None:
        self._size = size
        self._idle: deque[Buffer] = deque(maxlen=spare)

    def add(self, buffer: Buffer) -> None:
        self._idle.append(buffer)

    def lend_idle(self, size: int) -> Buffer | None:
        try:
            return self._view(self._idle.pop(), size)
        except IndexError:
            return None

    def lend(self, size: int) -> Buffer:
        if not _LARGEST_UNPOOLED_BYTES < size <= self._size:
            return np.empty(size, np.uint8)
        if (idle := self.lend_idle(size)) is not None:
            return idle
        # Mapped rather than allocated, so that a surplus buffer goes back to the system.
        pages = mmap.mmap(-1, self._size, access=mmap.ACCESS_COPY)
        return self._view(np.frombuffer(pages, np.uint8), size)

    def _view(self, buffer: Buffer, size: int) -> Buffer:
        view = buffer[:size]
        weakref.finalize(view, self._idle.append, buffer)
        return view


host_pool = BufferPool(LARGEST_BLOCK_BYTES + BLOCK_SLACK, spare=12)
