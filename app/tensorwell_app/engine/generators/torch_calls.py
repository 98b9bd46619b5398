"""The torch call that defines each random op."""

from collections import deque
from collections.abc import Callable
from functools import singledispatch
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from tensorwell_app.engine.generators.truncation import truncate
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.interruption import cancel_point
from tensorwell_schemas.ops import Bernoulli, Draw, Rand, Randint, Randn, Randperm, TruncNormal

WIDE_RANGE = 2**28
"""`randint` takes two words for each number from this many choices up."""
_INTEGER_KERNELS = {DType.BOOL, DType.UINT8, DType.INT8, DType.INT16, DType.INT32}


class TorchCall(NamedTuple):
    dtype: DType
    """What is drawn: the spec's own dtype if torch has a kernel for it, or a wider one."""
    draw: Callable[[Tensor, Generator], object]
    """Fills a flat tensor of that dtype."""


def float_drawn_as(spec: Draw) -> DType:
    computed = spec.resolved_dtype.computed_as
    return DType.FLOAT32 if computed.byte_length == 1 else computed


def uniform_bounds(spec: Rand) -> tuple[float, float, float | None]:
    """The arguments of `uniform_`, and a ceiling if narrowing could round a value up to `high`."""
    drawn, low, high = float_drawn_as(spec), float(spec.low), float(spec.high)
    if max(-low, high, high - low) > drawn.number.max:
        low, high = spec.rounded_bounds  # torch checks the bounds before it rounds them.
    widened = drawn is not spec.resolved_dtype.computed_as
    return low, high, spec.number.below(spec.rounded_bounds[1]) if widened else None


def gpu_drawn_as(spec: Draw) -> DType:
    """The dtype that a GPU draws the spec in.

    Its width decides how a large draw is cut up, so it must be the one that torch would use.
    """
    dtype = spec.resolved_dtype
    is_plain = dtype.is_integral or (dtype.is_signed_float and dtype.byte_length > 1)
    if isinstance(spec, Bernoulli):  # torch has no `bernoulli_` for wide unsigned integers.
        is_plain &= dtype not in (DType.UINT16, DType.UINT32, DType.UINT64)
    return dtype if is_plain and isinstance(spec, Randint | Bernoulli) else torch_call(spec).dtype


@singledispatch
def torch_call(spec: Draw) -> TorchCall:
    raise NotImplementedError(f"no torch call for {spec.op}")


@torch_call.register
def _rand(spec: Rand) -> TorchCall:
    low, high, ceiling = uniform_bounds(spec)

    def draw(numbers: Tensor, generator: Generator) -> None:
        numbers.uniform_(low, high, generator=generator)
        if ceiling is not None:
            numbers.clamp_(max=ceiling)

    return TorchCall(float_drawn_as(spec), draw)


@torch_call.register
def _randn(spec: Randn) -> TorchCall:
    mean, std = float(spec.mean), spec.component_std
    return TorchCall(
        float_drawn_as(spec),
        lambda numbers, generator: numbers.normal_(mean, std, generator=generator),
    )


@torch_call.register
def _randint(spec: Randint) -> TorchCall:
    return TorchCall(
        spec.resolved_dtype if spec.resolved_dtype in _INTEGER_KERNELS else DType.INT64,
        lambda numbers, generator: numbers.random_(spec.low, spec.high, generator=generator),
    )


@torch_call.register
def _randperm(spec: Randperm) -> TorchCall:
    return TorchCall(
        DType.INT64,
        lambda numbers, generator: torch.randperm(spec.n, generator=generator, out=numbers),
    )


@torch_call.register
def _bernoulli(spec: Bernoulli) -> TorchCall:
    return TorchCall(
        DType.BOOL, lambda numbers, generator: numbers.bernoulli_(spec.p, generator=generator)
    )


@torch_call.register
def _trunc_normal(spec: TruncNormal) -> TorchCall:
    dtype, draw_one_pass = torch_call(spec.underlying)

    def draw(numbers: Tensor, generator: Generator) -> None:
        def redrawn(fresh: Tensor) -> Tensor:
            cancel_point()
            draw_one_pass(fresh, generator)
            return fresh

        fresh = torch.empty_like(numbers)
        later = (redrawn(fresh) for _ in range(1, spec.passes))
        truncate(spec, redrawn(numbers), later)
        deque(later, maxlen=0)  # A round that changes nothing still moves the generator on.

    return TorchCall(dtype, draw)
