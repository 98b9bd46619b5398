"""A signature, and the bodies of its two routes."""

from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainValidator,
    StrictBool,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import GenerateJsonSchema

from tensorwell_schemas.dtypes import DType, ForeignDType
from tensorwell_schemas.errors import FieldError, did_you_mean, shown
from tensorwell_schemas.fitting import check_value
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.model import Document, Model, Text, added, text
from tensorwell_schemas.numbers import Count, Finite, Seed, integer
from tensorwell_schemas.spec import AnyDType, Name, Shape, within_rank_limit
from tensorwell_schemas.spellings import is_text, parse_dtype

VERSION = 1


def _length(value: object) -> int | str | None:
    if value is None:
        return None
    if isinstance(value, str) and any(map(str.isalpha, value)):
        return text(value).strip()
    try:
        length = integer(value)
    except ValueError:
        raise ValueError(f'{shown(value)} is no length; write 768, "batch" or null') from None
    if length < -1:
        raise ValueError(f"a length is at least 0, or -1 for any, not {shown(length)}")
    return None if length == -1 else length


def _version(value: object) -> int:
    if integer(value) != VERSION:
        raise ValueError(f"this release reads version {VERSION} of signatures, not {shown(value)}")
    return VERSION


def _stored_dtype(spelling: object) -> DType | ForeignDType:
    return next((each for each in ForeignDType if each == spelling), None) or parse_dtype(spelling)


def _trimmed_keys(data: object) -> object:
    """As the names in a shape are."""
    if not isinstance(data, dict):
        return data
    _refuse_repeats(names := [text(key).strip() for key in interruptible(data)])
    return dict(zip(names, data.values(), strict=True))


def _refuse_repeats(names: Iterable[str], field: str | None = None) -> None:
    seen = set[str]()
    for index, name in enumerate(interruptible(names)):
        if name in seen:
            place = (field, index, "name") if field else ()
            raise FieldError(f"{shown(name)} is named twice; remove one", *place)
        seen.add(name)


_LENGTHS = [{"type": "integer", "minimum": -1}, {"type": "string"}, {"type": "null"}]
Length = Annotated[int | str | None, PlainValidator(_length), WithJsonSchema({"anyOf": _LENGTHS})]
Version = Annotated[int, PlainValidator(_version), WithJsonSchema({"type": "integer", "enum": [1]})]


class LengthRange(Model):
    """The lengths that a name may stand for."""

    min: Count | None = None
    """The least. Left out, it is 0."""
    max: Count | None = None
    """The greatest. Left out, there is none."""

    def __contains__(self, length: int) -> bool:
        return (self.min or 0) <= length and (self.max is None or length <= self.max)

    def __str__(self) -> str:
        return span(self.min, self.max)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _refuse_empty(self.min, self.max)
        return self


class TensorSignature(Model):
    """What one tensor must be."""

    synonyms: ClassVar[dict[str, str]] = {
        **dict.fromkeys(["dims", "size"], "shape"),
        **dict.fromkeys(["type", "datatype", "data_type"], "dtype"),
        "low": "min",
        "high": "max",
    }

    name: Name
    """The tensor's name in the file."""
    dtype: AnyDType
    """The element type, in any known spelling."""
    shape: Annotated[list[Length], Field(fail_fast=True), BeforeValidator(within_rank_limit)]
    """For each dimension a number, a name that is the same length wherever it appears, or null
    or -1 for any length."""
    min: Finite | None = None
    """The least value that an element may have."""
    max: Finite | None = None
    """The greatest value that an element may have."""
    optional: StrictBool = added(False)
    """Whether the tensor may be absent."""

    @property
    def lengths(self) -> list[int | str]:
        """The shape, with a name of its own for each unnamed length: `pixels.2`."""
        return [f"{self.name}.{k}" if each is None else each for k, each in enumerate(self.shape)]

    @property
    def is_bounded(self) -> bool:
        return self.min is not None or self.max is not None

    @model_validator(mode="before")
    @classmethod
    def _holds_numbers(cls, data: object) -> object:
        if isinstance(data, dict) and is_text(data.get("dtype")):
            detail = "is a string tensor, and Tensorwell has only torch's dtypes"
            raise FieldError(f"{shown(data.get('name'))} {detail}", "dtype")
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        dtype = self.dtype
        for field, bound in (("min", self.min), ("max", self.max)):
            if bound is not None:
                if dtype.is_complex or dtype.is_quantized or dtype.is_packed:
                    raise FieldError(f"{field} has no meaning in {dtype}; leave it out", field)
                check_value(bound, dtype, field)
        _refuse_empty(self.min, self.max)
        return self


class Signature(Document):
    """Says which tensors are acceptable. Unlike a request, it does not say how to make them."""

    version: Version | None = None
    """Of this format. Left out, it is 1."""
    dims: Annotated[dict[str, LengthRange], BeforeValidator(_trimmed_keys)] | None = None
    """Limits on the lengths that the shapes name."""
    tensors: Annotated[list[TensorSignature], Field(fail_fast=True, min_length=1)]
    """Every tensor that is acceptable."""

    def length_ranges(self) -> dict[str, LengthRange]:
        """For each length that is not a number, in the order of their first use."""
        limits, free = self.dims or {}, LengthRange()
        lengths = (each for tensor in interruptible(self.tensors) for each in tensor.lengths)
        return {each: limits.get(each, free) for each in lengths if isinstance(each, str)}

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _refuse_repeats((tensor.name for tensor in self.tensors), "tensors")
        refuse_unknown_lengths(self.dims or {}, self.length_ranges())
        return self


class SignatureSampling(Model):
    """Asks for a request whose tensors fit a signature."""

    signature: Signature
    dims: Annotated[dict[str, Count], BeforeValidator(_trimmed_keys)] | None = None
    """Every length that is not a number. An unnamed one is `NAME.AXIS`, as in `pixels.2`."""
    seed: Seed | None = None
    """The request's seed. Left out, each file is drawn with a new one."""


class TensorLayout(Model):
    """One tensor of a file, without its data."""

    name: Text
    dtype: Annotated[
        DType | ForeignDType, PlainValidator(_stored_dtype, json_schema_input_type=DType | str)
    ]
    shape: Shape


class SignatureCheck(Model):
    """Asks whether some tensors fit a signature."""

    signature: Signature
    tensors: Annotated[list[TensorLayout], Field(fail_fast=True)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _refuse_repeats((tensor.name for tensor in self.tensors), "tensors")
        return self


def refuse_unknown_lengths(names: Iterable[str], known: dict[str, LengthRange]) -> None:
    for name in names:
        if name not in known:
            detail = f"no shape has a length named {shown(name)}{did_you_mean(name, known)}"
            raise FieldError(detail, "dims", name)


def span(least: float | None, greatest: float | None) -> str:
    if greatest is None:
        return f"at least {least or 0}"
    return f"at most {greatest}" if least is None else f"from {least} to {greatest}"


def _refuse_empty(least: float | None, greatest: float | None) -> None:
    if least is not None and greatest is not None and least > greatest:
        raise FieldError(f"max must be at least min, which is {shown(least)}", "max")


@cache
def signature_schema() -> dict[str, Any]:
    return {"$schema": GenerateJsonSchema.schema_dialect, **Signature.model_json_schema()}
