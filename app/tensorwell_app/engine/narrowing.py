"""Storing a kernel's numbers in a narrower dtype while they are still in the CPU's cache."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import float32, int32, int64, uint8, uint16, uint32

from tensorwell_app.engine.jit import copy, helper, shift_right
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.formats import E2M1, SINGLE, FloatFormat


class Storage(NamedTuple):
    """How a kernel stores each number."""

    width: int
    """The bytes of each stored number."""
    mantissa_bits: int = 0
    """This field and those after it apply only to floats."""
    bias: int = 0
    has_negative_zero: bool = True
    is_packed: bool = False
    """Whether two numbers share each byte."""
    from_integers: bool = False
    """Whether the kernel makes integers, which the float must hold exactly."""

    @classmethod
    def of(cls, dtype: DType, made_as: DType = DType.FLOAT32) -> "Storage":
        number = dtype.number
        if not isinstance(number, FloatFormat):
            return cls(number.bits // 8)
        if dtype.is_packed:
            return cls(1, is_packed=True)
        has_negative_zero = number.nan_bits != 1 << number.bits - 1
        storage = cls(number.bits // 8, number.mantissa_bits, number.bias, has_negative_zero)
        return storage._replace(from_integers=made_as.is_integral)


def narrowed(made_as: DType, dtype: DType) -> DType:
    """The dtype that a kernel of `made_as` numbers can store directly, on the way to `dtype`."""
    if made_as is DType.INT64 and dtype.is_signed_float and dtype is not DType.FLOAT64:
        return dtype
    alike = made_as.is_integral == dtype.is_integral and not dtype.is_quantized
    return dtype.component if alike else made_as


def least_that_rounds_to(value: float, number: FloatFormat) -> float32:
    """The least float32 that the format `number` rounds to `value`."""
    if number.bits == 32:
        return float32(value)
    halfway = float32((number.below(value) + value) / 2)
    is_tie_upward = number.nearest(float(halfway)) == value
    return halfway if is_tie_upward else np.nextafter(halfway, float32(math.inf))


_MANTISSA, _BIAS = SINGLE.mantissa_bits, SINGLE.bias
E2M1_STEPS = tuple(least_that_rounds_to(E2M1.value_of(bits), E2M1) for bits in range(1, 8))
"""The rounding thresholds of float4.

The count of those that a magnitude reaches is the bits of the nearest float4, which saturates.
"""


@helper
def _round_floats(out: Any, numbers: Any, storage: Any) -> None:
    """Finite float32 values to the nearest narrow float, ties to even, as torch's casts do."""
    dropped = _MANTISSA - storage.mantissa_bits
    sign_bit = uint32(1 << 8 * storage.width - 1)
    rebias = (_BIAS - storage.bias) << _MANTISSA
    offset = uint32((1 << dropped - 1) - 1 - rebias)
    least_normal = int32(rebias + (1 << _MANTISSA))
    # Adding this float leaves a subnormal's bits, correctly rounded, at the bottom of the sum.
    aligner = uint32(least_normal + (dropped << _MANTISSA))
    zero_sign = sign_bit if storage.has_negative_zero else uint32(0)
    for i in range(len(out)):
        bits = float32(numbers[i]).view(uint32)
        size = uint32(bits & uint32(2**31 - 1))
        odd = uint32(shift_right(size, dropped) & uint32(1))
        normal = shift_right(uint32(size + offset + odd), dropped)
        aligned = float32(size.view(float32) + aligner.view(float32)).view(uint32)
        rounded = uint32(aligned - aligner) if int32(size) < least_normal else normal
        sign = uint32(int32(bits) >> int32(31)) & (sign_bit if rounded else zero_sign)
        out[i] = rounded | sign


@helper
def _round_to_bfloat16(out: Any, numbers: Any) -> None:
    """bfloat16 has float32's exponent, which makes it several times quicker to round to."""
    for i in range(len(out)):
        bits = float32(numbers[i]).view(uint32)
        out[i] = uint32(bits + uint32(0x7FFF) + (bits >> uint32(16) & uint32(1))) >> uint32(16)


@helper
def _round_to_float4(number: Any) -> Any:
    bits = shift_right(float32(number).view(uint32), 31) << uint32(3)
    for step in E2M1_STEPS:
        bits += uint32(abs(number) >= step)
    return uint8(bits)


@helper
def _pack_float4(out: Any, numbers: Any) -> None:
    halves = np.empty(2 * len(out), uint8)
    for i in range(len(halves)):
        halves[i] = _round_to_float4(numbers[i])
    pairs = halves.view(uint16)
    for i in range(len(out)):
        out[i] = pairs[i] | pairs[i] >> uint16(4)


@helper
def narrow(out: Any, numbers: Any, storage: Any) -> None:
    """Store `numbers` in `out`, narrowed as `storage` says.

    Both arrays are bytes. `numbers` holds float32 or int64, whichever the kernel makes.
    """
    if storage.from_integers:
        floats = out if storage.width == 4 else np.empty(len(out) * 4 // storage.width, uint8)
        copy(floats.view(float32), numbers.view(int64))
        if storage.width == 4:
            return
        numbers = floats
    if storage.is_packed:
        _pack_float4(out, numbers.view(float32))
    elif storage.bias == _BIAS:
        _round_to_bfloat16(out.view(uint16), numbers.view(float32))
    elif storage.bias and storage.width == 2:
        _round_floats(out.view(uint16), numbers.view(float32), storage)
    elif storage.bias:
        _round_floats(out.view(uint8), numbers.view(float32), storage)
    elif storage.width == 4:
        copy(out.view(uint32), numbers.view(int64))
    elif storage.width == 2:
        copy(out.view(uint16), numbers.view(int64))
    else:
        copy(out.view(uint8), numbers.view(int64))
