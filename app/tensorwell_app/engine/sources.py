"""A source writes any patch of one spec's elements into a block."""

from collections.abc import Callable

import torch
from torch import Tensor

from tensorwell_schemas.patches import Patch

Source = Callable[[Patch, Tensor], None]
"""A function of a patch and the bytes to fill with it."""

CPU = torch.device("cpu")


def is_worth_a_kernel(elements: int) -> bool:
    """Small tensors are left to torch, so that a small request never waits for a compiler."""
    return elements >= _LEAST_FOR_A_KERNEL


_LEAST_FOR_A_KERNEL = 2**14


def elements_per_step(device: torch.device) -> int:
    """A step is small enough for the CPU's cache, or large enough to repay a launch on a GPU."""
    return 2**16 if device.type == "cpu" else 2**21


def in_steps(source: Source, most: int) -> Source:
    """Give a source at most `most` elements at once, which bounds its temporary memory."""

    def fill(patch: Patch, out: Tensor) -> None:
        if patch.size <= most:
            source(patch, out)
            return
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


def gather(numbers: Tensor, patch: Patch, each: int = 1) -> Tensor:
    """A patch of a flat tensor that has `each` numbers for each element."""
    first, rows, run, stride = patch.scaled(each)
    return numbers.as_strided((rows, run), (stride if rows > 1 else run, 1), first).reshape(-1)
