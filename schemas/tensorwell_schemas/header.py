"""Writing a safetensors header.

The reference writer is not used because it needs all the data, and shuffles the metadata.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from json.encoder import encode_basestring
from typing import NamedTuple

from pydantic_core import to_json

from tensorwell_schemas.dtypes import DType, ForeignDType
from tensorwell_schemas.interruption import interruptible

DTYPES_KEY = "tensorwell.dtypes"
SEED_KEY = "tensorwell.seed"
RNG_KEY = "tensorwell.rng"

compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
quoted = encode_basestring
"""A string as JSON."""


class Entry(NamedTuple):
    """One tensor of a file, with its true dtype and shape rather than its carrier's."""

    name: str
    dtype: DType | ForeignDType
    """A `ForeignDType` occurs only in a file that was made elsewhere."""
    shape: tuple[int, ...]
    offset: int
    """The first byte, counted from the start of the file's data."""
    scale: float | None = None
    zero_point: int | None = None

    @property
    def length(self) -> int:
        return self.dtype.length_of(self.shape)


def _members(entries: Iterable[Entry]) -> Iterator[str]:
    """Each entry as JSON, after a comma. Most of that text is shared by tensors of one shape."""
    shared: dict[tuple[str, tuple[int, ...]], tuple[str, int]] = {}
    for entry in interruptible(entries):
        name, dtype, shape, offset, _, _ = entry
        if (known := shared.get((dtype, tuple(shape)))) is None:
            dims = ",".join(map(str, dtype.carried_shape(shape)))
            text = f'{{"dtype":"{dtype.tag}","shape":[{dims}],"data_offsets":['
            known = shared[dtype, tuple(shape)] = text, entry.length
        yield f",{quoted(name)}:{known[0]}{offset},{offset + known[1]}]}}"


def entries_length(entries: Iterable[Entry]) -> int:
    """The bytes that the entries take in a header, counted without building it."""
    return sum(len(member.encode()) for member in _members(entries))


def _carrier_note(entry: Entry) -> dict[str, object]:
    scaling = {"scale": entry.scale, "zero_point": entry.zero_point}
    return {"dtype": entry.dtype, **(scaling if entry.dtype.is_quantized else {})}


def write_header(entries: Iterable[Entry], metadata: Mapping[str, str]) -> bytes:
    """Everything before the data: the length, the JSON and its padding."""
    entries = list(entries)
    carried = {e.name: _carrier_note(e) for e in interruptible(entries) if e.dtype.is_carried}
    notes = {"format": "pt", **metadata, **({DTYPES_KEY: compact(carried)} if carried else {})}
    members = "".join(_members(entries))
    text = f'{{"__metadata__":{to_json(dict(sorted(notes.items()))).decode()}{members}}}'.encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text
