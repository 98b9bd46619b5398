"""How much of the machine this process may use: all of it, or its container's share."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil


def host_memory(root: Path = Path("/")) -> int:
    limits = _limits(root, "memory", "memory.max", "memory.limit_in_bytes")
    return min([psutil.virtual_memory().total, *(limit for (limit,) in limits)])


def host_cores(root: Path = Path("/")) -> int:
    """The cores that this process may use. A CPU quota counts as the cores needed to use it up."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = _limits(root, "cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([allowed or 1, *(math.ceil(quota / period) for quota, period in quotas)])


def _limits(root: Path, controller: str, v2_file: str, *v1_files: str) -> Iterator[list[int]]:
    """The numbers in these files, for this process's control group and for each above it."""
    groups, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        top, names = (mount / controller, v1_files) if controllers else (mount, (v2_file,))
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            files = [top / folder / name for name in names]
            words = [word for file in files if file.exists() for word in file.read_text().split()]
            if words and all(map(str.isdigit, words)):  # "max" and -1 mean no limit.
                yield [int(word) for word in words]
