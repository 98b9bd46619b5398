"""Stopping work that nobody waits for any more."""

from collections.abc import Iterator
from contextlib import contextmanager

from tensorwell_app.scheduling.cores import cores
from tensorwell_schemas.interruption import checked_by


class Cancelled(Exception):
    """Raised in a thread whose work has been cancelled."""


class CancelToken:
    """Shared by all the work of one request.

    A separate object, so that sources do not refer back to their reader. That cycle would keep
    large tensors alive until the next garbage collection.
    """

    cancelled = False
    cpu_seconds = 0.0

    def cancel(self) -> None:
        """Any thread may call this."""
        self.cancelled = True

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Hold a turn at a core. During it, `tensorwell_schemas`' cancel points use this token."""
        with cores.turn(self), checked_by(self.cancel_point):
            self.cancel_point()
            yield

    def cancel_point(self) -> None:
        """Long work calls this every few milliseconds, to be stopped or to let other work run."""
        cores.give_way()
        if self.cancelled:
            raise Cancelled
