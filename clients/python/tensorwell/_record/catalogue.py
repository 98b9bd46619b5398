"""The draws and ramps that the code made, so that a tensor can be matched to one by content.

Content survives views, `deepcopy`, assignment to `.data` and a trip through NumPy, so none of those
needs to be followed.
"""

import hashlib
from collections import Counter, defaultdict

import torch
from torch import Tensor

from tensorwell._record.draws import Drawn, Fields
from tensorwell._record.elements import bytes_of, sample_of

_MOST_MATCHES = 3

Kind = tuple[int, torch.dtype]


def _kind(tensor: Tensor) -> Kind:
    return tensor.numel(), tensor.dtype


def _digest(tensor: Tensor) -> bytes:
    # Hash a clone, because torch cannot resize a tensor that has shared its memory with NumPy.
    return hashlib.sha256(bytes_of(tensor.detach().clone()).data).digest()


class Catalogue:
    """Holds a few elements or a digest of each tensor, and never the tensor."""

    def __init__(self) -> None:
        self._sampled: dict[Kind, dict[tuple[int, bytes], list[Drawn]]] = defaultdict(dict)
        self._digested: dict[Kind, dict[bytes, Drawn]] = defaultdict(dict)
        self.ramps: dict[int, list[Fields]] = defaultdict(list)
        """The calls of `arange` and `linspace`, by length."""

    def add(self, drawn: Drawn, tensor: Tensor) -> None:
        if drawn.is_continuous:
            for element in enumerate(sample_of(tensor)):
                self._sampled[_kind(tensor)].setdefault(element, []).append(drawn)
        else:
            # Unrelated masks agree at most places, so a sample would not tell them apart.
            self._digested[_kind(tensor)].setdefault(_digest(tensor), drawn)

    def matches(self, tensor: Tensor) -> list[Drawn]:
        """The draws that the tensor may have come from, likeliest first."""
        digested, sampled = self._digested.get(_kind(tensor)), self._sampled.get(_kind(tensor))
        if digested and (same := digested.get(_digest(tensor))):
            return [same]
        if not sampled:
            return []
        elements = enumerate(sample_of(tensor))
        votes = Counter(drawn for element in elements for drawn in sampled.get(element, ()))
        return [drawn for drawn, _ in votes.most_common(_MOST_MATCHES)]
