"""From the numbers that an op yields to the bytes that a dtype stores."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tensorwell_app.engine.narrowing import E2M1_STEPS
from tensorwell_app.engine.sources import CPU, Source, elements_per_step, in_steps
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.formats import FloatFormat, IntFormat
from tensorwell_schemas.interruption import cancel_point
from tensorwell_schemas.patches import Patch
from tensorwell_schemas.spec import Spec

TORCH: dict[DType, torch.dtype] = {dtype: getattr(torch, dtype.value) for dtype in DType}
# Moving bits as plain integers works for every dtype, on every device, and never touches a NaN.
WORDS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_LITERALS_PER_STEP = 2**13
_DROPPED = 2**39 - 1


def wrapped(value: int, bits: int = 64) -> int:
    """The signed integer with the same low bits."""
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def unwrapped(integers: Tensor, greatest: int, spec: Spec) -> Tensor:
    """View wrapped int64 values as unsigned if a float dtype needs their true magnitude."""
    unsigned = greatest >= 2**63 and not spec.resolved_dtype.is_integral
    return integers.view(torch.uint64) if unsigned else integers


def store(numbers: Tensor, spec: Spec, out: Tensor) -> None:
    """Write flat `numbers` into the bytes `out`, in the spec's dtype.

    A complex element takes two numbers, or one as its real part.
    """
    dtype = spec.resolved_dtype
    if dtype.is_packed:
        out.copy_(_packed(numbers))
        return
    computed, width = dtype.computed_as, dtype.number.bits // 8
    if isinstance(computed.number, FloatFormat) and computed.number.bits < 64:
        numbers = numbers if numbers.dtype == TORCH[computed] else numbers.to(torch.float32)
    if spec.quantization:
        # The divisor is a tensor because CUDA divides by a Python number by multiplying by its
        # reciprocal.
        scale = numbers.new_full((1,), float(spec.quantization.scale), dtype=torch.float64)
        numbers = numbers.to(torch.float64).div_(scale).round_().add_(spec.quantization.zero_point)
        numbers = numbers.clamp_(dtype.number.min, dtype.number.max).to(torch.int64)
    target = out.view(WORDS[width] if isinstance(dtype.number, IntFormat) else TORCH[computed])
    if len(target) > len(numbers):
        target = target.zero_()[::2]
    target.copy_(numbers)


def for_one_rounding(numbers: Tensor, spec: Spec) -> Tensor:
    """float64 values, changed so that passing through float32 in `store` does not move them.

    Each keeps 14 bits, the last of which is set if any was dropped. That is enough to round to any
    narrower float, and float32 holds it exactly, even among bfloat16's subnormals.
    """
    number = spec.resolved_dtype.computed_as.number
    if not isinstance(number, FloatFormat) or number.bits >= 32:
        return numbers
    if not number.has_infinity:  # Some torches give NaN for a value just past the largest.
        numbers = numbers.clamp(-number.max, number.max)
    if spec.revision == 1:
        return numbers
    if not number.has_sign:  # torch rounds every float32 above the least e8m0 upward.
        numbers = numbers.masked_fill(numbers < 1.5 * number.min, 0)
    bits = numbers.view(torch.int64)
    odd = (bits & _DROPPED).add_(_DROPPED).bitwise_or_(bits).bitwise_and_(~_DROPPED)
    return odd.view(torch.float64)


def _packed(numbers: Tensor) -> Tensor:
    """float32 values as pairs of float4, which torch cannot cast to."""
    bits = torch.bucketize(numbers.abs(), numbers.new_tensor(E2M1_STEPS), right=True)
    bits.add_(numbers.signbit(), alpha=8)
    return bits[::2] | bits[1::2] << 4


def numbers_per_element(spec: Spec, made_as: DType) -> int:
    """Floats fill both halves of a complex element, and integers only the real one."""
    return 1 if made_as.is_integral else spec.resolved_dtype.components


def from_numbers(spec: Spec, made_as: DType, fill_numbers: Source) -> Source:
    """A source of the spec's elements on the CPU, from a source of plain numbers of `made_as`."""
    each = numbers_per_element(spec, made_as)
    if made_as is spec.resolved_dtype.component and not spec.quantization:
        return lambda patch, out: fill_numbers(patch.scaled(each), out)

    def fill(patch: Patch, out: Tensor) -> None:
        numbers = torch.empty(patch.size * each, dtype=TORCH[made_as])
        fill_numbers(patch.scaled(each), numbers.view(torch.uint8))
        store(numbers, spec, out)

    return in_steps(fill, elements_per_step(CPU))


def literals(values: Sequence[complex], spec: Spec) -> Tensor:
    """Encode validated values in the spec's dtype, on the CPU, as one row of words for each."""
    if len(values) > _LITERALS_PER_STEP:
        starts = range(0, len(values), _LITERALS_PER_STEP)
        return torch.cat([literals(values[at : at + _LITERALS_PER_STEP], spec) for at in starts])
    cancel_point()
    dtype = spec.resolved_dtype
    number, word = dtype.computed_as.number, WORDS[dtype.number.bits // 8]
    reals = [value.real for value in values]
    if dtype.is_complex:
        reals = [half for value in values for half in (value.real, value.imag)]
    out = torch.empty(len(reals), dtype=word)
    if isinstance(number, IntFormat):
        numbers = torch.tensor([wrapped(int(real)) for real in reals], dtype=torch.int64)
    else:
        # A double may not hold a large integer, so that is rounded here, as torch's `full` does.
        rounded = [number.nearest(r) if isinstance(r, int) and abs(r) > 2**24 else r for r in reals]
        numbers = for_one_rounding(torch.tensor(rounded, dtype=torch.float64), spec)
    store(numbers, spec, out.view(torch.uint8))
    if isinstance(dtype.number, FloatFormat):
        out.masked_fill_(numbers.isnan(), wrapped(dtype.number.nan_bits, dtype.number.bits))
    return out.view(-1, dtype.components)
