"""Number formats as data: what each can hold, and how a value rounds into it."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property


@dataclass(frozen=True)
class IntFormat:
    bits: int
    min: int
    max: int

    @classmethod
    def signed(cls, bits: int) -> "IntFormat":
        return cls(bits, -(1 << bits - 1), (1 << bits - 1) - 1)

    @classmethod
    def unsigned(cls, bits: int) -> "IntFormat":
        return cls(bits, 0, (1 << bits) - 1)

    def holds_integers(self, first: int, last: int) -> bool:
        return self.min <= first and last <= self.max


@dataclass(frozen=True)
class FloatFormat:
    exponent_bits: int
    mantissa_bits: int
    bias: int
    max: float
    nan_bits: int
    """The bits of the one NaN that is written, since torch's NaN varies with the CPU.

    In a format with no NaN, they are too wide to match any value.
    """
    has_infinity: bool = True
    has_sign: bool = True
    """False where every value is a positive power of two, so there is no zero either."""

    @cached_property
    def bits(self) -> int:
        return self.has_sign + self.exponent_bits + self.mantissa_bits

    @cached_property
    def has_nan(self) -> bool:
        return self.nan_bits.bit_length() <= self.bits

    @cached_property
    def precision(self) -> int:
        return self.mantissa_bits + 1

    @cached_property
    def smallest_normal(self) -> float:
        return 2.0 ** (self.has_sign - self.bias)

    @cached_property
    def min(self) -> float:
        return -self.max if self.has_sign else self.smallest_normal

    def nearest(self, value: float) -> float:
        """Round ties to even, through float32 if this is narrower. Overflow gives infinity."""
        return self._rounded(SINGLE.nearest(value) if self.bits < 32 else value)

    def is_moved_by_float32(self, value: float) -> bool:
        """Whether a cast through float32 gives another result than rounding once."""
        if not self.has_sign and self.min < value < 1.5 * self.min:
            return True  # From float32, torch rounds all of these upward.
        return math.isfinite(value) and self._rounded(value) != self.nearest(value)

    def _rounded(self, value: float) -> float:
        if value == 0 or not math.isfinite(value):
            return float(value)
        spacing = self._spacing(value)
        # An integer past 2^53 would be rounded twice on its way through a double.
        steps = Fraction(value) / Fraction(spacing) if abs(value) > 2**53 else value / spacing
        rounded = round(steps) * spacing
        return math.copysign(rounded if abs(rounded) <= self.max else math.inf, value)

    def below(self, value: float) -> float:
        """The largest value of this format that is less than `value`."""
        under = math.nextafter(value, -math.inf)
        spacing = self._spacing(under) if under else 1.0
        return math.floor(Fraction(under) / Fraction(spacing)) * spacing

    def value_of(self, bits: int) -> float:
        """The value that these bits stand for, with the sign bit clear."""
        exponent, mantissa = divmod(bits, 1 << self.mantissa_bits)
        is_top = exponent == 2**self.exponent_bits - 1
        if bits == self.nan_bits or (self.has_infinity and is_top):
            return math.nan if mantissa or not self.has_infinity else math.inf
        significand = mantissa + (exponent > 0) * 2**self.mantissa_bits
        return math.ldexp(significand, max(exponent, 1) - self.bias - self.mantissa_bits)

    def holds_integers(self, first: int, last: int) -> bool:
        if first == last:
            return self.nearest(first) == first
        return max(-first, last) <= min(2**self.precision, self.max)

    def _spacing(self, value: float) -> float:
        exponent = max(math.frexp(value)[1] - 1, self.has_sign - self.bias)
        return math.ldexp(1.0, exponent - self.mantissa_bits)


E2M1 = FloatFormat(2, 1, 1, 6.0, 0x10, has_infinity=False)
HALF = FloatFormat(5, 10, 15, 65504.0, 0x7E00)
SINGLE = FloatFormat(8, 23, 127, (2 - 2**-23) * 2.0**127, 0x7FC0_0000)
DOUBLE = FloatFormat(11, 52, 1023, (2 - 2**-52) * 2.0**1023, 0x7FF8 << 48)
