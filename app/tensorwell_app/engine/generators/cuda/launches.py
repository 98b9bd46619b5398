"""How torch lays a draw out over a card's threads, and how far it moves Philox's counter."""

from functools import lru_cache
from typing import NamedTuple

from tensorwell_schemas.gpus import BLOCK_THREADS

_INT_MAX = 2**31 - 1


class Launch(NamedTuple):
    """One kernel launch. Number i comes from thread i mod `threads`, at turn i div `threads`."""

    first: int
    """The index of the launch's first number in the whole draw."""
    size: int
    threads: int
    counter: int
    """The Philox calls that each thread has made before this launch."""


class Grid(NamedTuple):
    card_threads: int
    width: int
    """The bytes of each number that torch writes."""
    per_call: int
    """Numbers that one Philox call gives."""

    def launch_at(self, size: int, number: int, counter: int) -> Launch:
        """The launch that gives `number`, of a draw of `size` that begins at `counter`."""
        first = 0
        counter += 0 if self._fits(size) else self._calls_of_launch(size)
        while not self._fits(size):
            if number < first + (half := size // 2):
                size = half
            else:
                first, size, counter = (
                    first + half,
                    size - half,
                    counter + self._calls_of_pieces(half),
                )
        return Launch(first, size, self._threads(size), counter)

    def calls(self, size: int) -> int:
        """How far a whole draw moves the counter.

        torch halves a draw until it fits 32-bit indexing, but first advances the counter for the
        unsplit draw too.
        """
        return self._calls_of_pieces(size) + (
            0 if self._fits(size) else self._calls_of_launch(size)
        )

    def _fits(self, size: int) -> bool:
        return 1 + (size - 1) * self.width <= _INT_MAX

    def _threads(self, size: int) -> int:
        return min(-(-size // BLOCK_THREADS) * BLOCK_THREADS, self.card_threads)

    def _calls_of_launch(self, size: int) -> int:
        return -(-size // (self._threads(size) * self.per_call)) if size else 0

    @lru_cache(maxsize=1024)  # noqa: B019  # A grid is three integers, so keeping one is no leak.
    def _calls_of_pieces(self, size: int) -> int:
        if self._fits(size):
            return self._calls_of_launch(size)
        return self._calls_of_pieces(size // 2) + self._calls_of_pieces(size - size // 2)
