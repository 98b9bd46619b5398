"""Evenly spaced values, which are the same on every machine."""

import math
from collections.abc import Iterable
from typing import ClassVar, Literal, NamedTuple

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import FieldError, shown
from tensorwell_schemas.fitting import check_value, signed_float
from tensorwell_schemas.formats import DOUBLE, SINGLE
from tensorwell_schemas.numbers import Count, Finite, whole
from tensorwell_schemas.spec import Reshapable


class Line(NamedTuple):
    """Element i is start + i * step, and the final one is `last`.

    They are all ints or all floats, except in an integer `linspace` whose step is not whole.
    """

    start: float
    step: float
    last: float


class Ramp(Reshapable):
    """An op whose elements lie on a line."""

    def line(self) -> Line:
        """The line that the elements lie on. The ramp must have at least one element."""
        raise NotImplementedError

    def extremes(self) -> Iterable[complex]:
        return self.line()[::2] if self.length else []

    def check(self) -> None:
        if self.length:
            line = self.line()
            check_value(line.start, self.resolved_dtype, "start")
            check_value(line.last, self.resolved_dtype, "end")

    def _whole(self, value: float, field: str) -> int:
        try:
            return whole(value)
        except ValueError as error:
            raise FieldError(
                f"{error}, so {self.op} cannot be {self.resolved_dtype}", field
            ) from None


def _distance(start: float, end: float) -> float:
    distance = float(end) - float(start)
    if math.isinf(distance):
        raise FieldError("end - start overflows a double", "end")
    return distance


class Arange(Ramp):
    """From `start` up to `end`, which is left out, in steps of `step`."""

    dtype_follows: ClassVar[tuple[str, ...]] = ("start", "end", "step")

    op: Literal["arange"]
    start: Finite = 0
    """The first value."""
    end: Finite
    """Where to stop, not included."""
    step: Finite = 1
    """The distance between values."""

    @property
    def _has_integer_arguments(self) -> bool:
        return all(isinstance(number, int) for number in (self.start, self.end, self.step))

    @property
    def length(self) -> int:
        if self.step == 0:
            raise FieldError("step cannot be 0", "step")
        if self.end != self.start and (self.end > self.start) != (self.step > 0):
            detail = f"a step of {shown(self.step)} leads away from end; change its sign"
            raise FieldError(detail, "step")
        if self._has_integer_arguments:
            return int(-((self.start - self.end) // self.step))
        steps = _distance(self.start, self.end) / self.step
        return math.ceil(min(max(steps, 0), DOUBLE.max))

    def line(self) -> Line:
        steps = self.length - 1
        if not (self._has_integer_arguments or self.resolved_dtype.is_integral):
            return Line(float(self.start), float(self.step), steps * float(self.step) + self.start)
        start = self._whole(self.start, "start")
        step = self._whole(self.step, "step") if steps else 0
        low, high = sorted((start, start + steps * step))
        if not any(t.number.holds_integers(low, high) for t in (DType.INT64, DType.UINT64)):
            detail = "these integers pass 64 bits; for a float dtype, write end as a decimal"
            raise FieldError(detail, "end")
        return Line(start, step, start + steps * step)


class Linspace(Ramp):
    """`steps` evenly spaced values from `start` to `end`, both included."""

    op: Literal["linspace"]
    start: Finite
    """The first value."""
    end: Finite
    """The last value."""
    steps: Count
    """How many values."""

    @property
    def length(self) -> int:
        return self.steps

    @property
    def follows_torch(self) -> bool:
        """Whether it is a float `linspace` with torch's own arithmetic, which must not overflow."""
        if self.resolved_dtype not in (DType.FLOAT32, DType.FLOAT64) or self.steps < 2:
            return False
        rounded = SINGLE.nearest if self.resolved_dtype is DType.FLOAT32 else float
        return math.isfinite(rounded(rounded(self.end) - rounded(self.start)))

    @property
    def was_corrected(self) -> bool:
        return self.follows_torch or super().was_corrected

    def line(self) -> Line:
        gaps, last = (self.steps - 1, self.end) if self.steps > 1 else (1, self.start)
        if not self.resolved_dtype.is_integral:
            return Line(float(self.start), _distance(self.start, last) / gaps, float(last))
        start, last = self._whole(self.start, "start"), self._whole(last, "end")
        if (last - start) % gaps:
            return Line(start, _distance(start, last) / gaps, last)
        return Line(start, (last - start) // gaps, last)


class Logspace(Ramp):
    """`base` to the power of `steps` evenly spaced values from `start` to `end`, both included."""

    op: Literal["logspace"]
    start: Finite
    """The first exponent."""
    end: Finite
    """The last exponent."""
    steps: Count
    """How many values."""
    base: Finite = 10
    """The number to raise, above 0."""

    @property
    def length(self) -> int:
        return self.steps

    def line(self) -> Line:
        """The line of the exponents."""
        gaps, last = (self.steps - 1, self.end) if self.steps > 1 else (1, self.start)
        return Line(float(self.start), _distance(self.start, last) / gaps, float(last))

    def extremes(self) -> Iterable[complex]:
        # The margin allows for the engine's last digits differing from those of `math`.
        powers = [x * math.log2(self.base) + 1e-12 for x in self.line()[::2]] if self.steps else []
        return [2**power if power < 1024 else math.inf for power in powers]

    def check(self) -> None:
        number = signed_float(self.op, self.resolved_dtype)
        if self.base <= 0:
            raise FieldError(f"base must be above 0, not {shown(self.base)}", "base")
        for field, value in zip(("start", "end"), self.extremes(), strict=False):
            if math.isinf(number.nearest(value.real)):
                detail = f"base to this power overflows {self.resolved_dtype}, which ends at"
                raise FieldError(f"{detail} {number.max:g}", field)
