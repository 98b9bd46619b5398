"""Responses for files. A stream's blocks are made on a thread, a few ahead of the socket."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from tensorwell_app.api.turns import turns

if TYPE_CHECKING:
    from tensorwell_app.engine import Reading

# With one block ahead, the maker and the sender wait on each other and the rate halves.
_AHEAD = 4


class _Feed:
    """Carries a reading's blocks from its thread to the event loop, then None or the failure."""

    def __init__(self, reading: "Reading") -> None:
        self._reading = reading
        self._loop = asyncio.get_running_loop()
        self._room = threading.Semaphore(_AHEAD)
        self._ready: asyncio.Queue[memoryview | Exception | None] = asyncio.Queue()
        self._ended = False
        self.stopped = False
        threading.Thread(target=self._make, name="blocks").start()

    async def next(self) -> memoryview | None:
        if self._ended:
            return None
        item = await self._ready.get()
        self._room.release()
        self._ended = not isinstance(item, memoryview)
        if not isinstance(item, Exception):
            return item
        if self.stopped:
            return None
        raise item

    def stop(self) -> None:
        self.stopped = True
        self._reading.cancel()
        self._room.release()

    def _make(self) -> None:
        outcome = None
        self._reading.between_steps(turns.give_way)
        turns.take()
        try:
            for block in self._reading:
                self._loop.call_soon_threadsafe(self._ready.put_nowait, block)
                if not self._room.acquire(blocking=False):
                    turns.give()
                    self._room.acquire()
                    turns.take()
        except Exception as error:
            # A traceback's frames would keep a cancelled reading's tensors alive.
            outcome = error.with_traceback(None) if self.stopped else error
        turns.give()
        with suppress(RuntimeError):  # The loop has closed, at the end of the grace time.
            self._loop.call_soon_threadsafe(self._ready.put_nowait, outcome)


class OneBlock(Response):
    """Ends only once its body has been taken, so that a stalled reader's memory stays counted."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send(_start(self))
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        await send({"type": "http.response.body"})


class BlockStream(Response):
    """`failed` is told the device, if making a block raises."""

    def __init__(
        self,
        reading: "Reading",
        status: int,
        headers: Mapping[str, str],
        failed: Callable[[str], Awaitable[None]],
    ) -> None:
        # Or nginx would spool the whole file to its own disk, as fast as it can be made.
        super().__init__(None, status, {**headers, "X-Accel-Buffering": "no"})
        self._reading, self._failed = reading, failed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send(_start(self))
        feed = _Feed(self._reading)
        watch = asyncio.create_task(_stop_on_disconnect(receive, feed))
        try:
            # After a disconnect this runs on until the thread ends, so that the request's slot
            # and memory are given back only when they are really free.
            while (block := await feed.next()) is not None:
                if not feed.stopped:
                    await send({"type": "http.response.body", "body": block, "more_body": True})
            if not feed.stopped:
                await send({"type": "http.response.body"})
        except RuntimeError:
            await self._failed(self._reading.device)
            raise
        finally:
            watch.cancel()
            feed.stop()


def _start(response: Response) -> Message:
    status, headers = response.status_code, response.raw_headers
    return {"type": "http.response.start", "status": status, "headers": headers}


async def _stop_on_disconnect(receive: Receive, feed: _Feed) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    feed.stop()
