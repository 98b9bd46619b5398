"""`arange` and `linspace`: a kernel for the CPU, and torch's operations for a GPU."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy import float32, float64, int32, int64, uint8, uint64
from torch import Tensor

from tensorwell_app.engine.encoding import store, unwrapped, wrapped
from tensorwell_app.engine.jit import Kernel, convert, fma, helper
from tensorwell_app.engine.narrowing import Storage, narrow
from tensorwell_app.engine.sources import (
    Source,
    elements_per_step,
    in_steps,
    indices,
    is_worth_a_kernel,
)
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.formats import DOUBLE, SINGLE
from tensorwell_schemas.ops import Linspace, Ramp
from tensorwell_schemas.patches import Patch

_TILE = 2**10
_SHORTEST_RUN = 16
"""The kernel has a cost for each row, so torch's operations are quicker for shorter ones."""


def ramp(spec: Ramp, device: torch.device) -> Source:
    storage = Storage.of(spec.resolved_dtype)

    def by_kernel(patch: Patch, out: Tensor) -> None:
        if out.is_cpu:
            _fill(out.numpy(), patch, line, storage)
        else:
            by_kernel(patch, on_host := torch.empty(len(out), dtype=torch.uint8))
            out.copy_(on_host)

    # torch has no fused multiply-add among its operations, so these are always made on the CPU.
    if line := _from_both_ends(spec):
        return by_kernel
    by_torch = in_steps(_with_torch(spec, device), elements_per_step(device))
    if device.type == "cpu" and is_worth_a_kernel(spec.length) and (line := _from_start(spec)):
        return lambda patch, out: (by_kernel if patch.run >= _SHORTEST_RUN else by_torch)(
            patch, out
        )
    return by_torch


def _with_torch(spec: Ramp, device: torch.device) -> Source:
    start, step, last = spec.line()

    def fill(patch: Patch, out: Tensor) -> None:
        if isinstance(start, int):
            # Arithmetic that wraps is exact here, because every result fits 64 bits.
            numbers = indices(patch, device).mul_(wrapped(int(step))).add_(wrapped(start))
            store(unwrapped(numbers, max(start, int(last)), spec), spec, out)
        else:
            store(on_line(spec, patch, device), spec, out)

    return fill


def on_line(spec: Ramp, patch: Patch, device: torch.device) -> Tensor:
    """A ramp's float64 values."""
    start, step, last = spec.line()
    # Two operations, so that no device fuses them and rounds once.
    numbers = indices(patch, device).to(torch.float64).mul_(step).add_(start)
    if patch.last == spec.length - 1:
        numbers[-1] = last
    return numbers


def _from_start(spec: Ramp) -> Any:
    """The line that gives what `_with_torch` does, or None if the kernel cannot."""
    (start, step, last), dtype = spec.line(), spec.resolved_dtype
    if dtype.is_integral:
        return _Integers(8, wrapped(int(start)), wrapped(int(step)))
    is_exact = isinstance(start, float) or max(abs(start), abs(last)) <= 2**52
    if not (dtype.is_signed_float and is_exact):
        return None
    return _Floats(max(dtype.byte_length, 4), spec.length, float(start), float(step), float(last))


def _from_both_ends(spec: Ramp) -> Any:
    """The line of a `linspace` that follows torch's, or None for any other ramp."""
    (start, step, last), dtype, count = spec.line(), spec.resolved_dtype, spec.length
    if dtype.is_integral and not isinstance(step, int):
        least, most = float(dtype.number.min), dtype.number.max
        greatest = min(float(most), DOUBLE.below(float(most + 1)))
        return _Truncated(8, count, float(start), step, float(last), least, greatest)
    if not (isinstance(spec, Linspace) and spec.follows_torch) or spec.revision == 1:
        return None
    if dtype is DType.FLOAT64:
        return _Fused(8, count, start, step, last)
    start, last = SINGLE.nearest(spec.start), SINGLE.nearest(spec.end)
    step = float((float32(last) - float32(start)) / float32(SINGLE.nearest(count - 1)))
    return _Fused(4, count, start, step, last)


@helper
def _index(base: Any, offset: Any) -> Any:
    """base + offset as a double. AVX2 can convert vectors of 32-bit integers, but not of 64-bit."""
    low = base & 2**30 - 1
    return float64(base - low) + float64(int32(low + offset))


@helper
def _step_along(out: Any, first: Any, line: Any) -> None:
    for k in range(len(out)):
        out[k] = _index(first, k) * line.step + line.start
    if first + len(out) == line.length:
        out[len(out) - 1] = line.last


@helper
def _step_inward(out: Any, first: Any, line: Any) -> None:
    """As torch does: the first half counts up from the start, and the rest back from the end."""
    real = out.dtype.type
    start, step, last = real(line.start), real(line.step), real(line.last)
    rising = min(max(line.length // 2 - first, 0), len(out))
    for k in range(rising):
        out[k] = fma(step, real(_index(first, k)), start)
    falling, left = out[rising:], line.length - 1 - first - rising
    for k in range(len(falling)):
        falling[k] = fma(-step, real(_index(left, -k)), last)


# Each line fills the bytes `out` with numbers of `width` bytes, from element `first` on.
class _Integers(NamedTuple):
    width: int
    start: int
    step: int

    def convert(self, first: int, out: Any) -> None:
        numbers, base = out.view(uint64), uint64(self.start) + uint64(first) * uint64(self.step)
        for k in range(len(numbers)):
            numbers[k] = base
            base += uint64(self.step)


class _Floats(NamedTuple):
    width: int
    length: int
    start: float
    step: float
    last: float

    def convert(self, first: int, out: Any) -> None:
        if self.width == 8:
            _step_along(out.view(float64), first, self)
        else:
            _step_along(out.view(float32), first, self)


class _Fused(NamedTuple):
    width: int
    length: int
    start: float
    step: float
    last: float

    def convert(self, first: int, out: Any) -> None:
        if self.width == 8:
            _step_inward(out.view(float64), first, self)
        else:
            _step_inward(out.view(float32), first, self)


class _Truncated(NamedTuple):
    width: int
    length: int
    start: float
    step: float
    last: float
    least: float
    greatest: float

    def convert(self, first: int, out: Any) -> None:
        reals, integers = out.view(float64), out.view(int64)
        _step_inward(reals, first, self)
        if self.least >= -(2**31) and self.greatest < 2**31:  # This conversion has a vector form.
            for k in range(len(reals)):
                integers[k] = int32(min(max(reals[k], self.least), self.greatest))
            return
        for k in range(len(reals)):
            real = min(max(reals[k], self.least), self.greatest)
            integers[k] = int64(real - 2.0**64 if real >= 2.0**63 else real)


@Kernel
def _fill(out: Any, patch: Any, line: Any, storage: Any) -> None:
    tile, done = np.empty(_TILE * line.width, uint8), 0
    for row in range(patch.rows):
        for at in range(0, patch.run, _TILE):
            first, count = patch.first + row * patch.stride + at, min(_TILE, patch.run - at)
            target = out[done * storage.width : (done + count) * storage.width]
            numbers = target if line.width == storage.width else tile[: count * line.width]
            convert(line, first, numbers)
            if line.width != storage.width:
                narrow(target, numbers, storage)
            done += count
