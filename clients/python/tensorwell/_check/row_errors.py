"""A port's errors against one tensor of a trace, summed row by row in bounded memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tensorwell._check.blocks import Array, Block, block_pairs, errors, widened
from tensorwell._check.operands import Operand
from tensorwell._storage.traces import MASKED, Precision

Excuses = Callable[[Array, Array], Array]
"""Takes some rows' numbers and relative errors, and says which of them are excused."""
_LOWEST = {"float32": -3.4028e38, "bfloat16": -3.3895e38, "float16": -65504.0}


@dataclass
class Rows:
    """The errors of some of a tensor's rows."""

    count: int = 0
    squares: float = 0
    worst: float = 0
    """The largest relative error of one row."""
    worst_at: int = 0

    def add(self, numbers: Array, squares: Array, relative: Array) -> None:
        self.count += len(numbers)
        self.squares += float(squares.sum())
        if len(numbers) and relative[at := relative.argmax()] > self.worst:
            self.worst, self.worst_at = float(relative[at]), int(numbers[at])


@dataclass
class RowErrors:
    width: int
    """The values in a row."""
    row_floor: float
    precision: Precision
    is_unordered: bool
    """Whether each row is compared as a set."""
    judged: Rows = field(default_factory=Rows)
    excused: Rows = field(default_factory=Rows)
    _squares: float = 0
    """Of the trace's own finite values."""

    @property
    def count(self) -> int:
        return self.judged.count + self.excused.count

    @property
    def norm(self) -> float:
        return math.sqrt(self._squares) or self.row_floor * math.sqrt(self.count) or 1

    def relative(self, rows: Rows) -> float:
        return math.sqrt(rows.squares) / self.norm

    def add(self, actual: Operand, expected: Operand, excuses: Excuses) -> None:
        for ours, theirs in block_pairs(actual, expected):
            self._add(ours, theirs, excuses)

    @np.errstate(all="ignore")
    def _add(self, ours: Block, theirs: Block, excuses: Excuses) -> None:
        wrong, wanted = self.errors(ours, theirs)
        squares, norms = (np.einsum("ij,ij->i", each, each) for each in (wrong, wanted))
        relative = np.sqrt(squares) / np.maximum(np.sqrt(norms), self.row_floor)
        numbers = np.arange(self.count, self.count + len(squares))
        # Another expert gives other numbers, but it does not give NaN.
        excused = excuses(numbers, relative) & np.isfinite(relative)
        for rows, which in (self.judged, ~excused), (self.excused, excused):
            rows.add(numbers[which], squares[which], relative[which])
        self._squares += float(norms.sum())

    @np.errstate(all="ignore")
    def errors(self, ours: Block, theirs: Block) -> tuple[Array, Array]:
        """Each absolute error and the trace's magnitudes, in rows. Masks and NaN have none."""
        found, wanted = (block.values.reshape(-1, self.width) for block in (ours, theirs))
        if self.is_unordered:
            found, wanted = np.sort(found), np.sort(wanted)
        if wanted.dtype.kind == "f" and (masked := wanted <= MASKED * _LOWEST["bfloat16"]).any():
            is_mask = masked & (found <= MASKED * _LOWEST[self.precision])
            found, wanted = np.where(is_mask, -np.inf, found), np.where(masked, -np.inf, wanted)
        magnitudes = np.abs(widened(wanted))
        magnitudes[~np.isfinite(magnitudes)] = 0
        return errors(found, wanted), magnitudes
