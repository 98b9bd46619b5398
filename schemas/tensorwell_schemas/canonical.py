"""The one way in which a spec is written. ETags hash it, so it never changes.

It is compact UTF-8 JSON, with fields in the order below and with none that is null. A field that
is not listed follows those that are, in alphabetical order; see also `model.added`.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from tensorwell_schemas.interruption import cancel_point

# fmt: off
_ORDER = (
    "op", "dtype", "split", "quantization", "shape", "seed", "values", "start", "end",
    "step", "steps", "n", "m", "diagonal", "fill_value", "low", "high", "mean", "std",  # A spec.
    "size", "sections", "indices", "lengths", "chunks", "dim", "take",  # A split.
    "scale", "zero_point",  # A quantization.
)
# fmt: on


def fields_after_name(spec: BaseModel) -> str:
    """The JSON of a spec from its second field on, closing brace included."""
    dumped = spec.__pydantic_serializer__.to_python(spec, mode="json", exclude_none=True)
    return to_json(_in_order(spec, dumped))[1:].decode()


def _in_order(model: BaseModel, dumped: Mapping[str, Any]) -> dict[str, Any]:
    cancel_point()
    ordered = {key: dumped[key] for key in _field_order(type(model)) if key in dumped}
    for key in ordered.keys() & ("split", "quantization"):
        ordered[key] = _in_order(getattr(model, key), ordered[key])
    if "overwrite" in ordered:
        ranges = zip(model.__dict__["overwrite"], ordered["overwrite"], strict=True)
        ordered["overwrite"] = [_in_order(*each) for each in ranges]
    return ordered


@cache
def _field_order(model: type[BaseModel]) -> list[str]:
    fields = model.model_fields.keys()
    return [key for key in _ORDER if key in fields] + sorted(fields - {"name", *_ORDER})
