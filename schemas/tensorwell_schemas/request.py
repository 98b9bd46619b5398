"""A request: the tensors of one file."""

from enum import StrEnum
from functools import cache, cached_property
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import GenerateJsonSchema

from tensorwell_schemas.devices import Device
from tensorwell_schemas.errors import FieldError, shown
from tensorwell_schemas.model import Model, keyword, text
from tensorwell_schemas.numbers import Seed
from tensorwell_schemas.ops import OP_NAMES, AnyOp, Draw, Randint

RESERVED_PREFIX = "tensorwell."
_FIELDS = {field for op in get_args(AnyOp) for field in op.model_fields}


class Rng(StrEnum):
    """`torch` gives torch's own numbers on the device. `portable` gives the same on every one."""

    TORCH = "torch"
    PORTABLE = "portable"


def _known_op(data: object) -> object:
    if not isinstance(data, dict):
        return data
    if data.get("op") is None:
        raise FieldError(f"op is required; use one of {', '.join(OP_NAMES)}", "op")
    # Generated clients have one class for all ops, and send null for the other ops' fields.
    given = {key: value for key, value in data.items() if value is not None or key not in _FIELDS}
    try:
        return {**given, "op": keyword(data["op"], "op", OP_NAMES)}
    except ValueError as error:
        raise FieldError(str(error), "op") from None


def _metadata(data: object) -> object:
    if not isinstance(data, dict):
        return data
    data = {key: value for key, value in data.items() if value is not None}
    for key, value in data.items():
        try:
            text(value)
            if text(key).startswith(RESERVED_PREFIX):
                raise ValueError(f"{shown(key)} has the reserved prefix {RESERVED_PREFIX!r}")
        except ValueError as error:
            raise FieldError(str(error), key) from None
    return dict(sorted(data.items()))


TensorSpec = Annotated[AnyOp, Field(discriminator="op"), BeforeValidator(_known_op)]
_RNG_NAMES = [rng.value for rng in Rng]


class Request(Model):
    """Describes one safetensors file, down to its last byte."""

    seed: Seed | None = None
    """Seeds the tensors that have no seed of their own. Left out, the server draws one."""
    rng: Annotated[Rng, BeforeValidator(lambda v: keyword(v, "rng", _RNG_NAMES))] = Rng.TORCH
    """Which generator draws the random tensors."""
    device: Device = "default"
    """Where to make the tensors: default, cuda_if_available, cpu, cuda, cuda:N or N."""
    metadata: Annotated[dict[str, str], BeforeValidator(_metadata)] | None = None
    """Text to store in the file's header."""
    tensors: Annotated[list[TensorSpec], Field(fail_fast=True, min_length=1)]
    """The tensors, in the order in which they draw from a shared generator."""

    @cached_property
    def draws(self) -> dict[int, Draw]:
        """The random specs, by their place in the list."""
        return {place: spec for place, spec in enumerate(self.tensors) if isinstance(spec, Draw)}

    @property
    def uses_seed(self) -> bool:
        """Whether any tensor needs the request's seed."""
        return any(spec.seed is None for spec in self.draws.values())

    @property
    def uses_torch_generator(self) -> bool:
        return self.rng is Rng.TORCH and bool(self.draws)

    def to_json(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode()

    @model_validator(mode="before")
    @classmethod
    def _without_editors_note(cls, data: object) -> object:
        if isinstance(data, dict) and "$schema" in data:
            return {key: value for key, value in data.items() if key != "$schema"}
        return data

    @model_validator(mode="after")
    def _within_torch_range(self) -> Self:
        for index, spec in self.draws.items() if self.rng is Rng.TORCH else ():
            if type(spec) is Randint and spec.high >= 2**63:
                detail = 'torch\'s generator needs high below 2^63; "rng": "portable" does not'
                raise FieldError(detail, "tensors", index, "high")
        return self


@cache
def request_schema() -> dict[str, Any]:
    return {"$schema": GenerateJsonSchema.schema_dialect, **Request.model_json_schema()}
