"""Finding a checkpoint's tensors, in one file or in many, from headers alone."""

import logging
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from tensorwell._errors import LOGGER, MalformedFileError, some
from tensorwell._requests.makers import Maker
from tensorwell._storage import choosing
from tensorwell._storage.choosing import Candidate, Role
from tensorwell._storage.files import File, StrPath, fetch_headers
from tensorwell._storage.folders import Folder
from tensorwell._storage.formats import CONFIG, is_index, is_safetensors, other_weights
from tensorwell._storage.indexes import reconcile
from tensorwell._storage.ranks import JoinedFile
from tensorwell._storage.sources import open_folder
from tensorwell_schemas.errors import shown
from tensorwell_schemas.header import Entry

_ONE_RANK = "shard-00001-model-00001-of-00001.safetensors"

log = logging.getLogger(LOGGER)


class Stored(NamedTuple):
    entry: Entry
    file: File
    start: int
    """Where its bytes are in that file."""


class Checkpoint:
    """Paths are relative to the source's folder."""

    def __init__(self, folder: Folder, candidate: Candidate, *, is_main: bool = True) -> None:
        if candidate.fault:
            raise candidate.fault
        self._folder, self.index, self.place = folder, candidate.index, candidate.folder
        self.name, self.stem = candidate.name, candidate.stem
        self.is_main = is_main
        """Whether a loader would take it, of all those in its own folder."""
        self.files, homes = {path: folder.file(path) for path in candidate.paths}, None
        fetch_headers(self.files.values())
        if self.index:
            self.files = {path: file for path, file in self.files.items() if file.exists()}
            homes = reconcile(folder.file(self.index), candidate.listed, self.files)
        self.sources = self.files
        """The files that are read. Those of several ranks stand in `files` as one rank's."""
        if candidate.is_per_rank:
            joined = JoinedFile(folder.file(self.name).name, self.sources)
            self.files = {posixpath.join(self.place, _ONE_RANK): joined}
        self.metadata: dict[str, str] = {}
        self.tensors: dict[str, Stored] = {}
        """File by file, in the order of the data."""
        for path, file in self.files.items():
            contents = file.contents()
            self.metadata |= contents.metadata
            for entry in contents.entries:
                if not homes or homes[entry.name] == path:
                    self._add(Stored(entry, file, contents.data_start + entry.offset))

    def _add(self, stored: Stored) -> None:
        if (other := self.tensors.setdefault(stored.entry.name, stored)) is not stored:
            detail = f"tensor {shown(stored.entry.name)} is also in {other.file.name}"
            raise MalformedFileError(f"{stored.file.name}: {detail}")

    @property
    def config(self) -> File | None:
        """The config.json in its own folder."""
        return self._folder.find(posixpath.join(self.place, CONFIG))


@dataclass
class ModelFiles:
    files: Mapping[str, File]
    """By relative path. The only safetensors and indexes here are those of `checkpoints`."""
    checkpoints: list[Checkpoint]
    """Folder by folder, and in each the one that a loader would take first."""
    commit: str | None


@contextmanager
def open_checkpoint(source: StrPath) -> Iterator[Checkpoint]:
    """A file, a folder, an index, an http(s) URL, or hf://owner/model[@revision][/path]."""
    with open_folder(source) as (folder, name):
        yield read_checkpoint(folder, name)


@contextmanager
def open_model(source: StrPath, maker: Maker | None = None) -> Iterator[ModelFiles]:
    """Every checkpoint in or below a folder, or the one that is named, and the files around."""
    with open_folder(source, maker) as (folder, name):
        yield read_model(folder, name)


def read_model(folder: Folder, name: str | None) -> ModelFiles:
    if name:
        checkpoints, listing = [read_checkpoint(folder, name)], folder.listing(depth=0)
    else:
        checkpoints = list(read_checkpoints(folder, listing := folder.listing()))
    paths = {path for path in listing if not (is_safetensors(path) or is_index(path))}
    for checkpoint in checkpoints:
        paths.update(checkpoint.sources, filter(None, [checkpoint.index]))
    return ModelFiles(
        {path: folder.file(path) for path in sorted(paths)}, checkpoints, folder.commit
    )


def read_checkpoint(folder: Folder, name: str | None) -> Checkpoint:
    """The one that is named, or else the one that a loader would take."""
    if name:
        return Checkpoint(folder, choosing.named(folder, name))
    if not (found := choosing.candidates(folder, folder.listing(depth=0))):
        raise _nothing_in(folder, folder.listing(depth=2))
    (best, *rivals), rest = choosing.first_choice(folder, found)
    if rivals:
        names = some([candidate.name for candidate in (best, *rivals)])
        raise MalformedFileError(f"{folder.name}: holds several checkpoints ({names}); name one")
    # Variants, adapters and the like are expected beside a model. Anything else may be a surprise.
    roles = best.rank.role, Role.OTHER_INDEX, Role.OTHER
    others = [each.name for each in rest if each.rank.role in roles and not each.rank.is_variant]
    if others and not best.fault:
        log.warning("%s: took %r, and left out %s", folder.name, best.name, some(others))
    return Checkpoint(folder, best)


def read_checkpoints(
    folder: Folder, listing: Sequence[str], *, skip_broken: bool = True
) -> Iterator[Checkpoint]:
    """All of them. `skip_broken` passes over a broken one if its folder has a better one."""
    if not (found := choosing.candidates(folder, listing)):
        raise _nothing_in(folder, listing)
    fetch_headers(folder.file(path) for each in found if not each.fault for path in each.paths)
    for _, neighbours in groupby(found, lambda candidate: candidate.folder):
        best, rest = choosing.first_choice(folder, [*neighbours])
        yield from (Checkpoint(folder, each, is_main=len(best) == 1) for each in best)
        for peers in choosing.by_rank(rest):
            try:
                yield from [
                    Checkpoint(folder, e, is_main=False) for e in choosing.joined(folder, peers)
                ]
            except (MalformedFileError, FileNotFoundError) as error:
                if not skip_broken:
                    raise
                log.warning("left out %s: %s", some([peer.name for peer in peers]), error)


def _nothing_in(folder: Folder, listing: Sequence[str]) -> MalformedFileError:
    below = sorted({posixpath.dirname(path) for path in listing if is_safetensors(path)})
    kinds = (other_weights(path.removesuffix(".index.json")) for path in listing)
    if below:
        cause = f"holds safetensors only in subfolders ({some(below)}); name one"
    elif kind := next(filter(None, kinds), None):
        cause = f"holds {kind} and no safetensors; convert it first"
    else:
        cause = "holds no safetensors" if listing else "holds no safetensors; check the name"
    return MalformedFileError(f"{folder.name}: {cause}")
