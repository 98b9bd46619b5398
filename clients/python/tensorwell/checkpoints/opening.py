"""Finding a checkpoint's tensors, in one file or in shards, from headers alone."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import httpx

from tensorwell.checkpoints.locations import LocalFile, Location, RemoteFile
from tensorwell.errors import MalformedFileError, TransportError
from tensorwell.files import StrPath
from tensorwell.wire import DEFAULT_TIMEOUT
from tensorwell_schemas.errors import shown
from tensorwell_schemas.header import Entry
from tensorwell_schemas.limits import MAX_HEADER_BYTES

INDEX = "model.safetensors.index.json"
_USUAL = [
    f"{stem}.safetensors{suffix}"
    for stem in ("model", "diffusion_pytorch_model")
    for suffix in ("", ".index.json")
]
_PICKLES = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_ONLY_PICKLE = "holds a pickle checkpoint and no safetensors; convert it first"
_HUB = re.compile(r"hf://([\w.-]+/[\w.-]+)(?:@([^/]+))?(?:/(.*))?")


class Stored(NamedTuple):
    entry: Entry
    file: Location
    start: int
    """Where its bytes are in that file."""


@dataclass
class Checkpoint:
    tensors: dict[str, Stored] = field(default_factory=dict)
    """Shard by shard, in the order of the data."""
    metadata: dict[str, str] = field(default_factory=dict)

    def add(self, file: Location) -> None:
        contents = file.contents()
        self.metadata |= contents.metadata
        for entry in contents.entries:
            if other := self.tensors.get(entry.name):
                detail = f"tensor {shown(entry.name)} is also in {other.file.name}"
                raise MalformedFileError(f"{file.name}: {detail}")
            self.tensors[entry.name] = Stored(entry, file, contents.data_start + entry.offset)


@contextmanager
def open_checkpoint(source: StrPath) -> Iterator[Checkpoint]:
    """A file, a folder, an index, an http(s) URL, or hf://owner/model[@revision][/path]."""
    if not (isinstance(source, str) and source.startswith(("http://", "https://", "hf://"))):
        path = Path(source)
        yield _read(_in_folder(path) if path.is_dir() else LocalFile(path))
        return
    with httpx.Client(follow_redirects=True, timeout=DEFAULT_TIMEOUT) as http:
        try:
            file = (
                _on_hub(http, source)
                if source[1] == "f"
                else RemoteFile(http, httpx.URL(source), {})
            )
        except (httpx.InvalidURL, ValueError) as error:
            raise TransportError(f"not a valid address: {error}") from None
        yield _read(file)


def _in_folder(folder: Path) -> Location:
    usual = [folder / name for name in _USUAL if (folder / name).exists()][:1]
    found = usual or [*folder.glob("*.safetensors.index.json")] or [*folder.glob("*.safetensors")]
    if any(re.search(r"-\d+-of-\d+\.safetensors$", path.name) for path in found):
        raise MalformedFileError(f"{folder}: has shards but no index; it may be unfinished")
    if len(found) == 1:
        return LocalFile(found[0])
    if found:
        names = ", ".join(sorted(path.name for path in found)[:5])
        raise MalformedFileError(f"{folder}: holds several checkpoints ({names}); name one")
    pickled = any(path.suffix in (".bin", ".pt", ".pth", ".ckpt") for path in folder.iterdir())
    raise MalformedFileError(f"{folder}: {_ONLY_PICKLE if pickled else 'holds no safetensors'}")


def _on_hub(http: httpx.Client, source: str) -> Location:
    from huggingface_hub import hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    if not (match := _HUB.fullmatch(source)):
        raise ValueError("write hf://owner/model, then any @revision and /path")
    repository, revision, path = match.groups()

    def file(*steps: str | None) -> Location:
        name = "/".join(step.strip("/") for step in steps if step)
        url = hf_hub_url(repository, name, revision=revision)
        return RemoteFile(http, httpx.URL(url), build_hf_headers(library_name="tensorwell"))

    if path and path.endswith((".safetensors", ".json")):
        return file(path)
    for name in _USUAL:
        if (candidate := file(path, name)).exists():
            return candidate
    if any(file(path, name).exists() for name in _PICKLES):
        raise MalformedFileError(f"{source}: {_ONLY_PICKLE}")
    raise MalformedFileError(
        f"{source}: has no {_USUAL[0]} or index; check the name, or add a /path"
    )


def _read(file: Location) -> Checkpoint:
    checkpoint = Checkpoint()
    if not file.name.endswith(".json"):
        checkpoint.add(file)
        return checkpoint
    weight_map = _weight_map(file)
    shards = {name: _shard(file, name) for name in sorted(set(weight_map.values()))}
    for shard in shards.values():
        checkpoint.add(shard)
    for name, shard_name in weight_map.items():
        stored = checkpoint.tensors.get(name)
        if stored is None or stored.file is not shards[shard_name]:
            detail = f"puts {shown(name)} in {shown(shard_name)}, which does not hold it"
            raise MalformedFileError(f"{file.name}: {detail}")
    return checkpoint


def _weight_map(index: Location) -> dict[str, str]:
    if index.size > MAX_HEADER_BYTES:
        raise MalformedFileError(f"{index.name}: an index has at most {MAX_HEADER_BYTES:,} bytes")
    text = index.read(0, index.size)
    if text.startswith(b"version "):
        index.contents()  # Explains a Git LFS pointer.
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise MalformedFileError(f"{index.name}: not valid JSON: {error}") from None
    names = document.get("weight_map") if isinstance(document, dict) else None
    if not (isinstance(names, dict) and all(isinstance(name, str) for name in names.values())):
        raise MalformedFileError(f"{index.name}: not an index: it needs a weight_map of file names")
    if any(name.endswith(".bin") for name in names.values()):
        raise MalformedFileError(f"{index.name}: {_ONLY_PICKLE}")
    return names


def _shard(index: Location, name: str) -> Location:
    # Windows' rules take in POSIX's: either slash, and a drive or a root.
    path = PureWindowsPath(name)
    if path.anchor or ".." in path.parts or not name.isprintable():
        raise MalformedFileError(f"{index.name}: names {shown(name)}, a path outside its folder")
    if not (shard := index.beside(name)).exists():
        raise MalformedFileError(f"{index.name}: names the shard {shown(name)}, which is missing")
    return shard
