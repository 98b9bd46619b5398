"""Ops whose elements are given outright: constants, literal values and masks."""

import math
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import FieldError, shown
from tensorwell_schemas.fitting import check_has_zero, check_value
from tensorwell_schemas.formats import FloatFormat
from tensorwell_schemas.model import added
from tensorwell_schemas.numbers import Base64, Count, Index, Scalar
from tensorwell_schemas.spec import AnyDType, Reshapable, Shaped, Spec

_UNSIGNED: dict[int, Literal["B", "H", "I", "Q"]] = {8: "B", 16: "H", 32: "I", 64: "Q"}


class Zeros(Shaped):
    """Every element is 0."""

    can_pack: ClassVar[bool] = True

    op: Literal["zeros"]

    def extremes(self) -> Iterable[complex]:
        return [0]


class Ones(Shaped):
    """Every element is 1."""

    op: Literal["ones"]

    def extremes(self) -> Iterable[complex]:
        return [1]


class Empty(Shaped):
    """Zeros: uninitialised memory would hand one caller's data to another."""

    can_pack: ClassVar[bool] = True

    op: Literal["empty"]

    def extremes(self) -> Iterable[complex]:
        return [0]


class Full(Shaped):
    """Every element is `fill_value`."""

    dtype_follows: ClassVar[tuple[str, ...]] = ("fill_value",)

    op: Literal["full"]
    fill_value: Scalar
    """The value of every element."""

    def given_values(self) -> Iterable[complex]:
        return [self.fill_value]

    def extremes(self) -> Iterable[complex]:
        return self.given_values()

    def check(self) -> None:
        check_value(self.fill_value, self.resolved_dtype, "fill_value")


class Values(Reshapable):
    """The listed values."""

    dtype_follows: ClassVar[tuple[str, ...]] = ("values",)

    op: Literal["values"]
    values: Annotated[list[Scalar], Field(fail_fast=True)]
    """A flat list in row-major order."""

    @property
    def length(self) -> int:
        return len(self.values)

    def given_values(self) -> Iterable[complex]:
        return self.values

    def extremes(self) -> Iterable[complex]:
        return self.given_values()

    def check(self) -> None:
        dtype = self.resolved_dtype
        for index, value in enumerate(self.values):
            check_value(value, dtype, "values", index)


class Bytes(Shaped):
    """The given bytes, as the file would store them."""

    default_dtype: ClassVar[DType | None] = None
    can_pack: ClassVar[bool] = True

    op: Literal["bytes"]
    dtype: AnyDType
    """The element type, in any known spelling."""
    data: Base64
    """The elements, row-major and little-endian."""

    def extremes(self) -> Iterable[complex]:
        number = self.dtype.number
        assert isinstance(number, FloatFormat)
        words = memoryview(self.data).cast(_UNSIGNED[number.bits])
        # With the sign cleared, a float's bits sort by magnitude, with NaN and infinity on top.
        for bits in sorted({word & (1 << number.bits - 1) - 1 for word in words}, reverse=True):
            yield (value := number.value_of(bits))
            if math.isfinite(value):
                return

    def check(self) -> None:
        if len(self.data) != (needed := self.numel * self.dtype.byte_length):
            detail = (
                f"this shape in {self.dtype} is {shown(needed)} bytes, "
                f"but data holds {len(self.data)}"
            )
            raise FieldError(detail, "data")
        if self.dtype is DType.BOOL and self.data.translate(None, b"\0\1"):
            raise FieldError("each byte of a bool tensor is 0 or 1", "data")


class Eye(Spec):
    """Ones on a diagonal, zeros elsewhere."""

    op: Literal["eye"]
    n: Count
    """Rows."""
    m: Count | None = None
    """Columns. Left out, it is `n`."""
    diagonal: Index = added(0)
    """Which diagonal: 0 is the main one, and positive is above it."""

    def extremes(self) -> Iterable[complex]:
        return [1]

    @property
    def dims(self) -> tuple[int, ...]:
        return self.n, self.n if self.m is None else self.m

    def check(self) -> None:
        check_has_zero(self.op, self.resolved_dtype)


class _Triangle(Shaped):
    diagonal: Index = 0
    """The triangle's edge: 0 is the main diagonal, and positive is above it."""
    fill_value: Scalar = 1
    """The value inside the triangle."""

    def given_values(self) -> Iterable[complex]:
        return [self.fill_value]

    def extremes(self) -> Iterable[complex]:
        return self.given_values()

    def check(self) -> None:
        if len(self.shape) < 2:
            raise FieldError(f"{self.op} needs at least two dimensions", "shape")
        check_has_zero(self.op, self.resolved_dtype)
        check_value(self.fill_value, self.resolved_dtype, "fill_value")


class Tril(_Triangle):
    """`fill_value` on and below a diagonal of the last two dimensions, zeros elsewhere."""

    op: Literal["tril"]


class Triu(_Triangle):
    """`fill_value` on and above a diagonal of the last two dimensions, zeros elsewhere."""

    op: Literal["triu"]
