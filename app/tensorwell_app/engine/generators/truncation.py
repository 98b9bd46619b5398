"""`trunc_normal`, from the numbers of its underlying draw. Each element needs only its own."""

import math
from collections.abc import Callable, Iterable
from functools import cache

import torch
from torch import Tensor

from tensorwell_app.engine.encoding import TORCH
from tensorwell_app.engine.sources import Source, in_steps
from tensorwell_schemas.interruption import cancel_point
from tensorwell_schemas.ops import TruncNormal
from tensorwell_schemas.patches import Patch

# Each round of a step may need a jump, so a step is longer than the cache alone would choose.
_ELEMENTS_PER_STEP = 2**18


def truncate(spec: TruncNormal, numbers: Tensor, later_rounds: Iterable[Tensor]) -> None:
    """Turn the first pass's numbers into the spec's. It takes only the rounds that it needs."""
    low, high = float(spec.low), float(spec.high)
    if spec.rounds:
        low, high = numbers.new_tensor([low, high]).tolist()
        rounds = iter(later_rounds)
        while _leaves(numbers, low, high) and (fresh := next(rounds, None)) is not None:
            cancel_point()
            torch.where((numbers < low) | (numbers > high), fresh, numbers, out=numbers)
    else:
        numbers.erfinv_().mul_(spec.std * math.sqrt(2)).add_(float(spec.mean))
    numbers.clamp_(low, high)


def _leaves(numbers: Tensor, low: float, high: float) -> bool:
    if not len(numbers):
        return False
    least, greatest = numbers.aminmax()
    return least.item() < low or greatest.item() > high


def truncated(spec: TruncNormal, source_of_pass: Callable[[int], Source]) -> Source:
    """The spec's source, from a source of the underlying draw for each pass."""
    dtype, source_of_pass = TORCH[spec.resolved_dtype], cache(source_of_pass)

    def drawn(number: int, patch: Patch, out: Tensor) -> Tensor:
        source_of_pass(number)(patch, out)
        return out.view(dtype)

    def fill(patch: Patch, out: Tensor) -> None:
        later = (drawn(number, patch, torch.empty_like(out)) for number in range(1, spec.passes))
        truncate(spec, drawn(0, patch, out), later)

    return in_steps(fill, _ELEMENTS_PER_STEP)
