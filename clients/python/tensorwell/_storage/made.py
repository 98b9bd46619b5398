"""Files that a request makes as they are read."""

from collections.abc import Callable
from functools import cached_property

from tensorwell._errors import FileChangedError, ProblemError, translated
from tensorwell._requests.makers import Chunks, Cursor
from tensorwell._requests.plans import Plan
from tensorwell._storage.files import File
from tensorwell._storage.spec_files import offline_limits
from tensorwell_schemas.parsing import parse_request
from tensorwell_schemas.plan import plan_offline
from tensorwell_schemas.request import TensorRequest
from tensorwell_schemas.spec_names import require_repeatable


class GeneratedFile(File):
    """Its header is held here, so only a read past that makes anything."""

    def __init__(
        self, name: str, etag: str, header: bytes, size: int, data: Callable[[int, int], Chunks]
    ) -> None:
        """`data` gives the bytes between two positions in this file."""
        self.name, self.etag, self._header, self._size, self._data = name, etag, header, size, data

    @property
    def size(self) -> int:
        return self._size

    def chunks(self, start: int, stop: int) -> Chunks:
        yield self._header[start:stop]
        if (start := max(start, len(self._header))) < stop:
            yield from self._data(start, stop)


class MadeFile(GeneratedFile):
    """A whole request's file. It is planned here, so only its data needs the cursor's maker."""

    def __init__(
        self, name: str, request: TensorRequest, cursor: Cursor, spec: File | None = None
    ) -> None:
        with translated():
            plan = plan_offline(request, offline_limits())
            require_repeatable(plan)
        super().__init__(name, plan.etag, plan.header, plan.size, self._range)
        self._request, self._cursor, self._spec = request, cursor, spec

    @classmethod
    def from_spec(cls, name: str, spec: File, cursor: Cursor) -> "MadeFile":
        body = spec.read(0, spec.size)
        try:
            with translated():
                request = parse_request(body, offline_limits(), read_only=True)
            return cls(name, request, cursor, spec)
        except ProblemError as error:
            raise type(error)(f"{spec.name}: {error.detail}", error.code) from None

    @property
    def address(self) -> str | None:
        return self._spec.address if self._spec else None

    def _range(self, start: int, stop: int) -> Chunks:
        yield from self._cursor.range(self._plan, start, stop)

    @cached_property
    def _plan(self) -> Plan:
        plan = self._cursor.maker.plan(self._request)
        if plan.etag != self.etag:
            detail = f"{self.name}: the server is of another release, and would make other bytes"
            raise FileChangedError(detail, "file_changed")
        return plan
