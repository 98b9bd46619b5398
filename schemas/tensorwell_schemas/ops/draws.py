"""Random ops."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, Literal

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import FieldError, shown
from tensorwell_schemas.fitting import check_has_zero, check_value, signed_float
from tensorwell_schemas.formats import FloatFormat
from tensorwell_schemas.model import added
from tensorwell_schemas.numbers import Count, Finite, Positive, Seed, WideInteger
from tensorwell_schemas.spec import Name, Reshapable, Shaped, Spec

MOST_ROUNDS = 128
"""torch draws in rounds only if each settles 30% of the elements, so it never needs more."""
_TRUNCATED_DTYPES = DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32, DType.FLOAT64


class Draw(Spec):
    """An op that uses a generator."""

    is_random: ClassVar[bool] = True

    seed: Seed | None = None
    """Gives this tensor a generator of its own, and leaves the request's alone."""
    after: Name | None = added(None)
    """Goes on with the generator of this earlier spec, which has its own `seed` or an `after`."""

    @property
    def refers_back(self) -> bool:
        return self.after is not None

    @property
    def shares_generator(self) -> bool:
        """Whether it draws from the request's generator."""
        return self.seed is None and self.after is None

    @property
    def underlying(self) -> "Draw":
        """The draw that each of its passes takes from the generator."""
        return self

    def _check_exact(self, first: int, last: int, field: str) -> None:
        dtype = self.resolved_dtype
        check_has_zero(self.op, dtype)
        exact = dtype.computed_as.number.holds_integers(first, last)
        if exact and self.quantization:
            per_unit, zero = 1 / self.quantization.scale, self.quantization.zero_point
            exact = per_unit.is_integer() and dtype.number.holds_integers(
                first * int(per_unit) + zero, last * int(per_unit) + zero
            )
        if not exact:
            detail = (
                f"{self.op} can give any integer from {shown(first)} to {shown(last)}, "
                f"and {dtype} does not hold them all exactly; use a wider dtype"
            )
            raise FieldError(detail, field)


class Rand(Draw, Shaped):
    """Uniform from `low` up to `high`, as `uniform_(low, high)`."""

    op: Literal["rand"]
    low: Finite = 0
    """The least value."""
    high: Finite = 1
    """The upper bound, never reached."""

    def extremes(self) -> Iterable[complex]:
        return self.low, self.high

    @property
    def number(self) -> FloatFormat:
        return signed_float(self.op, self.resolved_dtype)

    @property
    def rounded_bounds(self) -> tuple[float, float]:
        number = self.number
        return number.nearest(float(self.low)), number.nearest(float(self.high))

    def check(self) -> None:
        low, high = self.rounded_bounds
        check_value(float(self.low), self.resolved_dtype, "low")
        check_value(float(self.high), self.resolved_dtype, "high")
        if low >= high:
            detail = (
                f"high must be above low, but in {self.resolved_dtype} they are {high} and {low}"
            )
            raise FieldError(detail, "high")
        if high - low > self.number.max:
            raise FieldError(
                f"high - low overflows {self.resolved_dtype}; narrow the bounds", "high"
            )


class Randn(Draw, Shaped):
    """Normally distributed, as `normal_(mean, std)`."""

    can_pack: ClassVar[bool] = True

    op: Literal["randn"]
    mean: Finite = 0
    """The mean."""
    std: Finite = 1
    """The standard deviation."""

    def extremes(self) -> Iterable[complex]:
        return [abs(self.mean) + 10.0 * self.std]

    @property
    def component_std(self) -> float:
        """As in torch, the two halves of a complex value share the variance."""
        return self.std / math.sqrt(2) if self.resolved_dtype.is_complex else float(self.std)

    def check(self) -> None:
        number = signed_float(self.op, self.resolved_dtype)
        if self.std < 0:
            raise FieldError(f"std cannot be negative, but is {shown(self.std)}", "std")
        if self.resolved_dtype.is_packed:  # Its values saturate, so any std will do.
            check_value(float(self.mean), DType.FLOAT32, "mean")
        elif math.isinf(number.nearest(abs(self.mean) + 10.0 * self.std)):
            detail = (
                f"|mean| + 10 * std must fit {self.resolved_dtype}, which ends at {number.max:g}"
            )
            raise FieldError(detail, "mean" if abs(self.mean) > number.max else "std")


class Randint(Draw, Shaped):
    """Uniform integers from `low` up to `high`."""

    default_dtype: ClassVar[DType | None] = DType.INT64

    op: Literal["randint"]
    low: WideInteger = 0
    """The least value."""
    high: WideInteger
    """One more than the greatest value."""

    def extremes(self) -> Iterable[complex]:
        return self.low, self.high - 1

    def check(self) -> None:
        if self.low >= self.high:
            raise FieldError(f"high must be above low, which is {shown(self.low)}", "high")
        if self.low < -(2**63) or self.high > 2**64:
            raise FieldError("randint draws from -2^63 up to 2^64", "high")
        below = self.low < self.resolved_dtype.computed_as.number.min
        self._check_exact(self.low, self.high - 1, "low" if below else "high")


class Randperm(Draw, Reshapable):
    """The integers from 0 up to `n`, in random order."""

    default_dtype: ClassVar[DType | None] = DType.INT64

    op: Literal["randperm"]
    n: Count
    """How many integers."""

    def extremes(self) -> Iterable[complex]:
        return [self.n - 1]

    @property
    def length(self) -> int:
        return self.n

    def check(self) -> None:
        # An n past 2^63 is left to the size limits, which name the real trouble.
        self._check_exact(0, min(max(self.n, 1), 2**63) - 1, "n")


class Bernoulli(Draw, Shaped):
    """1 with probability `p`, and otherwise 0, as `bernoulli_(p)`."""

    default_dtype: ClassVar[DType | None] = DType.BOOL

    op: Literal["bernoulli"]
    p: Finite
    """The probability of a 1."""

    def extremes(self) -> Iterable[complex]:
        return [1]

    def check(self) -> None:
        if not 0 <= self.p <= 1:
            raise FieldError(f"p is a probability, from 0 to 1, not {shown(self.p)}", "p")
        self._check_exact(0, 1, "dtype")


def before_erfinv(mean: float, std: float, low: float, high: float) -> tuple[float, float]:
    """2 cdf - 1 at each bound. That is `erf`, but the detour rounds as torch's code does."""
    scores = ((float(bound) - mean) / std for bound in (low, high))
    first, last = (2 * ((1 + math.erf(score / math.sqrt(2))) / 2) - 1 for score in scores)
    return first, last


class TruncNormal(Draw, Shaped):
    """Normally distributed from `low` to `high`, as `trunc_normal_(mean, std, low, high)`."""

    synonyms: ClassVar[dict[str, str]] = {**Spec.synonyms, "a": "low", "b": "high"}

    op: Literal["trunc_normal"]
    mean: Finite = 0
    """The mean before truncation."""
    std: Finite = 1
    """The standard deviation before truncation."""
    low: Finite = -2
    """The least value."""
    high: Finite = 2
    """The greatest value."""
    rounds: Positive | None = None
    """Redraw what is out of bounds, in this many whole draws, as torch 2.16 does. Left out, one
    uniform draw is mapped by `erfinv`, as in timm and torch 2.11."""

    def extremes(self) -> Iterable[complex]:
        return self.low, self.high

    @property
    def passes(self) -> int:
        return self.rounds or 1

    @cached_property
    def underlying(self) -> Draw:
        alike: dict[str, Any] = {"name": self.name, "shape": self.shape, "dtype": self.dtype}
        if self.rounds:
            return Randn.model_construct(None, op="randn", mean=self.mean, std=self.std, **alike)
        low, high = self._uniform_bounds
        return Rand.model_construct(None, op="rand", low=low, high=high, **alike)

    @property
    def _uniform_bounds(self) -> tuple[float, float]:
        return before_erfinv(self.mean, self.std, self.low, self.high)

    def check(self) -> None:
        if (dtype := self.resolved_dtype) not in _TRUNCATED_DTYPES:
            instead = f"use one of {', '.join(_TRUNCATED_DTYPES)}"
            raise FieldError(f"{self.op} has no meaning in {dtype}; {instead}", "dtype")
        number = signed_float(self.op, dtype)
        if self.std <= 0:
            raise FieldError(f"std must be above 0, not {shown(self.std)}", "std")
        sizes = {"low": abs(self.low), "high": abs(self.high), "mean": abs(self.mean)}
        for field, size in {**sizes, "std": abs(self.mean) + 10.0 * self.std}.items():
            if size > number.max:
                what = "|mean| + 10 * std" if field == "std" else field
                raise FieldError(f"{what} must fit {dtype}, which ends at {number.max:g}", field)
        if self.low >= self.high:
            raise FieldError(f"high must be above low, which is {shown(self.low)}", "high")
        if self.passes > MOST_ROUNDS:
            detail = f"rounds is at most {MOST_ROUNDS}, not {shown(self.rounds)}"
            raise FieldError(detail, "rounds")
        if not self.rounds and len({*map(number.nearest, self._uniform_bounds)}) == 1:
            detail = f"the chance of a value from low to high is too small to draw in {dtype}"
            raise FieldError(f"{detail}; widen them, or move them toward the mean", "high")
