"""An index, which says what file each tensor is in, and how far its shards bear it out."""

import json
import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath

from tensorwell._errors import LOGGER, MalformedFileError
from tensorwell._storage.files import File
from tensorwell._storage.folders import is_inside
from tensorwell._storage.formats import other_weights
from tensorwell_schemas.errors import shown
from tensorwell_schemas.limits import MAX_HEADER_BYTES

_NOT_AN_INDEX = (
    "this is JSON, not safetensors, and an index needs a weight_map of file names; "
    "name the folder that holds the model"
)

log = logging.getLogger(LOGGER)


def read_index(index: File, path: str) -> dict[str, str]:
    """Each tensor's file. `path` is the index's own, and theirs start from the same folder."""
    if index.size > MAX_HEADER_BYTES:
        raise MalformedFileError(f"{index.name}: an index has at most {MAX_HEADER_BYTES:,} bytes")
    text = index.read(0, index.size)
    if index.is_lfs_pointer():
        index.contents()  # This raises the error that explains it.
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise MalformedFileError(f"{index.name}: not valid JSON: {error}") from None
    files = document.get("weight_map") if isinstance(document, dict) else None
    if not (isinstance(files, dict) and all(isinstance(file, str) for file in files.values())):
        raise MalformedFileError(f"{index.name}: {_NOT_AN_INDEX}")
    paths = {}
    for file in sorted(set(files.values())):
        if kind := other_weights(file):
            raise MalformedFileError(
                f"{index.name}: lists {kind}, not safetensors; convert it first"
            )
        if not is_inside(file):
            detail = f"names {shown(file)}, a path outside its folder"
            raise MalformedFileError(f"{index.name}: {detail}")
        paths[file] = str(PurePosixPath(path).parent / file.replace("\\", "/"))
    return {name: paths[file] for name, file in files.items()}


def reconcile(index: File, listed: Mapping[str, str], shards: Mapping[str, File]) -> dict[str, str]:
    """The file to take each tensor from: the one listed if it is there, or else the first with it.

    `shards` are the index's files that exist. Every disagreement is logged, and those that leave a
    listed tensor nowhere are raised.
    """
    homes: dict[str, str] = {}
    held = [(e.name, path) for path, shard in shards.items() for e in shard.contents().entries]
    for name, path in held:
        if name not in homes or listed.get(name) == path:
            homes[name] = path
    doubts: dict[str, list[str]] = defaultdict(list)
    losses: dict[str, list[str]] = defaultdict(list)
    for name, path in held:
        if homes[name] != path:
            doubts[f"{path!r} has unused copies of tensors in {homes[name]!r}"].append(name)
        elif name not in listed:
            doubts[f"{path!r} has tensors that are not listed"].append(name)
        elif listed[name] != path:
            doubts[f"{path!r} has tensors that are listed in {listed[name]!r}"].append(name)
    for name, path in listed.items():
        if name not in homes:
            losses[path].append(name)
    for doubt, names in doubts.items():
        log.warning("%s: %s: %s", index.name, doubt, _quoted(names))
    if losses:
        faults = (
            f"puts {_quoted(names)} in {path!r}, which does not hold "
            + ("them" if names[1:] else "it")
            if path in shards
            else f"names the shard {path!r}, which is missing"
            for path, names in losses.items()
        )
        raise MalformedFileError(f"{index.name}: {'; '.join(faults)}")
    return homes


def _quoted(names: list[str]) -> str:
    return ", ".join(map(repr, names))
