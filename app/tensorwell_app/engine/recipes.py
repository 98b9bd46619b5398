"""The torch call behind each random op."""

from collections.abc import Callable
from functools import singledispatch
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from tensorwell_app.engine.encoding import TORCH
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.ops import Draw, Rand, Randint, Randn, Randperm

_INTEGER_KERNELS = {DType.BOOL, DType.UINT8, DType.INT8, DType.INT16, DType.INT32}


class Recipe(NamedTuple):
    dtype: torch.dtype
    """What is drawn: the spec's own dtype if torch has a kernel for it, or a wider one."""
    lanes: int
    """Numbers drawn for each element."""
    draw: Callable[[Tensor, Generator], object]


def _drawn_as(spec: Draw) -> DType:
    computed = spec.element.computed_as
    return DType.FLOAT32 if computed.byte_length == 1 else computed


@singledispatch
def recipe(spec: Draw) -> Recipe:
    raise NotImplementedError(f"no recipe for {spec.op}")


@recipe.register
def _rand(spec: Rand) -> Recipe:
    drawn, low, high = _drawn_as(spec), float(spec.low), float(spec.high)
    if max(-low, high, high - low) > drawn.number.max:
        low, high = spec.rounded_bounds  # torch checks the bounds before it rounds them.
    widened = drawn is not spec.element.computed_as
    ceiling = spec.number.below(spec.rounded_bounds[1]) if widened else None

    def draw(numbers: Tensor, generator: Generator) -> None:
        numbers.uniform_(low, high, generator=generator)
        if ceiling is not None:
            numbers.clamp_(max=ceiling)  # Narrowing would round some values up to `high`.

    return Recipe(TORCH[drawn], spec.element.lanes, draw)


@recipe.register
def _randn(spec: Randn) -> Recipe:
    mean, std = float(spec.mean), spec.component_std
    return Recipe(
        TORCH[_drawn_as(spec)],
        spec.element.lanes,
        lambda numbers, generator: numbers.normal_(mean, std, generator=generator),
    )


@recipe.register
def _randint(spec: Randint) -> Recipe:
    return Recipe(
        TORCH[spec.element] if spec.element in _INTEGER_KERNELS else torch.int64,
        1,
        lambda numbers, generator: numbers.random_(spec.low, spec.high, generator=generator),
    )


@recipe.register
def _randperm(spec: Randperm) -> Recipe:
    return Recipe(
        torch.int64,
        1,
        lambda numbers, generator: torch.randperm(spec.n, generator=generator, out=numbers),
    )
