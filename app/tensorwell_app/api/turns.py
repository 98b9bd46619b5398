"""Streams take turns at the CPU, which keeps a core free for the event loop.

With 64 threads all runnable, the loop would get a 64th of the machine and probes would time out.
"""

import os
import threading
from time import monotonic

_SLICE = 0.005
# A single torch call cannot give way, so after this long it stops counting and others go on.
_OVERDUE = 0.05


class Turns:
    def __init__(self, at_once: int) -> None:
        self._at_once = at_once
        self._queue = threading.Lock()
        self._changed = threading.Condition()
        self._since: dict[int, float] = {}

    def take(self) -> None:
        with self._queue, self._changed:
            while sum(monotonic() - t < _OVERDUE for t in self._since.values()) >= self._at_once:
                self._changed.wait(_OVERDUE / 2)
            self._since[threading.get_ident()] = monotonic()

    def give(self) -> None:
        with self._changed:
            self._since.pop(threading.get_ident(), None)
            self._changed.notify()

    def give_way(self) -> None:
        """Between the steps of long work, such as a replay."""
        if monotonic() - self._since[threading.get_ident()] > _SLICE:
            self.give()
            self.take()


_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
turns = Turns(max(_cores - 1, 1))
