"""uvicorn's h11 protocol, without its copy of each block, and with a watch for stalled peers.

h11 rather than httptools, which drops the body of a request that offers an h2c upgrade, as the
JDK's HttpClient does by default.
"""

import asyncio
import os
import re
import sys
from contextlib import suppress
from typing import Any, cast

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

# A link is up to 7,500 characters; this leaves room for the headers that proxies add.
_MAX_HEAD_BYTES = 64 * 1024
_LEAST_DIRECT_WRITE = 32 * 1024
_SHORT_BODY = re.compile(rb"content-length: [0-9]{1,4}\r")
_CHECKS_PER_STALL = 4


class _ZeroCopyConnection(h11.Connection):
    """Passes a block through as it is, and sends a short body in one packet with its headers."""

    _head = b""

    def send(self, event: h11.Event) -> Any:
        pieces = self.send_with_data_passthrough(event)
        if pieces is None:
            return None
        if type(event) is h11.Response:
            head = b"".join(pieces)
            self._head = head if _SHORT_BODY.search(head) else b""
            return b"" if self._head else head
        if self._head:
            pieces, self._head = [self._head, *pieces], b""
        return pieces[0] if len(pieces) == 1 else b"".join(pieces)


class _CountingTransport:
    """Counts what is written, and writes blocks without the GIL.

    uvloop's own first try at a write keeps the GIL, which stalls the thread that makes blocks.
    """

    def __init__(self, inner: asyncio.Transport) -> None:
        self._inner = inner
        self._descriptor = inner.get_extra_info("socket").fileno()
        self._written = 0
        self.is_closing = inner.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def write(self, data: bytes | memoryview) -> None:
        inner = self._inner
        self._written += len(data)
        direct = len(data) > _LEAST_DIRECT_WRITE and os.name == "posix"
        if direct and not (inner.get_write_buffer_size() or inner.is_closing()):
            with suppress(OSError):  # The transport meets the same error, and deals with it.
                data = memoryview(data)[os.write(self._descriptor, data) :]
        if data:
            inner.write(data)

    def received(self) -> int:
        """Bytes that the peer has received."""
        queued = bytes(4)
        if sys.platform == "linux":
            # The kernel's send queue is subtracted too. It holds megabytes, and would hide a slow
            # reader's progress.
            import fcntl
            import termios

            with suppress(OSError):
                queued = fcntl.ioctl(self._descriptor, termios.TIOCOUTQ, queued)
        unsent = self._inner.get_write_buffer_size() + int.from_bytes(queued, sys.byteorder)
        return self._written - unsent


class Connection(H11Protocol):
    def __init__(self, stall_seconds: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.conn = _ZeroCopyConnection(h11.SERVER, _MAX_HEAD_BYTES)
        self._interval = stall_seconds / _CHECKS_PER_STALL

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._counted = _CountingTransport(transport)
        self.transport = cast(asyncio.Transport, self._counted)
        self._watch = self.loop.call_later(self._interval, self._check_for_stall, (None, 0), 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        self._unset_keepalive_if_required()  # After a reset, uvicorn leaves that timer running.
        super().connection_lost(exc)

    def _check_for_stall(self, before: tuple[object, int], stalls: int) -> None:
        """Drop a peer that neither finishes a request's headers nor takes any of a response."""
        now = self.cycle, self._counted.received()
        # A connection between requests is idle, not stalled.
        is_idle = self.timeout_keep_alive_task is not None
        awaits_request = not is_idle and (self.cycle is None or self.cycle.response_complete)
        stalled = now == before and (awaits_request or self.transport.get_write_buffer_size())
        stalls = stalls + 1 if stalled else 0
        if stalls == _CHECKS_PER_STALL:
            self.transport.abort()
        else:
            self._watch = self.loop.call_later(self._interval, self._check_for_stall, now, stalls)

    def _should_upgrade(self) -> bool:
        """No upgrade is taken. uvicorn's own answer would log a warning for each JDK request."""
        return False
