"""Responses that end only when their bytes are sent, so that their leases cover that memory."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import TYPE_CHECKING

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from tensorwell_app.api.handlers.workers import ended

if TYPE_CHECKING:
    from tensorwell_app.engine import Pipeline

# Without this header nginx would spool the whole file to its own disk.
_UNBUFFERED = {"X-Accel-Buffering": "no"}


class Pace:
    """Lets one stream write a block in each pass of the event loop.

    A small request needs several passes, and each would otherwise write a block for every stream.
    """

    def __init__(self) -> None:
        self._queue = asyncio.Lock()

    async def turn(self) -> None:
        async with self._queue:
            await asyncio.sleep(0)


class OneBlock(Response):
    """A response that ends only once the caller has taken its body."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send(_start(self))
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        await send({"type": "http.response.body"})


class BlockStream(Response):
    """Sends a pipeline's blocks. If making one raises, `failed` is told the device."""

    def __init__(
        self,
        pipeline: "Pipeline",
        status: int,
        headers: Mapping[str, str],
        failed: Callable[[str], Awaitable[None]],
        pace: Pace,
    ) -> None:
        super().__init__(None, status, {**headers, **_UNBUFFERED})
        self._pipeline, self._failed, self._pace = pipeline, failed, pace

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send(_start(self))
        try:
            await self._send_blocks(send)
        except RuntimeError:
            await self._failed(self._pipeline.reader.device)
            raise
        finally:
            await ended(self._pipeline.stop())

    async def _send_blocks(self, send: Send) -> None:
        while block := self._pipeline.next():
            try:
                data = block.result() if block.done() else await asyncio.wrap_future(block)
            finally:
                del block  # Its exception refers to this frame, and that cycle would keep tensors.
            if data is None:
                return
            await self._pace.turn()
            await send({"type": "http.response.body", "body": data, "more_body": True})
        await send({"type": "http.response.body"})


class StoredStream(Response):
    """Sends blocks that are read from a disk, each on a thread."""

    def __init__(
        self, blocks: AsyncIterator[bytes], status: int, headers: Mapping[str, str]
    ) -> None:
        super().__init__(None, status, {**headers, **_UNBUFFERED})
        self._blocks = blocks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send(_start(self))
        async for data in self._blocks:
            await send({"type": "http.response.body", "body": data, "more_body": True})
        await send({"type": "http.response.body"})


def _start(response: Response) -> Message:
    status, headers = response.status_code, response.raw_headers
    return {"type": "http.response.start", "status": status, "headers": headers}
