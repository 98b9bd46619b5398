"""A source writes any patch of one spec's elements into a block."""

from collections.abc import Callable

import torch
from torch import Tensor

from tensorwell_schemas.plan import Patch

Source = Callable[[Patch, Tensor], None]
"""Takes the patch, and the bytes to fill."""


def grain(device: torch.device) -> int:
    """Elements computed at once: few enough for the CPU's cache, enough to repay a GPU launch."""
    return 2**16 if device.type == "cpu" else 2**21


def in_grains(source: Source, most: int) -> Source:
    """Bound a source's temporaries, which can be many times the size of its result."""

    def fill(patch: Patch, out: Tensor) -> None:
        width = len(out) // patch.size
        for position, piece in patch.pieces(most):
            source(piece, out[position * width : (position + piece.size) * width])

    return fill


def indices(patch: Patch, device: torch.device) -> Tensor:
    """The row-major index of each of the patch's elements in the unsplit tensor."""
    columns = torch.arange(patch.run, device=device).add_(patch.first)
    if patch.rows == 1:
        return columns
    rows = torch.arange(patch.rows, device=device).mul_(patch.stride)
    return (rows[:, None] + columns).view(-1)


def gather(numbers: Tensor, patch: Patch, lanes: int) -> Tensor:
    """A patch of a flat tensor that has `lanes` numbers for each element."""
    shape, strides = (patch.rows, patch.run * lanes), (patch.stride * lanes, 1)
    return numbers.as_strided(shape, strides, patch.first * lanes).reshape(-1)
