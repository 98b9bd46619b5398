"""What every op's spec has: a name, a dtype, a shape and perhaps a split."""

import math
from collections.abc import Iterable
from typing import Annotated, ClassVar, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    StrictBool,
    WithJsonSchema,
    model_validator,
)

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import FieldError, shown
from tensorwell_schemas.fitting import check_value, natural_dtype
from tensorwell_schemas.formats import FloatFormat
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.limits import enforce_rank
from tensorwell_schemas.model import Model, added, text
from tensorwell_schemas.numbers import Count, Finite, Index, Scalar
from tensorwell_schemas.spellings import parse_dtype
from tensorwell_schemas.splits import Split

REVISION = 2
"""Revision 1 rounded a float64 through float32, and had its own float32 and float64 `linspace`."""


def _name(value: object) -> str:
    name = text(value)
    if not name:
        raise ValueError("a name cannot be empty")
    if name == "__metadata__":
        raise ValueError("safetensors reserves the name __metadata__; choose another")
    return name


def within_rank_limit(value: object) -> object:
    if isinstance(value, list):
        enforce_rank(len(value))
    return value


def _positive(value: float) -> float:
    if value <= 0:
        raise ValueError(f"must be above 0, not {shown(value)}")
    return value


Name = Annotated[str, PlainValidator(_name), WithJsonSchema({"type": "string", "minLength": 1})]
Shape = Annotated[list[Count], Field(fail_fast=True), BeforeValidator(within_rank_limit)]
AnyDType = Annotated[DType, BeforeValidator(parse_dtype, json_schema_input_type=DType | str)]


class Quantization(Model):
    """A value x is stored as clamp(round_half_even(x / scale) + zero_point)."""

    scale: Annotated[Finite, AfterValidator(_positive)]
    """The distance between neighbouring stored values."""
    zero_point: Index = 0
    """The stored integer that stands for 0."""


class Overwrite(Model):
    """Sets a row-major range of the unsplit tensor to one value."""

    synonyms: ClassVar[dict[str, str]] = {"end": "stop", "value": "fill_value"}

    start: Count
    """The first element to set."""
    stop: Count
    """One past the last."""
    fill_value: Scalar
    """The value that they take."""


class Spec(Model):
    """One tensor to make. A subclass is an op: it gives the shape and checks its own values."""

    synonyms: ClassVar[dict[str, str]] = {
        "size": "shape",
        "generator": "seed",
        "value": "fill_value",
        "data": "values",
        "stop": "end",
        "type": "dtype",
    }

    default_dtype: ClassVar[DType | None] = DType.FLOAT32
    """The dtype when none is given. None if the op has no default of its own."""
    dtype_follows: ClassVar[tuple[str, ...]] = ()
    """If any, the fields whose widest value decides the dtype instead, as in torch."""
    is_random: ClassVar[bool] = False
    """Whether it takes numbers from a generator."""
    can_pack: ClassVar[bool] = False
    """Whether it can give a packed dtype, whose every element is two values."""
    revision: ClassVar[int] = REVISION
    """The arithmetic that makes its bytes. Only `as_of` gives an earlier one."""

    name: Name
    """The tensor's name in the file."""
    op: str
    dtype: AnyDType | None = None
    """The element type, in any known spelling. Left out, it is the op's usual one."""
    split: Split | None = None
    """Cut the tensor into parts."""
    quantization: Quantization | None = None
    """Required by the quantised dtypes, and refused by the others."""
    hidden: StrictBool = added(False)
    """Leave it out of the file. It still takes its turn at the generator, and can be copied."""
    overwrite: Annotated[list[Overwrite], Field(fail_fast=True)] | None = added(None)
    """Ranges to set afterwards, in order and not overlapping."""

    @property
    def resolved_dtype(self) -> DType:
        """The dtype, given or implied."""
        return self.dtype or self.usual_dtype()

    @property
    def dims(self) -> tuple[int, ...]:
        """The shape before any split."""
        raise NotImplementedError

    @property
    def numel(self) -> int:
        return math.prod(self.dims)

    @property
    def refers_back(self) -> bool:
        """Whether it names an earlier spec."""
        return False

    @property
    def passes(self) -> int:
        """How many whole tensors may be made to give this one."""
        return 1

    def renamed(self, name: str) -> Self:
        """A shallow copy under a valid name. It is several times quicker than `model_copy`."""
        copy, assign = object.__new__(type(self)), object.__setattr__
        assign(copy, "__dict__", {**self.__dict__, "name": name})
        assign(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__)
        assign(copy, "__pydantic_extra__", None)
        assign(copy, "__pydantic_private__", None)
        return copy

    def as_of(self, revision: int) -> Self:
        """A copy for the engine, with the arithmetic that a stored ETag stands for."""
        copy = self.renamed(self.name)
        copy.__dict__["revision"] = revision
        return copy

    def given_values(self) -> Iterable[complex]:
        """The values that the op stores as they are written."""
        return ()

    @property
    def was_corrected(self) -> bool:
        """Whether revision 1 may give other bytes, apart from any cast of a copy."""
        number = self.resolved_dtype.computed_as.number
        if not isinstance(number, FloatFormat) or number.bits >= 32:
            return False
        values = *self.given_values(), *(each.fill_value for each in self.overwrite or ())
        halves = (half for value in interruptible(values) for half in (value.real, value.imag))
        return any(isinstance(half, float) and number.is_moved_by_float32(half) for half in halves)

    def usual_dtype(self) -> DType:
        if self.default_dtype and not self.dtype_follows:
            return self.default_dtype
        fields = [getattr(self, name) for name in self.dtype_follows]
        return natural_dtype(v for f in fields for v in (f if isinstance(f, list) else [f]))

    def extremes(self) -> Iterable[complex]:
        """Values that bound the op's elements: a float dtype that holds these holds them all."""
        return [self.resolved_dtype.number.max]

    def check(self) -> None:
        """Raise a FieldError unless every element that the op can give fits the dtype."""

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        self.resolve()
        return self

    def resolve(self) -> None:
        """Fill in the dtype, and check the fields against each other."""
        self.dtype = self.resolved_dtype
        if self.dtype.is_packed:
            self._check_packed()
        self._check_quantization()
        self.check()
        dims = self.dims
        if self.split and self.hidden:
            raise FieldError("a hidden tensor has no parts; split a copy of it instead", "split")
        if self.split:
            self.split.check(dims)
        if self.overwrite:
            self._check_overwrites(self.overwrite)

    def _check_packed(self) -> None:
        packed = f"{self.dtype}, whose every element is two values"
        if not self.can_pack:
            instead = 'use zeros, empty, bytes, copy, cat or, with "rng": "portable", randn'
            raise FieldError(f"{self.op} has no meaning in {packed}; {instead}", "dtype")
        if not self.dims:
            raise FieldError(f"{packed}, needs one dimension at least; use [1]", "shape")
        if self.overwrite:
            raise FieldError(f"overwrite has no meaning in {packed}; use bytes", "overwrite")

    def _check_overwrites(self, ranges: list[Overwrite]) -> None:
        dtype, numel, previous = self.resolved_dtype, self.numel, 0
        for index, each in enumerate(ranges):
            if each.start < previous:
                detail = (
                    f"ranges must be in order and not overlap; the last one stops at {previous}"
                )
                raise FieldError(detail, "overwrite", index, "start")
            if not each.start <= each.stop <= numel:
                detail = (
                    f"stop must be from start, {shown(each.start)}, "
                    f"to the number of elements, {shown(numel)}"
                )
                raise FieldError(detail, "overwrite", index, "stop")
            check_value(each.fill_value, dtype, "overwrite", index, "fill_value")
            previous = each.stop

    def _check_quantization(self) -> None:
        dtype, number = self.resolved_dtype, self.resolved_dtype.number
        if self.quantization is None:
            if dtype.is_quantized:
                raise FieldError(f'{dtype} needs "quantization": {{"scale": ...}}', "quantization")
        elif not dtype.is_quantized:
            raise FieldError(
                f"{dtype} is not quantised; use qint8, quint8 or qint32", "quantization"
            )
        elif not number.min <= self.quantization.zero_point <= number.max:
            detail = f"{dtype} holds {number.min} to {number.max}"
            raise FieldError(detail, "quantization", "zero_point")


class Shaped(Spec):
    """An op that fills a given shape."""

    shape: Shape
    """The length of each dimension. `[]` is a scalar."""

    @property
    def dims(self) -> tuple[int, ...]:
        return tuple(self.shape)


class Reshapable(Spec):
    """An op that gives a flat sequence, which a shape may fold."""

    shape: Shape | None = None
    """Fold the sequence into this shape, which must have as many elements."""

    @property
    def length(self) -> int:
        raise NotImplementedError

    @property
    def dims(self) -> tuple[int, ...]:
        if self.shape is None:
            return (self.length,)
        if math.prod(self.shape) != self.length:
            detail = (
                f"{self.op} gives {shown(self.length)} elements, which this shape does not hold"
            )
            raise FieldError(detail, "shape")
        return tuple(self.shape)
