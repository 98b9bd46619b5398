"""Making a reader's blocks on several threads, a few ahead of whoever takes them."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from time import thread_time

from tensorwell_app.engine.reader import Reader
from tensorwell_app.scheduling.cancelling import Cancelled
from tensorwell_app.scheduling.cores import cores

# Blocks started beyond one for each thread. Without a finished block in hand, making and sending
# wait on each other and the rate halves.
_SPARE_BLOCKS = 3

Block = Future[memoryview | None]
"""A block that is being made. Its result is None if the reader was cancelled."""


class Pipeline:
    def __init__(self, reader: Reader, threads: int) -> None:
        threads = 1 if reader.is_serial else threads
        self.reader = reader
        self._ranges = reader.ranges()
        self._depth = threads + _SPARE_BLOCKS
        self._leaves_a_core = threads < cores.count
        self._all_threads = ThreadPoolExecutor(threads, "blocks")
        self._one_thread = self._all_threads if threads == 1 else ThreadPoolExecutor(1, "blocks")
        self._started: deque[Block] = deque()
        self._making_seconds = self._consumer_start = 0.0

    def next(self) -> Block | None:
        """The next block, perhaps unfinished, or None after the last. This never waits.

        Call it again only once that block is finished.
        """
        room = 1  # The first block goes alone, so that the first byte waits for nothing else.
        if self._started:
            self._started.popleft()
            room = self._depth - len(self._started)
        else:
            self._consumer_start = thread_time()
        for wanted in islice(self._ranges, room):
            self._started.append(self._executor().submit(self._make, wanted))
        return self._started[0] if self._started else None

    def stop(self) -> list[Block]:
        """Cancel the rest. The work has ended when the blocks that this returns are finished."""
        self.reader.token.cancel()
        for executor in (self._one_thread, self._all_threads):
            executor.shutdown(wait=False)
        unfinished = [block for block in self._started if not block.done()]
        # A failed block's exception refers to this pipeline, and that cycle would keep tensors.
        self._started.clear()
        return unfinished

    def __iter__(self) -> Generator[memoryview, None, None]:
        """Yield the blocks in order, blocking until each is finished."""
        try:
            while block := self.next():
                if (data := block.result()) is None:
                    raise Cancelled
                yield data
        finally:
            block = None  # Its exception refers to this frame too.
            wait(self.stop())

    def _executor(self) -> ThreadPoolExecutor:
        """Choose between all the threads and one.

        Using every core slows the consumer of the blocks, so it pays only if making them is much
        slower than consuming them.
        """
        is_slow = self._making_seconds > 2 * (thread_time() - self._consumer_start)
        return self._all_threads if self._leaves_a_core or is_slow else self._one_thread

    def _make(self, wanted: range) -> memoryview | None:
        start = thread_time()
        try:
            with self.reader.token.turn():
                return self.reader.block(wanted)
        except Cancelled:
            return None  # A stored exception's frames would keep the reader's tensors alive.
        finally:
            self._making_seconds += thread_time() - start
