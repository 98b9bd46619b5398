"""Writing a safetensors header. The reference writer needs all the data, and shuffles metadata."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pydantic_core import to_json

from tensorwell_schemas.dtypes import DType

DTYPES_KEY = "tensorwell.dtypes"
SEED_KEY = "tensorwell.seed"
RNG_KEY = "tensorwell.rng"

compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Entry(NamedTuple):
    """One tensor of a file, with its true dtype and shape rather than its carrier's."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    offset: int
    """From the start of the data."""
    scale: float | None = None
    zero_point: int | None = None

    @property
    def length(self) -> int:
        return math.prod(self.shape) * self.dtype.byte_length


def _fields(entry: Entry) -> dict[str, object]:
    return {
        "dtype": entry.dtype.tag,
        "shape": entry.dtype.carried_shape(entry.shape),
        "data_offsets": (entry.offset, entry.offset + entry.length),
    }


def entries_length(entries: Iterable[Entry]) -> int:
    """The bytes that these take in a header, found without holding them all."""
    return sum(len(to_json((entry.name, _fields(entry)))) - 1 for entry in entries)


def write_header(entries: Iterable[Entry], metadata: Mapping[str, str]) -> bytes:
    """Everything before the data: the length, the JSON and its padding."""
    tensors: dict[str, object] = {}
    carried: dict[str, object] = {}
    for entry in entries:
        dtype = entry.dtype
        tensors[entry.name] = _fields(entry)
        if dtype.is_quantized:
            carried[entry.name] = {
                "dtype": dtype,
                "scale": entry.scale,
                "zero_point": entry.zero_point,
            }
        elif dtype.is_carried:
            carried[entry.name] = {"dtype": dtype}
    notes = {"format": "pt", **metadata, **({DTYPES_KEY: compact(carried)} if carried else {})}
    text = to_json({"__metadata__": dict(sorted(notes.items())), **tensors})
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
