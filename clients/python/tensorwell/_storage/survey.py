"""What stands in a folder that is about to be written, and what becomes of each file."""

import errno
import math
import posixpath
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from tensorwell._errors import MalformedFileError
from tensorwell._storage import formats
from tensorwell._storage.files import DiskFile, File
from tensorwell._storage.folders import walk
from tensorwell._storage.indexes import read_index
from tensorwell._storage.records import ETAG_KEY, Record, Records, is_marked, metadata_of


class Survey(NamedTuple):
    """Paths from the folder."""

    right: set[str]
    """Outputs that are there already."""
    stale: set[str]
    """Ours and unchanged, and no part of the new outputs."""
    taken: set[str]
    """Someone else's, at an output's path."""
    rivals: set[str]
    """Someone else's weights, and what was edited of an earlier model."""


class Owner:
    """Tells which of a folder's files are ours: by their records, or else by their marks."""

    def __init__(self, folder: Path, outputs: Mapping[str, File]) -> None:
        self.folder, self.records, self._outputs = folder, Records(folder), outputs
        self.places = {"", *map(posixpath.dirname, filter(formats.stands_for_weights, outputs))}
        """The subfolders that get weights."""
        # Earlier releases kept no records. Where there are some, a marked file that has none was
        # put there or changed by someone else.
        self.marked = {} if self.records.paths() else self._marked()
        self._compared: dict[Record, bool] = {}

    def record_of(self, path: str) -> Record | None:
        marked = self.marked.get(path)
        return marked if marked and marked.stands_in(self.folder) else self.records.of(path)

    def is_right(self, path: str) -> bool:
        """Whether the file at `path` has the bytes of that output."""
        found, wanted = DiskFile(self.folder / path), self._outputs[path]
        if not (found.path.is_file() and found.size == wanted.size):
            return False
        if wanted.etag and (record := self.record_of(path)) and record.etag == wanted.etag:
            header = wanted.read(0, wanted.header_length() or 0)
            return found.read(0, len(header)) == header
        if (seen := Record.of(found, path)) not in self._compared:
            self._compared[seen] = _is_same(found, wanted)
        return self._compared[seen]

    def files_in(self, place: str, depth: float = 0) -> set[str]:
        if not (self.folder / place).is_dir():
            return set()
        return {p.relative_to(self.folder).as_posix() for p in walk(self.folder / place, depth)}

    def _marked(self) -> dict[str, Record]:
        paths, marked = {path for place in self.places for path in self.files_in(place)}, {}
        for path in filter(formats.is_safetensors, paths):
            if is_marked(metadata := metadata_of(self.folder / path)):
                marked[path] = Record.of(DiskFile(self.folder / path), path, metadata.get(ETAG_KEY))
        for path in filter(formats.is_index, paths):
            with suppress(MalformedFileError, FileNotFoundError):
                shards = paths.intersection(read_index(DiskFile(self.folder / path), path).values())
                if shards and shards <= marked.keys():
                    marked[path] = Record.of(DiskFile(self.folder / path), path)
        return {path: record for path, record in marked.items() if not self.records.of(path)}


def _is_same(found: File, wanted: File) -> bool:
    position = 0
    with closing(wanted.chunks(0, wanted.size)) as chunks:
        for chunk in chunks:
            if found.read(position, len(chunk)) != bytes(chunk):
                return False
            position += len(chunk)
    return True


def survey(
    owner: Owner, outputs: Collection[str], supersedes: Callable[[str], bool], inputs: set[Path]
) -> Survey:
    """`supersedes` says which files of an earlier run the outputs take the place of."""
    folder, found = owner.folder, Survey(set(), set(), set(), set())
    for path in outputs:
        _require_room(folder, path)
        if owner.is_right(path):
            found.right.add(path)
        elif (folder / path).resolve() in inputs:
            detail = "This is an input; choose another folder"
            raise FileExistsError(errno.EEXIST, detail, str(folder / path))
        elif (folder / path).exists() or (folder / path).is_symlink():
            (found.stale if owner.record_of(path) else found.taken).add(path)
    earlier = {*filter(supersedes, owner.records.paths()), *owner.marked}
    nearby = {path for place in owner.places for path in owner.files_in(place)}
    if any((folder / n).is_file() and not owner.record_of(n) for n in formats.MODEL_CONFIGS):
        nearby |= owner.files_in("", math.inf)  # This is a real model, with parts in subfolders.
    for path in {*earlier, *filter(formats.stands_for_weights, nearby)}.difference(outputs):
        is_there = (folder / path).is_file() or (folder / path).is_symlink()
        if is_there and (folder / path).resolve() not in inputs:
            record = owner.record_of(path)
            (found.stale if record and not record.alone else found.rivals).add(path)
    return found


def _require_room(folder: Path, path: str) -> None:
    """Not even --force removes a folder, or a file that has a folder's name."""
    if (folder / path).is_dir():
        raise IsADirectoryError(errno.EISDIR, "A file belongs here; move this", str(folder / path))
    for parent in Path(path).parents:
        if (folder / parent).is_file():
            detail = "A folder belongs here; move this"
            raise NotADirectoryError(errno.ENOTDIR, detail, str(folder / parent))
