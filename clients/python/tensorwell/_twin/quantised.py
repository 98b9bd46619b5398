"""Quantised formats: which are known, and their tensors for a layer of another size.

A model on the meta device has only plain weights. The source shows which of them are stored packed,
and as which tensors. Each of those grows or shrinks with the weight that it stands for.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from tensorwell._errors import UsageError
from tensorwell._twin.counts import sections
from tensorwell._twin.libraries.architecture import Architecture
from tensorwell._twin.model import NUMBER, SourceModel, TensorInfo, module_of
from tensorwell._twin.packed import Fills, known_codes, packed_fills, unknown_codes
from tensorwell._twin.weights import Weights
from tensorwell_schemas.errors import shown

Shape = tuple[int, ...]

_KNOWN: dict[str, dict[str, str]] = {
    "auto-round": {},
    "awq": {"version": "gemm", "format": "gemm"},
    "bitsandbytes": {},
    "compressed-tensors": {"format": r"[\w-]+-quantized|mixed-precision|dense"},
    "fbgemm_fp8": {},
    "fp8": {},
    "gptq": {"checkpoint_format": "gptq(_v2)?"},
    "mlx": {"mode": "affine|mxfp4"},
    "modelopt": {},
    "mxfp4": {},
    "mxfp8": {},
}
"""Each `quant_method`, with the values that it may have for the settings that choose a layout."""
_WORD_BITS = 32
_BITSANDBYTES_BLOCK, _NESTED_BLOCK = 64, 256
_STATE = ".quant_state.bitsandbytes__"
_OF_THE_CACHE = re.compile(r"\.(q|k|v|kv|prob)_(scale|zero_point)$")
_OF_A_FUSED_WEIGHT = re.compile(r"_(blocks|scales|scale|scale_inv|scale_2|input_scale)$")


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(mlx := config.get("quantization"), dict) and "group_size" in mlx:
        return {"quant_method": "mlx", **mlx}
    found = (section.get("quantization_config") for _, section in sections({**config}))
    return next((settings for settings in found if isinstance(settings, dict)), {})


def unknown_format(model: SourceModel) -> str | None:
    """Words for the model's quantised format, if a twin's weights would not decode in it."""
    settings = _settings(model.config)
    if method := str(settings.get("quant_method") or "").lower():
        if method not in _KNOWN:
            return shown(method)
        for key, known in _KNOWN[method].items():
            if (value := settings.get(key)) and not re.fullmatch(known, str(value).lower()):
                return f"{shown(method)} with {key} {shown(str(value))}"
    if codes := [
        entry for entry in model.entries.values() if entry.length and unknown_codes(entry)
    ]:
        weights = Weights(model)
        if entry := next((each for each in codes if not known_codes(weights, each)), None):
            return f"that of {shown(entry.name)}"
    return None


def width_step(config: Mapping[str, Any]) -> int:
    """What a layer's widths must be multiples of, so that no group and no packed word is cut."""
    if not (settings := _settings(config)):
        return 1
    block = _BITSANDBYTES_BLOCK if settings.get("quant_method") == "bitsandbytes" else 1
    return math.lcm(_WORD_BITS, block, *_groups(settings))


def _groups(settings: Mapping[str, Any]) -> Iterator[int]:
    """The numbers of weights, along one dimension, that share a scale."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _groups(value)
        elif key in ("group_size", "weight_block_size", "block_structure"):
            sizes = value if isinstance(value, list) else [value]
            yield from (size for size in sizes if isinstance(size, int) and size > 0)


def quantised_like(source: SourceModel, original: Architecture, twin: SourceModel) -> SourceModel:
    """`twin`, whose weights are plain, with those packed that `source` packs.

    `original` is the source's architecture, which gives its weights' plain shapes.
    """
    if not (packed := packed_fills(Weights(source))):
        return twin
    before = {name: tuple(tensor.shape) for name, tensor in original.saved().items()}
    stored = _stored_as(source, packed, before)
    # A layer that the source does not have at this place is like its first of that kind.
    kinds = {NUMBER.sub("", name): name for name in reversed(before)}
    groups = sorted({*_groups(_settings(source.config))})
    entries: dict[str, TensorInfo] = {}
    origins: dict[str, tuple[TensorInfo, _Layer]] = {}
    for name, entry in twin.entries.items():
        theirs = name if name in before else kinds.get(NUMBER.sub("", name), "")
        if theirs not in stored:
            entries.setdefault(name, entry)
            continue
        layer = _Layer(stored[theirs], before[theirs], entry.shape, groups)
        for tensor in layer.tensors:
            own = module_of(name) + tensor.name.removeprefix(module_of(theirs))
            entries[own] = tensor._replace(name=own, shape=layer.shape_of(tensor))
            origins[own] = tensor, layer
            if _STATE in own and (text := layer.data_of(tensor, source)):
                entries[own] = entries[own]._replace(shape=(len(text),))

    def read(entry: TensorInfo, offset: int, length: int) -> bytes | None:
        if entry.name not in origins:
            return twin.read(entry, offset, length)
        tensor, layer = origins[entry.name]
        data = layer.data_of(tensor, source)
        return data and data[offset : offset + length]

    return replace(twin, entries=entries | _cache_scales(source, twin), read=read)


def _cache_scales(source: SourceModel, twin: SourceModel) -> dict[str, TensorInfo]:
    """The single numbers that quantise an attention's keys and values belong to no weight."""
    kinds: dict[str, dict[str, TensorInfo]] = defaultdict(dict)
    for name, entry in source.entries.items():
        if (match := _OF_THE_CACHE.search(name)) and math.prod(entry.shape) == 1:
            kinds[NUMBER.sub("", module_of(name))][match[0]] = entry
    attentions = dict.fromkeys(module_of(module_of(name)) for name in twin.entries)
    return {
        module + leaf: entry._replace(name=module + leaf)
        for module in attentions
        for leaf, entry in kinds[NUMBER.sub("", module)].items()
    }


def _stored_as(
    source: SourceModel, packed: Fills, plain: Container[str]
) -> dict[str, list[TensorInfo]]:
    """For each plain weight that the source packs, the tensors that stand for it."""
    stored = defaultdict(list)
    for name, entry in source.entries.items():
        # Fused experts are one parameter, with no module of their own.
        owners = name, _OF_A_FUSED_WEIGHT.sub("", name), f"{module_of(name)}.weight"
        if owner := next(filter(plain.__contains__, owners), None):
            stored[owner].append(entry)
    stored_packed = {
        owner: tensors
        for owner, tensors in stored.items()
        if any(tensor.name in packed for tensor in tensors)
    }
    if not stored_packed:
        detail = f"its library knows no layer for the quantised {shown(next(iter(packed)))}"
        raise UsageError(f"the model cannot be resized: {detail}")
    return stored_packed


class _Layer(NamedTuple):
    """A packed weight of the source's, and its plain shapes there and in the twin."""

    tensors: list[TensorInfo]
    old: Shape
    new: Shape
    groups: list[int]

    def shape_of(self, tensor: TensorInfo) -> Shape:
        name, shape, (old, new) = tensor.name, tensor.shape, self._oriented()
        if self._find("absmax"):
            return self._flat_shape(tensor)
        if name.endswith("g_idx"):
            return (new[-1],)
        if not shape or name.endswith("weight_shape"):
            return shape
        if name.endswith("blocks"):
            return (*new[:-1], self._resized(shape[-2], old[-1], new[-1]), shape[-1])
        if self._find("qweight") and len(shape) == len(old):
            old, new = _transposed(old), _transposed(new)
        return tuple(map(self._resized, shape, old, new))

    def _oriented(self) -> tuple[Shape, Shape]:
        """The plain shapes with a row for each output, which GPT-2's and gpt-oss's do not have."""
        scales, has_columns = self._find("scales"), bool(self._find("blocks"))
        if self._find("qweight") and scales:
            has_columns = scales.shape[-1] != self.old[-2]
        elif len(self.old) == 2 and (rows := self._find("SCB")):
            has_columns = rows.shape[0] != self.old[0]
        if has_columns:
            return _transposed(self.old), _transposed(self.new)
        return self.old, self.new

    def _resized(self, length: int, old: int, new: int) -> int:
        """A dimension that holds `old` weights, or their packed words, or their groups' scales."""
        if length == old:
            return new
        for group in self.groups:
            if length == math.ceil(old / group) and (length > 1 or old == group):
                return math.ceil(new / group)
        return 1 if length == 1 else math.ceil(length * new / old)

    def _flat_shape(self, tensor: TensorInfo) -> Shape:
        """bitsandbytes packs a weight as one long row, in blocks."""
        if tensor.name.endswith("nested_absmax") and (scales := self._find("absmax")):
            return (math.ceil(self._flat_shape(scales)[0] / _NESTED_BLOCK),)
        if not tensor.name.endswith(("weight", "absmax")):
            return tensor.shape
        length = math.ceil(tensor.shape[0] * math.prod(self.new) / math.prod(self.old))
        return length, *tensor.shape[1:]

    def data_of(self, tensor: TensorInfo, source: SourceModel) -> bytes | None:
        """The values that describe the layer, at its new size."""
        if tensor.name.endswith("weight_shape"):
            return _integers(tensor, self.new)
        if tensor.name.endswith("g_idx") and (scales := self._find("scales", "weight_scale")):
            [count] = self.shape_of(tensor)
            groups = self.shape_of(scales)[0 if self._find("qweight") else -1]
            order = [k * groups // count for k in range(count)]
            # Groups that are out of order take another path through an engine.
            if (data := source.data(tensor)) and not _is_sorted(data, tensor.dtype.byte_length):
                order = [k % groups for k in range(count)]
            return _integers(tensor, order)
        if tensor.name.endswith(".bias"):  # The model has none here, or it would be a plain weight.
            return bytes(tensor.dtype.length_of(self.shape_of(tensor)))
        if _STATE in tensor.name:
            with suppress(LookupError, TypeError, ValueError):
                state = json.loads(source.data(tensor) or b"")
                shape = self.new if tuple(state["shape"]) == self.old else _transposed(self.new)
                return json.dumps({**state, "shape": shape}).encode()
        return source.data(tensor) if self.shape_of(tensor) == tensor.shape else None

    def _find(self, *leaves: str) -> TensorInfo | None:
        found = (each for each in self.tensors if each.name.endswith(leaves))
        return next((each for each in found if "nested" not in each.name), None)


def _transposed(shape: Shape) -> Shape:
    return *shape[:-2], *reversed(shape[-2:])


def _integers(tensor: TensorInfo, values: Iterable[int]) -> bytes:
    return b"".join(value.to_bytes(tensor.dtype.byte_length, "little") for value in values)


def _is_sorted(data: bytes, width: int) -> bool:
    values = [int.from_bytes(data[at : at + width], "little") for at in range(0, len(data), width)]
    return values == sorted(values)
