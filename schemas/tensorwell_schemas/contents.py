"""Reading a safetensors header, which may come from anywhere and be wrong in any way."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tensorwell_schemas.dtypes import DType, ForeignDType
from tensorwell_schemas.errors import shown
from tensorwell_schemas.header import DTYPES_KEY, Entry
from tensorwell_schemas.limits import MAX_ELEMENTS, MAX_HEADER_BYTES, MAX_RANK
from tensorwell_schemas.model import text
from tensorwell_schemas.numbers import finite

_BY_TAG: dict[str, DType | ForeignDType] = {
    **{dtype.tag: dtype for dtype in DType if not dtype.is_carried},
    **{dtype.tag: dtype for dtype in ForeignDType},
}
_PICKLE = "a pickle checkpoint (torch.save), not safetensors; convert it first"
_LOOKALIKES = {
    b"version ": "a Git LFS pointer, not the file itself; run `git lfs pull`",
    b"PK\x03\x04": f"a zip archive or {_PICKLE}",
    **{bytes([0x80, protocol]): _PICKLE for protocol in (2, 3, 4, 5)},
    b"GGUF": "a GGUF file, not safetensors",
    b'{"type":': "an error from a server, not safetensors; open it as text to see the cause",
    b"{": "JSON, not safetensors",
    b"<": "a web page, not safetensors",
}


class MalformedFile(ValueError):
    """Not a whole, valid safetensors file."""


@dataclass(frozen=True)
class Contents:
    """What a file holds. Each tensor has its true dtype and shape, not its carrier's."""

    entries: list[Entry]
    """The tensors, in the order of their data."""
    metadata: dict[str, str]
    data_start: int


def read_contents(read: Callable[[int, int], bytes], size: int) -> Contents:
    """Read only the header of a file of `size` bytes. `read` takes an offset and a length."""
    opening = read(0, min(size, 8)) if size else b""
    length = int.from_bytes(opening, "little")
    if length > min(size - 8, MAX_HEADER_BYTES):
        raise MalformedFile(_why_no_header(opening, length, size))
    tensors = _json_object(read(8, length) if length else b"", "the header")
    metadata = tensors.pop("__metadata__", None)
    metadata = {} if metadata is None else metadata
    if not isinstance(metadata, dict) or not all(map(_is_text, [*metadata, *metadata.values()])):
        raise MalformedFile("the metadata is not a map from strings to strings")
    carried = _json_object(metadata.get(DTYPES_KEY, "{}").encode(), DTYPES_KEY)
    entries = []
    for name, fields in tensors.items():
        try:
            entries.append(_with_true_dtype(_entry(text(name), fields), carried.get(name)))
        except ValueError as error:
            raise MalformedFile(f"tensor {shown(name)}: {error}") from None
    entries.sort(key=lambda entry: (entry.offset, entry.length))
    _check_layout(entries, size - 8 - length)
    return Contents(entries, metadata, 8 + length)


def _why_no_header(opening: bytes, length: int, size: int) -> str:
    if size < 8:
        return f"the file is cut off: it has {size} bytes, too few for a header"
    if length <= MAX_HEADER_BYTES:
        return f"the file is cut off: its header needs {length + 8:,} bytes, and it has {size:,}"
    for mark, what in _LOOKALIKES.items():
        if opening.startswith(mark):
            return f"this is {what}"
    return f"this is not safetensors: its header would pass {MAX_HEADER_BYTES:,} bytes"


def _is_text(value: object) -> bool:
    try:
        text(value)
    except ValueError:
        return False
    return True


class _RepeatedKeys(dict[str, Any]):
    """A JSON object with a repeated key. Only the metadata may be one; the last value wins."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return fields if len(fields := dict(pairs)) == len(pairs) else _RepeatedKeys(fields)


def _json_object(data: bytes, what: str) -> dict[str, Any]:
    try:
        value = json.loads(data.decode(), object_pairs_hook=_object)
    except (ValueError, RecursionError) as error:
        raise MalformedFile(f"{what} is not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise MalformedFile(f"{what} is not a JSON object")
    if isinstance(value, _RepeatedKeys) or any(
        isinstance(inner, _RepeatedKeys) and key != "__metadata__" for key, inner in value.items()
    ):
        raise MalformedFile(f"a name appears twice in {what}")
    return value


def _counts(fields: dict[str, Any], key: str) -> tuple[int, ...]:
    value = fields.get(key)
    if not isinstance(value, list) or len(value) > MAX_RANK:
        raise ValueError(f"{key} is not a list of at most {MAX_RANK} integers")
    if not all(type(number) is int and 0 <= number <= MAX_ELEMENTS for number in value):
        raise ValueError(f"{key} holds something other than an integer from 0 to 2^63 - 1")
    return tuple(value)


def _entry(name: str, fields: object) -> Entry:
    if not isinstance(fields, dict):
        raise ValueError("its entry is not an object")
    tag = fields.get("dtype")
    if not isinstance(tag, str) or tag not in _BY_TAG:
        raise ValueError(f"unknown dtype tag {shown(tag)}; known tags are {', '.join(_BY_TAG)}")
    shape, offsets = _counts(fields, "shape"), _counts(fields, "data_offsets")
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise ValueError("its shape overflows 64 bits")
    dtype = _BY_TAG[tag]
    if dtype is ForeignDType.FLOAT4_E2M1FN and shape and shape[-1] % 2 == 0:
        dtype, shape = DType.FLOAT4_E2M1FN_X2, (*shape[:-1], shape[-1] // 2)
    entry = Entry(name, dtype, shape, offsets[0] if offsets else 0)
    if offsets != (entry.offset, entry.offset + entry.length):
        raise ValueError(
            f"data_offsets do not span the {entry.length:,} bytes that its shape needs"
        )
    return entry


def _with_true_dtype(entry: Entry, note: object) -> Entry:
    if note is None:
        return entry
    if not isinstance(note, dict):
        raise ValueError(f"its note in {DTYPES_KEY} is not an object")
    dtype = next((dtype for dtype in DType if dtype == note.get("dtype")), None)
    if dtype is None or dtype is entry.dtype:
        return entry  # A dtype from a later release still opens, as its carrier.
    shape = entry.shape[:-1] if dtype.is_complex and dtype.is_carried else entry.shape
    if dtype.tag != entry.dtype.tag or dtype.carried_shape(shape) != entry.shape or dtype.is_packed:
        raise ValueError(f"{DTYPES_KEY} calls it {dtype}, which its tag and shape cannot carry")
    if not dtype.is_quantized:
        return entry._replace(dtype=dtype, shape=shape)
    scale, zero = float(finite(note.get("scale"))), note.get("zero_point")
    if type(zero) is not int or not dtype.number.holds_integers(zero, zero) or scale <= 0:
        raise ValueError(f"its scale or zero_point in {DTYPES_KEY} is out of range")
    return entry._replace(dtype=dtype, scale=scale, zero_point=zero)


def _check_layout(entries: list[Entry], available: int) -> None:
    end = 0
    for entry in entries:
        if entry.offset != end:
            fault = "overlaps" if entry.offset < end else "leaves a gap after"
            raise MalformedFile(f"tensor {shown(entry.name)} {fault} the data before it")
        end += entry.length
    if end > available:
        raise MalformedFile(f"the file is cut off: {end - available:,} bytes of data are missing")
    if end < available:
        raise MalformedFile(f"{available - end:,} stray bytes follow the last tensor")
