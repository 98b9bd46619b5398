"""A twin's files, before any is made."""

import logging
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tensorwell._errors import LOGGER, UsageError
from tensorwell._requests.blueprints import validated
from tensorwell._requests.makers import Cursor
from tensorwell._storage.checkpoints import Checkpoint
from tensorwell._storage.files import File, MemoryFile, StrPath
from tensorwell._storage.formats import CONFIG
from tensorwell._storage.made import MadeFile
from tensorwell._storage.records import TWIN_MARK
from tensorwell._storage.spec_files import text_of
from tensorwell._twin import configs
from tensorwell._twin.changes import Changes
from tensorwell._twin.companions import companions, has_tokenizer
from tensorwell._twin.layers import shortened_config
from tensorwell._twin.layout import by_file, sharded
from tensorwell._twin.libraries.architecture import Config
from tensorwell._twin.libraries.finding import library_of
from tensorwell._twin.origin import origin_mark
from tensorwell._twin.parts import Part
from tensorwell._twin.proof import prove
from tensorwell._twin.sharing import Sharing
from tensorwell._twin.sources import json_object
from tensorwell._twin.specs import request_of, specs_of
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import shown
from tensorwell_schemas.spec_names import SPEC_SUFFIX

_DTYPES = {dtype.value: dtype for dtype in DType}
_MODEL_CONFIGS = (CONFIG, "params.json")

_log = logging.getLogger(LOGGER)


@dataclass
class _Weights:
    part: Part
    homes: dict[str, str]
    """The path of each tensor's file."""
    size: int


class Draft:
    def __init__(
        self,
        source: StrPath,
        changes: Changes,
        seed: int,
        cast: DType | None,
        sharing: Sharing,
        shard_bytes: int | None,
    ) -> None:
        self._source, self._changes, self._seed, self._cast = source, changes, seed, cast
        self._sharing, self._shard_bytes = sharing, shard_bytes
        self._weights: list[_Weights] = []
        self._requests: dict[str, dict[str, Any]] = {}
        self._others: dict[str, File] = {}

    def add_part(self, part: Part, files: Mapping[str, File]) -> None:
        if not self._changes.unchecked:
            configs.require_loadable({**part.model.config}, self._cast)
        specs = specs_of(part.model, self._seed, self._cast, self._sharing)
        sizes = {name: _DTYPES[s["dtype"]].length_of(s["shape"]) for name, s in specs.items()}
        size = sum(sizes.values())
        most = self._shard_bytes if _takes_shards(part) else None
        if self._shard_bytes and not most and size > self._shard_bytes:
            name = shown(posixpath.join(part.place, part.stem))
            _log.warning("%s: kept its own files, since its loader may not read shards", name)
        if kept := None if most else self._kept_checkpoint(part):
            paths = {file: path for path, file in kept.files.items()}
            homes, index = {name: paths[kept.tensors[name].file] for name in sizes}, kept.index
        else:
            homes, index = sharded(sizes, part.place, part.stem, most)
        for path, names in by_file(homes).items():
            metadata = self._metadata(part.checkpoint, path)
            self._requests[path] = request_of(map(specs.__getitem__, names), self._seed, metadata)
        if index and kept:
            changed = sizes if part.architectures or part.cut or self._cast else None
            self._others[index] = configs.twin_index(files[index], changed, self._sharing)
        elif index:
            self._others[index] = configs.new_index(index, homes, size)
        self._weights.append(_Weights(part, homes, size))

    def _kept_checkpoint(self, part: Part) -> Checkpoint | None:
        """The source's, if the twin's tensors can stay in its files."""
        is_resized = part.architectures and (self._changes.tiny or self._changes.settings)
        if is_resized or part.checkpoint is None:
            return None
        return part.checkpoint if part.model.entries.keys() <= {*part.checkpoint.tensors} else None

    def _metadata(self, checkpoint: Checkpoint | None, path: str) -> dict[str, str]:
        theirs = {"format": "pt"}
        if checkpoint:
            file = checkpoint.files.get(path)
            theirs = file.contents().metadata if file else checkpoint.metadata
        copied = {key: theirs[key] for key in self._sharing.metadata_keys(theirs)}
        return copied | origin_mark(self._source, theirs) | TWIN_MARK

    def add_companions(self, files: Mapping[str, File]) -> None:
        parts = [weights.part for weights in self._weights]
        changed = {
            part.place: settings for part in parts if (settings := self._before_and_after(part))
        }
        # A params.json describes the weights that were left out when the library took over.
        stale = {posixpath.join(part.place, "params.json") for part in parts if part.architectures}
        offered = {path: file for path, file in files.items() if path not in stale}
        for path in companions(offered, self._requests, self._sharing):
            (place, name), file = posixpath.split(path), files[path]
            if name in _MODEL_CONFIGS and (own := [p for p in parts if p.place == place]):
                file = configs.rewritten(file, self._config(own, json_object(file)))
            elif name.endswith("config.json") and (owner := changed.get(place) or changed.get("")):
                file = configs.following(file, *owner)
            if name.endswith(("config.json", "model_index.json", "params.json")):
                file = configs.without_paths(file, path, self._sharing)
            self._others[path] = file
        if has_tokenizer(self._others) and not self._changes.unchecked:
            for before, after in changed.values():
                if _vocabulary(after) < _vocabulary(before):
                    detail = "the source's tokenizer would give tokens that the twin lacks"
                    raise UsageError(f"set: with a smaller vocab_size, {detail}")

    def _before_and_after(self, part: Part) -> tuple[Config, Config] | None:
        if part.architectures:
            source, twin = part.architectures
            return source.completed(), twin.completed()
        before = {**part.model.config}
        return (before, self._config([part], before)) if part.cut else None

    def _config(self, parts: list[Part], stored: Config) -> Config:
        """For the parts of one folder, which share their config."""
        if parts[0].architectures:
            stored = parts[0].architectures[1].config
        elif self._changes.layers:
            cut = {prefix: length for part in parts for prefix, length in part.cut.items()}
            stored = shortened_config(stored, self._changes.layers, cut)
        return configs.with_dtype(stored, self._cast)

    def files(self, cursor: Cursor, *, as_specs: bool) -> dict[str, File]:
        files = {**self._others}
        for path, request in self._requests.items():
            if as_specs:
                # Only a name that ends so is known as a spec.
                name = f"{path.removesuffix('.safetensors')}.safetensors{SPEC_SUFFIX}"
                files[name] = MemoryFile(name, text_of(request).encode())
            else:
                files[path] = MadeFile(path, validated(request), cursor)
        return files

    def prove(self, cursor: Cursor) -> str:
        """Says what was proved, and of which parts if they differ in that."""
        if self._changes.unchecked:
            return "none, as asked by --unchecked"
        proofs: dict[str, list[str]] = {}
        for weights in self._weights:
            part = weights.part
            config = self._config([part], {**part.model.config})
            proof = prove(part, config, weights.size, _Writer(weights, self._requests, cursor))
            proofs.setdefault(proof, []).append(posixpath.join(part.place, part.stem))
        if len(proofs) == 1:
            return next(iter(proofs))
        return ". ".join(f"{', '.join(names)}: {proof}" for proof, names in proofs.items())


@dataclass
class _Writer:
    """Writes one part's weights as the folder's only checkpoint, even if it is a variant."""

    weights: _Weights
    requests: Mapping[str, dict[str, Any]]
    cursor: Cursor

    def __call__(self, folder: Path) -> None:
        homes, stem = self.weights.homes, self.weights.part.stem.partition(".")[0]
        files: dict[str, File] = {
            posixpath.basename(path): MadeFile(path, validated(self.requests[path]), self.cursor)
            for path in by_file(homes)
        }
        index = f"{stem}.safetensors.index.json"
        files[index] = configs.new_index(index, homes, self.weights.size)
        for name, file in files.items():
            with (folder / name).open("wb") as output:
                output.writelines(file.chunks(0, file.size))


def _takes_shards(part: Part) -> bool:
    """Whether its loader is known to follow an index. PEFT's, for one, does not."""
    if part.architectures or (part.checkpoint and part.checkpoint.index):
        return True
    stem = part.stem.partition(".")[0]
    return bool(library_of({**part.model.config})) and stem in ("model", "diffusion_pytorch_model")


def _vocabulary(config: Config) -> int:
    count = (config.get("text_config") or config).get("vocab_size")
    return count if isinstance(count, int) else 0
