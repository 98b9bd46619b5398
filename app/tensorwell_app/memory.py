"""Giving back the memory that this process has freed."""

import ctypes
import platform


def tune_allocator() -> None:
    """Make glibc give back freed memory.

    By default it keeps each thread's freed tensors, and a busy server's memory creeps up.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(arena_max, 2)
        mallopt(mmap_threshold, 4 * 2**20)
        mallopt(trim_threshold, 8 * 2**20)
