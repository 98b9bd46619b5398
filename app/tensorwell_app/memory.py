"""How much host memory this process may use, and giving back what it has freed."""

import ctypes
import platform
from collections.abc import Iterator
from pathlib import Path

import psutil


def host_memory(root: Path = Path("/")) -> int:
    """The machine's memory, or the container's limit if that is less."""
    limits = (path.read_text().strip() for path in _limit_files(root) if path.exists())
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def tune_allocator() -> None:
    """Left alone, glibc keeps each thread's freed tensors, and a busy server's memory creeps up."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(arena_max, 2)
        mallopt(mmap_threshold, 4 * 2**20)
        mallopt(trim_threshold, 8 * 2**20)


def _limit_files(root: Path) -> Iterator[Path]:
    """The limit of this process's control group and of each above it, in both cgroup versions."""
    groups, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:
                yield mount / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield mount / "memory" / folder / "memory.limit_in_bytes"
