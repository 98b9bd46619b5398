"""Whatever makes a request's bytes: a Client, or the engine in this process."""

import gc
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from tensorwell._errors import MissingPackageError, translated
from tensorwell_schemas.contents import Contents, read_contents

if TYPE_CHECKING:
    from tensorwell._requests.blueprints import RequestLike
    from tensorwell._requests.plans import Plan

Chunks = Generator[bytes | memoryview, None, None]
Progress = Callable[[int, int], object]
"""Called with the bytes so far and the total."""
_WORTH_A_NEW_READ = 64 * 2**20


class Maker(Protocol):
    def plan(self, request: "RequestLike") -> "Plan": ...

    def read(self, plan: "Plan", start: int = 0, stop: int | None = None) -> Chunks: ...


class InstalledEngine:
    """The maker that the whole project adds. It loads torch, so it starts only when it is used."""

    def plan(self, request: "RequestLike") -> "Plan":
        return self._engine.plan(request)

    def read(self, plan: "Plan", start: int = 0, stop: int | None = None) -> Chunks:
        return self._engine.read(plan, start, stop)

    @cached_property
    def _engine(self) -> Maker:
        from importlib.metadata import entry_points

        for entry in entry_points(group="tensorwell.engines", name="local"):
            with _collector_paused():
                engine: Maker = entry.load()()
            return engine
        raise MissingPackageError(
            "making tensors needs a server or the engine; pass --server URL (in Python, "
            "using=Client(...)), or install tensorwell in the place of tensorwell-client"
        )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Importing the engine makes a million objects, which the collector would walk many times."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # Moves them to the oldest generation without a walk.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


def contents_of(maker: Maker, plan: "Plan") -> Contents:
    header = b"".join(maker.read(plan, 0, plan.tensors[0].offset))
    with translated():
        return read_contents(lambda at, length: header[at : at + length], plan.size)


class Cursor:
    """Serves ascending ranges from one read where it can, since a new one has a cost to start."""

    def __init__(self, maker: Maker) -> None:
        self.maker = maker
        self._plan: Plan | None = None
        self._chunks: Chunks | None = None
        self._held, self._position = memoryview(b""), 0

    def range(self, plan: "Plan", start: int, stop: int) -> Generator[memoryview, None, None]:
        is_near = plan is self._plan and 0 <= start - self._position < _WORTH_A_NEW_READ
        if self._chunks is None or not is_near:
            self.close()
            self._plan, self._chunks = plan, self.maker.read(plan, start)
            self._held, self._position = memoryview(b""), start
        while self._position < stop:
            held = self._held or memoryview(next(self._chunks))
            piece, self._held = held[: stop - self._position], held[stop - self._position :]
            wanted = piece[max(start - self._position, 0) :]
            self._position += len(piece)
            yield wanted

    def close(self) -> None:
        if self._chunks:
            self._chunks.close()
        self._chunks = None
