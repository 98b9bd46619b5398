"""uvicorn's h11 protocol, without its copy of each block.

h11 rather than httptools, which drops the body of a request that offers an h2c upgrade, as the
JDK's HttpClient does by default.
"""

import asyncio
import os
from contextlib import suppress
from typing import Any, cast

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

# A link is up to 7,500 characters; this leaves room for the headers that proxies add.
_MAX_HEAD_BYTES = 64 * 1024


class _Uncopied(h11.Connection):
    def send(self, event: h11.Event) -> Any:
        pieces = self.send_with_data_passthrough(event)
        if pieces is None:
            return None
        return pieces[0] if len(pieces) == 1 else b"".join(pieces)


class _Transport:
    """Writes blocks without the GIL. uvloop's own first try keeps it, and stalls their maker."""

    def __init__(self, inner: asyncio.Transport) -> None:
        self._inner = inner
        self._descriptor = inner.get_extra_info("socket").fileno()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def write(self, data: bytes | memoryview) -> None:
        inner = self._inner
        if isinstance(data, memoryview) and not (
            inner.get_write_buffer_size() or inner.is_closing()
        ):
            with suppress(OSError):  # The transport meets the same error, and deals with it.
                data = data[os.write(self._descriptor, data) :]
        if data:
            inner.write(data)


class Connection(H11Protocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.conn = _Uncopied(h11.SERVER, _MAX_HEAD_BYTES)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if os.name == "posix":
            self.transport = cast(asyncio.Transport, _Transport(transport))

    def _should_upgrade(self) -> bool:
        """Never, and without uvicorn's warning on every request from the JDK."""
        return False
