"""The ops that draw nothing: one function each, from a spec to its source."""

import math
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import singledispatch

import torch
from torch import Tensor

from tensorwell_app.engine.diagonals import diagonals
from tensorwell_app.engine.encoding import literals, store
from tensorwell_app.engine.ramps import on_line, ramp
from tensorwell_app.engine.sources import (
    Source,
    elements_per_step,
    gather,
    in_steps,
)
from tensorwell_schemas.ops import (
    Bytes,
    Empty,
    Eye,
    Full,
    Logspace,
    Ones,
    Ramp,
    Tril,
    Triu,
    Values,
    Zeros,
)
from tensorwell_schemas.patches import Patch
from tensorwell_schemas.spec import Spec


@dataclass(frozen=True)
class Constant:
    """A source whose patches are all alike, so that one block can be sent again and again."""

    words: Tensor

    def __call__(self, patch: Patch, out: Tensor) -> None:
        out.view(self.words.dtype).view(patch.size, -1).copy_(self.words)


@singledispatch
def factory(spec: Spec, device: torch.device) -> Source:
    raise NotImplementedError(f"no factory for {spec.op}")


@factory.register
def _zeros(spec: Zeros | Empty, device: torch.device) -> Source:
    if spec.resolved_dtype.is_packed:
        return Constant(torch.zeros(1, 1, dtype=torch.uint8, device=device))
    return Constant(literals([0], spec).to(device))


@factory.register
def _ones(spec: Ones, device: torch.device) -> Source:
    return Constant(literals([1], spec).to(device))


@factory.register
def _full(spec: Full, device: torch.device) -> Source:
    return Constant(literals([spec.fill_value], spec).to(device))


@factory.register
def _values(spec: Values, device: torch.device) -> Source:
    words, components = literals(spec.values, spec).view(-1), spec.resolved_dtype.components

    def fill(patch: Patch, out: Tensor) -> None:
        out.view(words.dtype).copy_(gather(words, patch, components))

    return fill


@factory.register
def _bytes(spec: Bytes, device: torch.device) -> Source:
    data, width = torch.frombuffer(bytearray(spec.data), dtype=torch.uint8), spec.dtype.byte_length

    def fill(patch: Patch, out: Tensor) -> None:
        out.copy_(gather(data, patch, width))

    return fill


@factory.register
def _ramp(spec: Ramp, device: torch.device) -> Source:
    return ramp(spec, device)


@factory.register
def _logspace(spec: Logspace, device: torch.device) -> Source:
    """2^(x log2 base) from adds and multiplies alone, since `pow` differs between machines.

    Each number is kept as a double and the error left in it, so 10^2 is exactly 100 in float64 too.
    """

    def with_error(value: Fraction) -> tuple[float, float]:
        return float(value), float(value - Fraction(float(value)))

    def product(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        a_top, b_top = ((x.view(torch.int64) & -(2**27)).view(torch.float64) for x in (a, b))
        rounded, a_rest, b_rest = a * b, a - a_top, b - b_top
        return rounded, a_top * b_top - rounded + a_top * b_rest + a_rest * b_top + a_rest * b_rest

    ln_2, ln_base = (Fraction(Context(prec=50).ln(Decimal(x))) for x in (2, spec.base))
    log_base, log_error = with_error(ln_base / ln_2)
    # Beyond this exponent, a power underflows or overflows a double.
    reach = 1100 / (abs(log_base) or 1)
    series = [with_error(ln_2**k / math.factorial(k)) for k in reversed(range(20))]

    def fill(patch: Patch, out: Tensor) -> None:
        x = on_line(spec, patch, device).clamp_(-reach, reach)
        exponent, exponent_error = product(x, torch.full_like(x, log_base))
        whole = exponent.round()
        rest, rest_error = exponent - whole, exponent_error + x * log_error
        power = error = torch.zeros_like(x)
        for coefficient, coefficient_error in series:
            term, term_error = product(power, rest)
            error = term_error + power * rest_error + error * rest + coefficient_error
            power = term + coefficient
            error += coefficient - power + term
        power += error
        # In two steps, because 2^whole itself may be too large or too small for a double.
        for half in (whole.long() >> 1, whole.long() + 1 >> 1):
            power *= (half + 1023 << 52).view(torch.float64)
        store(power, spec, out)

    return in_steps(fill, elements_per_step(device))


@factory.register
def _eye(spec: Eye, device: torch.device) -> Source:
    return diagonals(spec, device, 1, spec.diagonal, spec.diagonal)


@factory.register
def _tril(spec: Tril, device: torch.device) -> Source:
    return diagonals(spec, device, spec.fill_value, -spec.shape[-2], spec.diagonal)


@factory.register
def _triu(spec: Triu, device: torch.device) -> Source:
    return diagonals(spec, device, spec.fill_value, spec.diagonal, spec.shape[-1])
