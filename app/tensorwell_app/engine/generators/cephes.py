"""Cephes' single-precision log, sine and cosine, which give the same bits on every machine."""

import math
from typing import Any

from numpy import float32, int32, uint32

from tensorwell_app.engine.jit import fma, helper

# Coefficients, highest power first.
# fmt: off
_LOG = tuple(map(float32, (
    7.0376836292e-2, -1.1514610310e-1, 1.1676998740e-1, -1.2420140846e-1, 1.4249322787e-1,
    -1.6668057665e-1, 2.0000714765e-1, -2.4999993993e-1, 3.3333331174e-1,
)))
# fmt: on
_SINE = tuple(map(float32, (-1.9515295891e-4, 8.3321608736e-3, -1.6666654611e-1)))
_COSINE = tuple(map(float32, (2.443315711809948e-5, -1.388731625493765e-3, 4.166664568298827e-2)))
# These constants are split into pieces whose products with a small integer are exact.
_LN_2 = tuple(map(float32, (0.693359375, -2.12194440e-4)))
_QUARTER_PI = tuple(map(float32, (0.78515625, 2.4187564849853515625e-4, 3.77489497744594108e-8)))
_ROOT_HALF_BITS = int(float32(math.sqrt(0.5)).view(int32))


@helper
def _polynomial(coefficients: Any, x: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = fma(total, x, coefficient)
    return total


@helper
def log(x: Any) -> Any:
    """The natural log of a positive, normal float32.

    The multiply-adds are fused as torch's compiler fused them.
    """
    bits = float32(x).view(int32)
    exponent = int32(int32(bits - int32(_ROOT_HALF_BITS)) >> int32(23))
    x = int32(bits - int32(exponent << int32(23))).view(float32) - float32(1)
    square, scale = x * x, float32(exponent)
    rest = fma(_polynomial(_LOG, x) * x, square, scale * _LN_2[1])
    return fma(scale, _LN_2[0], x + fma(square, float32(-0.5), rest))


@helper
def cos_and_sin(angle: Any) -> Any:
    """The cosine and sine of a float32 angle from 0 to 2 pi."""
    octant = int32(int32(angle * float32(4 / math.pi)) + int32(1) & int32(-2))
    x = angle
    for piece in _QUARTER_PI:
        x = fma(float32(octant), -piece, x)
    square = x * x
    even = fma(_polynomial(_COSINE, square) * square, square, square * float32(-0.5)) + float32(1)
    odd = fma(_polynomial(_SINE, square) * square, x, x)
    cos, sin = (odd, even) if octant & int32(2) else (even, odd)
    cos_sign = uint32(uint32(octant + int32(2)) << uint32(29)) & uint32(2**31)
    sin_sign = uint32(uint32(octant) << uint32(29)) & uint32(2**31)
    return (
        uint32(float32(cos).view(uint32) ^ cos_sign).view(float32),
        uint32(float32(sin).view(uint32) ^ sin_sign).view(float32),
    )
