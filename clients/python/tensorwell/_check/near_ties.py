"""The rows in which a right port may have chosen another expert, and what that changes later."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import accumulate
from operator import mul

import numpy as np

from tensorwell._check.blocks import Array
from tensorwell._storage.traces import Choice, Precision

# Attention carries one row's change to the others, and a later layer may enlarge it.
_GROWTH = 2
# The change is largest in the experts' own output, and is diluted in the tensors after it.
_REMEMBERED = 4


class NearTies:
    """Follows the run, one tensor after another."""

    def __init__(self) -> None:
        self._rows: dict[tuple[Precision, int], set[int]] = {}
        """By the precision, and by how many rows the choice had."""
        self.was_tipped = False
        """Whether the port has been seen to choose otherwise."""
        self._latest = deque([(0.0, 0.0)], _REMEMBERED)

    @property
    def spread(self) -> float:
        """The relative error that the port's other choices may cause in the next tensor."""
        return _GROWTH * max(error for error, _ in self._latest)

    @property
    def row_spread(self) -> float:
        return _GROWTH * max(row_error for _, row_error in self._latest)

    def add(self, choices: Iterable[Choice]) -> None:
        for choice in choices:
            for precision, rows in choice.near_ties.items():
                if rows:
                    self._rows.setdefault((precision, choice.rows), set()).update(rows)

    def any_in(self, precision: Precision) -> bool:
        return any(each == precision for each, _ in self._rows)

    def among(
        self, numbers: Array, shape: tuple[int, ...], width: int, precision: Precision
    ) -> Array:
        """Which of these rows of a tensor belong to a token that has met a near tie."""
        tied, rows = np.zeros(len(numbers), bool), math.prod(shape) // width
        for count in {*accumulate(shape, mul, initial=1)}:
            if count <= rows and (tokens := self._rows.get((precision, count))):
                tied |= np.isin(numbers // (rows // count), [*tokens])
        return tied

    def saw(self, error: float, row_error: float) -> None:
        """Notes the errors of rows that were excused."""
        self._latest.append((error, row_error))
