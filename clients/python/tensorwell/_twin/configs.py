"""A twin's config and index, where they differ from its source's."""

import json
from collections.abc import Mapping
from typing import Any

from tensorwell._storage.files import File, MemoryFile
from tensorwell._twin.layers import Stack, shorten_config
from tensorwell._twin.sharing import Sharing
from tensorwell._twin.sources import json_object
from tensorwell_schemas.dtypes import DType

CONFIGS = ("config.json", "params.json")


def twin_config(file: File, stacks: set[Stack], layers: int | None, cast: DType | None) -> File:
    config = json_object(file)
    before = _as_json(config)
    if layers:
        shorten_config(config, stacks, layers)
    if cast:
        _set_dtype(config, cast)
        if "model_type" in config and not config.keys() & {"dtype", "torch_dtype"}:
            config["dtype"] = cast.value
    return file if (after := _as_json(config)) == before else MemoryFile(file.name, after)


def _set_dtype(section: dict[str, Any], cast: DType) -> None:
    for key, value in section.items():
        if key in ("dtype", "torch_dtype"):
            section[key] = cast.value
        elif isinstance(value, dict) and "quant" not in key:
            _set_dtype(value, cast)


def twin_index(file: File, sizes: Mapping[str, int] | None, sharing: Sharing) -> File:
    """`sizes` are the twin's tensors' lengths in bytes, if they are not the source's."""
    source = json_object(file)
    index = {"weight_map": source["weight_map"]}
    if isinstance(notes := source.get("metadata"), dict):
        index = {"metadata": {key: notes[key] for key in sharing.metadata_keys(notes)}, **index}
    if sizes is not None:
        kept = {name: shard for name, shard in index["weight_map"].items() if name in sizes}
        notes = {**index.get("metadata", {}), "total_size": sum(sizes.values())}
        if len(kept) < len(index["weight_map"]):
            notes.pop("total_parameters", None)
        index = {"metadata": notes, "weight_map": kept}
    return file if index == source else MemoryFile(file.name, _as_json(index))


def _as_json(document: object) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"
