"""The five ways to cut a dimension, as arithmetic: no part is listed until it is asked for."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from tensorwell_schemas.errors import FieldError, shown
from tensorwell_schemas.model import Model
from tensorwell_schemas.numbers import Count, Index, Positive

_WAYS = ("size", "sections", "indices", "lengths", "chunks")
Counts = Annotated[list[Count], Field(fail_fast=True)]


class Split(Model):
    """Cuts a tensor into parts named `w.0`, `w.1` and so on. Give exactly one of the five ways."""

    size: Positive | None = None
    """Parts this long, the last shorter, as `torch.split`."""
    sections: Positive | None = None
    """Exactly this many parts, the earlier ones longer by one, as `torch.tensor_split`."""
    indices: Counts | None = None
    """Sorted positions to cut at, as `torch.tensor_split`."""
    lengths: Counts | None = None
    """The length of each part, as `torch.split` with a list."""
    chunks: Positive | None = None
    """At most this many equal parts, as `torch.chunk`."""
    dim: Index = 0
    """The dimension to cut. Negative counts from the last."""
    take: Count | None = None
    """Return this part alone, under the tensor's own name."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        given = [way for way in _WAYS if getattr(self, way) is not None]
        if len(given) != 1:
            raise ValueError(
                f"a split has exactly one of {', '.join(_WAYS)}, "
                f"but this has {' and '.join(given) or 'none'}"
            )
        return self

    def check(self, shape: tuple[int, ...]) -> None:
        if not -len(shape) <= self.dim < len(shape):
            detail = f"a tensor of rank {len(shape)} has no dimension {shown(self.dim)}"
            raise FieldError(detail, "split", "dim")
        length = shape[self.dim]
        if self.indices and (self.indices != sorted(self.indices) or self.indices[-1] > length):
            detail = f"indices must be sorted, and each from 0 to {shown(length)}"
            raise FieldError(detail, "split", "indices")
        if self.lengths is not None and (not self.lengths or sum(self.lengths) != length):
            detail = (
                f"give one or more lengths that sum to {shown(length)}; "
                f"these sum to {shown(sum(self.lengths))}"
            )
            raise FieldError(detail, "split", "lengths")
        if self.take is not None and self.take >= self.count(length):
            detail = f"the parts are numbered 0 to {shown(self.count(length) - 1)}"
            raise FieldError(detail, "split", "take")

    def count(self, length: int) -> int:
        """How many parts a dimension of this length is cut into."""
        if self.indices is not None:
            return len(self.indices) + 1
        if self.lengths is not None:
            return len(self.lengths)
        if self.sections or not length:
            return self.sections or self.chunks or 1
        return -(-length // self._step(length))

    def bounds(self, length: int) -> Iterator[tuple[int, int]]:
        """Where each returned part starts and stops."""
        first, last = (0, self.count(length)) if self.take is None else (self.take, self.take + 1)
        if self.indices is not None:
            return pairwise([0, *self.indices, length][first : last + 1])
        if self.lengths is not None:
            return pairwise([0, *accumulate(self.lengths)][first : last + 1])
        if self.sections:
            short, longer = divmod(length, self.sections)
            return pairwise(k * short + min(k, longer) for k in range(first, last + 1))
        step = self._step(length)
        return pairwise(min(k * step, length) for k in range(first, last + 1))

    def _step(self, length: int) -> int:
        return self.size or -(-length // (self.chunks or 1))
