"""A trace's metadata, which `trace` writes and `check` reads. docs/tracing.md describes it."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from tensorwell._errors import MalformedFileError

TRACE_KEY = "tensorwell.trace"
INPUT_PREFIX = "input:"
Precision = Literal["float32", "bfloat16", "float16"]
EPS: dict[Precision, float] = {"float32": 2**-23, "float16": 2**-10, "bfloat16": 2**-7}
"""From the finest precision to the coarsest."""
MASKED = 0.99
"""A value below this share of its dtype's minimum is a mask's, perhaps with a score added."""
_WIDEST_ROW = 2**18
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Choice(BaseModel):
    """One choice among scores for each of some rows, such as a router's among its experts."""

    rows: PositiveInt
    near_ties: dict[Precision, list[NonNegativeInt]]
    """The rows in which rounding may change what is chosen."""


class Traced(BaseModel):
    """One tensor. Integers have no errors, and floats lack those that could not be measured."""

    name: str
    rounding: dict[Precision, _Positive] = {}
    """The relative L2 distance of torch's run in each precision from its run in float64."""
    worst_row: dict[Precision, _Positive] = {}
    """The same for the row in which it is largest."""
    row_floor: _Positive = 1
    """A row's error is relative to its norm, or to this if that is smaller."""
    choices: list[Choice] = []
    """Those made since the tensor before."""
    role: Literal["chosen", "routed"] | None = None
    """A choice's indices or weights, or what an expert gave for the rows that were sent to it."""


class Trace(BaseModel):
    version: Literal[1]
    tensors: list[Traced]
    """In the order in which they were made."""


def row_width(shape: tuple[int, ...]) -> int:
    """A row is the last dimension, or one element if that is too long to hold at once."""
    return shape[-1] if shape and 0 < shape[-1] <= _WIDEST_ROW else 1


def trace_in(metadata: Mapping[str, str]) -> Trace | None:
    if TRACE_KEY not in metadata:
        return None
    try:
        return Trace.model_validate_json(metadata[TRACE_KEY])
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["loc"] == ("version",) and isinstance(fault["input"], int):
            detail = f"the trace is of version {fault['input']}; upgrade Tensorwell to read it"
        else:
            place = ".".join(map(str, (TRACE_KEY, *fault["loc"])))
            detail = f"the trace's metadata is corrupt: {place}: {fault['msg']}"
        raise MalformedFileError(detail) from None
