"""How much host memory this process may use."""

from collections.abc import Iterator
from pathlib import Path

import psutil


def host_memory(root: Path = Path("/")) -> int:
    """The machine's memory, or the container's limit if that is less."""
    limits = (path.read_text().strip() for path in _limit_files(root) if path.exists())
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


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
