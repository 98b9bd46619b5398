"""What the reader asks of every generator."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import torch

from tensorwell_app.engine.blocks import Span
from tensorwell_app.engine.joins import spans_in_originals
from tensorwell_app.engine.sources import Source
from tensorwell_app.scheduling.cancelling import CancelToken
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.request import TensorRequest


class Visit(NamedTuple):
    """What a reader needs of one draw, for one spec of the file.

    That is the draw's own spec, a copy or a cat. A cat makes a visit for each piece of each part.
    """

    spec: int
    draw: int
    spans: list[Span]


class Job(NamedTuple):
    """What one reader will ask for."""

    request: TensorRequest
    spans: Iterator[Span]
    device: torch.device
    token: CancelToken

    def visits(self) -> Iterator[Visit]:
        """The visits, in the file's order.

        A generator that starts anywhere for free need not call this.
        """
        draws, links = self.request.draws, self.request.links
        wanted = interruptible(self.spans if draws else ())
        for spec, spans in groupby(wanted, key=lambda span: span.part.spec):
            if (draw := links.original_of(spec)) in draws:
                yield Visit(spec, draw, list(spans))
            elif draw in links.joins:
                pieces = (each for span in spans for each in spans_in_originals(links, spec, span))
                yield from (Visit(spec, piece, [span]) for piece, span in pieces if piece in draws)


class Cost(NamedTuple):
    """What a job takes beyond its own bytes, in bytes."""

    extra: int = 0
    """Work that gives no output, measured as the bytes of draws that take as long."""
    dropped: int = 0
    """The part of `extra` that `max_replay_bytes` bounds."""
    held: int = 0
    """The most memory held at once, beyond the blocks."""


class Generator(ABC):
    """Where random numbers come from. Each reader has its own, and its threads share it."""

    cost: Cost = Cost()

    @abstractmethod
    def source(self, spec: int, draw: int) -> Source:
        """A source of the draw's elements, for one thread. The arguments are a `Visit`'s."""

    def good_stop(self, draw: int, element: int) -> int | None:
        """The next element at which to end a block of the draw, if some places waste less work."""
        return None
