"""The one way in which a request's work leaves the event loop, apart from a stream's pipeline."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar, cast

from tensorwell_app.api.admission import Budget, Lease
from tensorwell_app.scheduling.cancelling import CancelToken

T = TypeVar("T")

_MOST_OTHER_REQUESTS = 256


class Workers:
    """Threads whose work is counted, takes turns at the cores, and stops if its caller leaves."""

    def __init__(self, max_streams: int) -> None:
        self.requests = Budget("requests at work", "fixed", max_streams + _MOST_OTHER_REQUESTS)
        # Each request gets a thread, so that requests queue at the cores, where small ones go
        # first, and not in the executor.
        self._threads = ThreadPoolExecutor(self.requests.capacity, "work")

    def admit(self, lease: Lease) -> None:
        """Count the request and watch its caller. Call this before it first works or waits long."""
        if not lease.held(self.requests):
            lease.take(self.requests, 1)
            lease.watch_caller()

    async def run(self, lease: Lease, work: Callable[[], T]) -> T:
        self.admit(lease)
        job = self._threads.submit(_in_turns, lease.token, work)
        try:
            return cast(T, await asyncio.wrap_future(job))
        except asyncio.CancelledError:
            lease.token.cancel()
            await ended([job])
            raise
        finally:
            # The job's exception refers to this frame, and that cycle would keep plans alive.
            del job


async def ended(jobs: Iterable[Future[Any]]) -> None:
    """Wait for cancelled work, so that what it holds is given back only once it is really free."""
    await asyncio.gather(*map(asyncio.wrap_future, jobs), return_exceptions=True)


def _in_turns(token: CancelToken, work: Callable[[], T]) -> T | None:
    try:
        with token.turn():
            return work()
    except Exception:
        # Pydantic's serializers wrap Cancelled, so `except Cancelled` would miss it.
        if token.cancelled:
            return None
        raise
