"""The draws, joins and ramps that the code made, so that a tensor can be matched to one by content.

Content survives views, `deepcopy`, assignment to `.data` and a trip through NumPy, so none of those
needs to be followed.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from tensorwell._record.draws import Drawn, Fields
from tensorwell._record.elements import bytes_of, readable, sample_of, sampled_places

_MOST_MATCHES = 3

Kind = tuple[int, torch.dtype]
Lengths = tuple[int, ...]
"""The number of elements in each part of a join."""
Entry = TypeVar("Entry", bound=Hashable)


def _kind(tensor: Tensor) -> Kind:
    return tensor.numel(), tensor.dtype


def _digest(tensor: Tensor) -> bytes:
    # Hash a clone, because torch cannot resize a tensor that has shared its memory with NumPy.
    return hashlib.sha256(bytes_of(tensor.detach().clone()).data).digest()


class _Samples(Generic[Entry]):
    """Entries filed under a few elements of a tensor."""

    def __init__(self) -> None:
        self._filed: dict[Kind, dict[tuple[int, bytes], dict[Entry, None]]] = defaultdict(dict)

    def add(self, entry: Entry, tensor: Tensor) -> None:
        for element in enumerate(sample_of(tensor)):
            self._filed[_kind(tensor)].setdefault(element, {})[entry] = None

    def votes(self, tensor: Tensor) -> Counter[Entry]:
        """How many of its elements each entry shares with the tensor."""
        filed = self._filed.get(_kind(tensor), {})
        elements = enumerate(sample_of(tensor) if filed else ())
        return Counter(entry for element in elements for entry in filed.get(element, ()))


class Catalogue:
    """Holds a few elements or a digest of each tensor, and never the tensor."""

    def __init__(self) -> None:
        self._sampled, self._joins = _Samples[Drawn](), _Samples[Lengths]()
        self._digested: dict[Kind, dict[bytes, Drawn]] = defaultdict(dict)
        self.ramps: dict[int, list[Fields]] = defaultdict(list)
        """The calls of `arange` and `linspace`, by length."""

    def add(self, drawn: Drawn, tensor: Tensor) -> None:
        if drawn.is_continuous:
            self._sampled.add(drawn, tensor)
        else:
            # Unrelated masks agree at most places, so a sample would not tell them apart.
            self._digested[_kind(tensor)].setdefault(_digest(tensor), drawn)

    def matches(self, tensor: Tensor) -> list[Drawn]:
        """The draws that the tensor may have come from, likeliest first."""
        digested = self._digested.get(_kind(tensor))
        if digested and (same := digested.get(_digest(tensor))):
            return [same]
        votes = self._sampled.votes(tensor)
        # A later round of a truncated draw changes few elements, which a sample may miss.
        return sorted(votes, key=lambda drawn: (-votes[drawn], -drawn.rounds))[:_MOST_MATCHES]

    def likeliest(self, value: object) -> Drawn | None:
        return next((drawn for each in readable([value]) for drawn in self.matches(each)), None)

    def add_join(self, lengths: Lengths, tensor: Tensor) -> None:
        self._joins.add(lengths, tensor)

    def parts_of(self, tensor: Tensor) -> list[Tensor]:
        """The flat parts that the tensor was joined from, or the tensor alone."""
        for lengths, votes in self._joins.votes(tensor).most_common(1):
            if 2 * votes > len(sampled_places(tensor.numel())):
                return cut(tensor, lengths)
        return [tensor]


def cut(tensor: Tensor, lengths: Lengths) -> list[Tensor]:
    return [*tensor.detach().reshape(-1).split_with_sizes(lengths)]
