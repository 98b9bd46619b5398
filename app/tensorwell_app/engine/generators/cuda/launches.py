"""How torch lays a draw out over a card's threads, and how far it moves Philox's counter."""

from functools import lru_cache
from typing import NamedTuple, Self

from tensorwell_app.engine.generators.torch_calls import WIDE_RANGE, gpu_drawn_as
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.gpus import BLOCK_THREADS
from tensorwell_schemas.ops import Draw, Rand, Randint, Randn

LAUNCH_BYTES = 2**31 - 1
"""A launch indexes its output in 32 bits, so torch cuts a larger draw into several."""


def numbers_of(spec: Draw) -> int:
    return spec.numel * (spec.resolved_dtype.components if isinstance(spec, Rand | Randn) else 1)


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

    @classmethod
    def of(cls, spec: Draw, card_threads: int) -> Self:
        dtype = gpu_drawn_as(spec)
        if isinstance(spec, Randint):
            takes_two_words = spec.high - spec.low >= WIDE_RANGE
        else:
            takes_two_words = dtype is DType.FLOAT64
        return cls(card_threads, dtype.byte_length, 2 if takes_two_words else 4)

    def launch_at(self, size: int, number: int, counter: int) -> Launch:
        """The launch that gives `number`, of a draw of `size` that begins at `counter`."""
        first = 0
        counter += 0 if self.is_one_launch(size) else self._calls_of_launch(size)
        while not self.is_one_launch(size):
            if number < first + (half := size // 2):
                size = half
            else:
                first, size, counter = (
                    first + half,
                    size - half,
                    counter + self._calls_of_pieces(half),
                )
        return Launch(first, size, self.threads(size), counter)

    def calls(self, size: int) -> int:
        """How far a whole draw moves the counter.

        torch halves a draw until it fits 32-bit indexing, but first advances the counter for the
        unsplit draw too.
        """
        return self._calls_of_pieces(size) + (
            0 if self.is_one_launch(size) else self._calls_of_launch(size)
        )

    def is_one_launch(self, size: int) -> bool:
        return 1 + (size - 1) * self.width <= LAUNCH_BYTES

    def threads(self, size: int) -> int:
        return min(-(-size // BLOCK_THREADS) * BLOCK_THREADS, self.card_threads)

    def _calls_of_launch(self, size: int) -> int:
        return -(-size // (self.threads(size) * self.per_call)) if size else 0

    @lru_cache(maxsize=1024)  # noqa: B019  # A grid is three integers, so keeping one is no leak.
    def _calls_of_pieces(self, size: int) -> int:
        if self.is_one_launch(size):
            return self._calls_of_launch(size)
        return self._calls_of_pieces(size // 2) + self._calls_of_pieces(size - size // 2)
