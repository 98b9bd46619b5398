"""Where in a tensor its errors lie, on a grid that is small enough to draw."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tensorwell._check.blocks import Array, Block, block_pairs
from tensorwell._check.operands import Operand

_MOST_CELLS = 48, 96


class HeatMap(NamedTuple):
    """A tensor seen as a matrix, whose rows run through all its dimensions but the last."""

    shape: tuple[int, ...]
    size: tuple[int, int]
    """The matrix's rows and columns."""
    step: tuple[int, int]
    """How many of those one cell covers."""
    cells: Array
    """The largest absolute error in each cell."""

    def covered(self, axis: int, cell: int) -> range:
        return range(cell * self.step[axis], min((cell + 1) * self.step[axis], self.size[axis]))


def heat_map(
    actual: Operand, expected: Operand, errors: Callable[[Block, Block], Array]
) -> HeatMap:
    shape = expected.value_shape
    height, width = math.prod(shape[:-1]), math.prod(shape[-1:])
    down, across = -(-height // _MOST_CELLS[0]), -(-width // _MOST_CELLS[1])
    cells, start = np.zeros((-(-height // down), -(-width // across))), 0
    for ours, theirs in block_pairs(actual, expected):
        error = errors(ours, theirs).ravel()
        rows, columns = np.divmod(np.arange(start, start := start + len(error)), width)
        np.maximum.at(cells.ravel(), rows // down * cells.shape[1] + columns // across, error)
    return HeatMap(shape, (height, width), (down, across), cells)
