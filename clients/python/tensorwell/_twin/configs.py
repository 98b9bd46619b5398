"""A twin's configs and index, where they differ from its source's."""

import copy
import json
import posixpath
import re
from collections.abc import Mapping
from pathlib import PureWindowsPath

from tensorwell._errors import MalformedFileError, UsageError
from tensorwell._storage.files import File, MemoryFile
from tensorwell._twin.counts import renumber
from tensorwell._twin.libraries.architecture import Config
from tensorwell._twin.libraries.finding import library_of
from tensorwell._twin.sharing import Sharing
from tensorwell._twin.sources import json_object
from tensorwell_schemas.dtypes import DType

_NAMES_A_PLACE = re.compile(r"(path|file|dir|folder|name|model|tower|encoder|checkpoint)s?$")
_FULL_PATH = re.compile(r"(~\w*|[A-Za-z]:|file:|s3:|gs:|az:)?[/\\]")


def require_loadable(config: Config, cast: DType | None) -> None:
    if cast and cast.byte_length == 1 and (library := library_of(config)):
        raise UsageError(
            f"dtype: {library} cannot build a model in {cast}. A quantised checkpoint's twin keeps "
            "its format, so start from one; or pass --unchecked to cast all the same"
        )


def with_dtype(config: Config, cast: DType | None) -> Config:
    config = copy.deepcopy(config)
    if cast:
        _set_dtype(config, cast)
        if "model_type" in config and not config.keys() & {"dtype", "torch_dtype"}:
            config["dtype"] = cast.value
    return config


def _set_dtype(section: Config, cast: DType) -> None:
    for key, value in section.items():
        if key in ("dtype", "torch_dtype"):
            section[key] = cast.value
        elif isinstance(value, dict) and "quant" not in key:
            _set_dtype(value, cast)


def following(file: File, before: Config, after: Config) -> File:
    """A config that lies beside the model's, such as generation_config.json."""
    document = json_object(file)
    renumber(document, before, after)
    # sentence-transformers repeats the model's width in the config of its pooling.
    for key in document.keys() & {"word_embedding_dimension", "embedding_dimension"}:
        for width in ("hidden_size", "dim", "d_model"):
            if document[key] == before.get(width):
                document[key] = after[width]
    return rewritten(file, document)


def without_paths(file: File, path: str, sharing: Sharing) -> File:
    """Libraries note where a model was loaded from, which tells of its owner's machine."""

    def cut(key: str, value: object) -> object:
        if isinstance(value, dict):
            return {inner: cut(inner, each) for inner, each in value.items()}
        if isinstance(value, list):
            return [cut(key, each) for each in value]
        if not (isinstance(value, str) and _NAMES_A_PLACE.search(key) and _FULL_PATH.match(value)):
            return value
        if sharing.keeps(key):
            return value
        sharing.note("cut the folders from", [f"{path}: {key}"])
        return PureWindowsPath(value).name  # It takes both kinds of slash.

    try:
        document = json_object(file)
    except MalformedFileError:  # Only a loader that needs it can say whether that matters.
        return file
    return rewritten(file, {key: cut(key, value) for key, value in document.items()})


def rewritten(file: File, document: Config) -> File:
    """The file itself, byte for byte, if it says the same."""
    text = _as_json(document)
    return file if text == _as_json(json_object(file)) else MemoryFile(file.name, text)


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


def new_index(path: str, homes: Mapping[str, str], size: int) -> File:
    weight_map = {name: posixpath.basename(home) for name, home in homes.items()}
    return MemoryFile(path, _as_json({"metadata": {"total_size": size}, "weight_map": weight_map}))


def _as_json(document: object) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"
