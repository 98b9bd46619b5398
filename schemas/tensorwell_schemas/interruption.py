"""Places in long loops where whoever runs them can pause or stop them.

They do nothing unless a check is installed, as the server does on its worker threads.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TypeVar

T = TypeVar("T")

_ITEMS_PER_CHECK = 128
_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


@contextmanager
def checked_by(check: Callable[[], None]) -> Iterator[None]:
    """Call `check` at each cancel point that this thread passes. It may wait, or raise."""
    previous = _check.set(check)
    try:
        yield
    finally:
        _check.reset(previous)


def cancel_point() -> None:
    if check := _check.get():
        check()


def interruptible(items: Iterable[T]) -> Iterable[T]:
    """`items` with a cancel point between batches, for a loop of quick steps.

    It reads one batch ahead.
    """
    return chain.from_iterable(_batches(iter(items))) if _check.get() else items


def _batches(items: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(islice(items, _ITEMS_PER_CHECK)):
        cancel_point()
        yield batch
