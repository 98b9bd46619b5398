"""The threads that work for requests take turns, so that no more run than there are cores.

With 64 streams all runnable, an event loop would get a 64th of the machine and probes would time
out. For the same reason one core is left free while many threads want a turn.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, thread_time
from typing import NamedTuple, Protocol

from tensorwell_app.cgroups import host_cores

_TURN_SECONDS = 0.005
# One long torch call cannot give way. After this long its turn no longer counts as running, so that
# other threads can start.
_OVERDUE_SECONDS = 0.05
# A thread's place in the queue is delayed by this many times the CPU time that its request has
# used. So a small request passes large ones, and `_LONGEST_DELAY` keeps those from starving.
_DELAY_PER_SECOND_USED = 50
_LONGEST_DELAY = 2.0


class Account(Protocol):
    """The request that a thread works for."""

    cancelled: bool
    cpu_seconds: float


class _Waiter(NamedTuple):
    thread: int
    account: Account
    due: float
    admitted: "threading.Lock"

    def order(self) -> tuple[bool, float]:
        """Cancelled work goes first, since it only has to give back what it holds."""
        return not self.account.cancelled, self.due


class _Turn(threading.local):
    account: Account | None = None
    began = cpu_before = 0.0


class Cores:
    def __init__(self, count: int) -> None:
        self.count = count
        self._lock = threading.Lock()
        self._waiting: list[_Waiter] = []
        self._running_since: dict[int, float] = {}
        self._this_thread = _Turn()

    @contextmanager
    def turn(self, account: Account) -> Iterator[None]:
        self._take(account)
        try:
            yield
        finally:
            self._charge(account)
            with self._lock:
                del self._running_since[threading.get_ident()]
                self._admit()

    def give_way(self) -> None:
        """If this thread has a turn and has used it up, queue for another."""
        own = self._this_thread
        if (account := own.account) and monotonic() - own.began > _TURN_SECONDS:
            self._charge(account)
            self._take(account)

    def _charge(self, account: Account) -> None:
        account.cpu_seconds += thread_time() - self._this_thread.cpu_before
        self._this_thread.account = None

    def _take(self, account: Account) -> None:
        delay = min(account.cpu_seconds * _DELAY_PER_SECOND_USED, _LONGEST_DELAY)
        waiter = _Waiter(threading.get_ident(), account, monotonic() + delay, threading.Lock())
        waiter.admitted.acquire()
        with self._lock:
            self._running_since.pop(waiter.thread, None)
            self._waiting.append(waiter)
            is_next = self._admit() is waiter
        # Nothing tells a waiter that a turn is overdue, so it polls, more often if it is next.
        while not waiter.admitted.acquire(timeout=_OVERDUE_SECONDS * (0.5 if is_next else 10)):
            with self._lock:
                is_next = self._admit() is waiter
        own = self._this_thread
        own.account, own.began, own.cpu_before = account, monotonic(), thread_time()

    def _admit(self) -> _Waiter | None:
        """Hand out the free turns. Returns whoever is then first in the queue."""
        while self._waiting:
            first = min(self._waiting, key=_Waiter.order)
            if not self._has_room():
                return first
            self._waiting.remove(first)
            self._running_since[first.thread] = monotonic()
            first.admitted.release()
        return None

    def _has_room(self) -> bool:
        is_crowded = len(self._waiting) + len(self._running_since) > 2 * self.count
        overdue = monotonic() - _OVERDUE_SECONDS
        running = sum(since > overdue for since in self._running_since.values())
        return running < max(self.count - is_crowded, 1)


cores = Cores(host_cores())
