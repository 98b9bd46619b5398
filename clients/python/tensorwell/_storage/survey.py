"""What stands in a folder that is about to be written, and what becomes of each file."""

import errno
import math
import posixpath
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

from tensorwell._errors import MalformedFileError
from tensorwell._storage import formats
from tensorwell._storage.files import File
from tensorwell._storage.indexes import read_index
from tensorwell._storage.places import Place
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

    def __init__(
        self, place: Place, outputs: Mapping[str, File], edited: Collection[str] = ()
    ) -> None:
        """`edited` comes from `Records.edited`, which is too slow to ask at every look."""
        self.place, self.records, self.outputs = place, Records(place), outputs
        self._edited = edited
        # Earlier releases kept no records. Where there are some, a marked file that has none was
        # put there or changed by someone else.
        self.marked = {} if self.records.paths() else self._marked()
        self._compared: dict[Record, bool] = {}

    def record_of(self, path: str) -> Record | None:
        if path in self._edited:
            return None
        marked = self.marked.get(path)
        return marked if marked and marked.stands_in(self.place) else self.records.of(path)

    def is_right(self, path: str) -> bool:
        """Whether the file at `path` has the bytes of that output."""
        found, wanted = self.place.file(path), self.outputs[path]
        if not (found and found.size == wanted.size):
            return False
        if wanted.etag and (record := self.record_of(path)) and record.etag == wanted.etag:
            header = wanted.read(0, wanted.header_length() or 0)
            return found.read(0, len(header)) == header
        if (seen := Record.of(found, path)) not in self._compared:
            self._compared[seen] = _is_same(found, wanted)
        return self._compared[seen]

    def nearby(self) -> set[str]:
        """The files of the folder, and of the subfolders that get weights."""
        folders = {"", *map(posixpath.dirname, filter(formats.stands_for_weights, self.outputs))}
        return {path for folder in folders for path in self.place.listing(folder)}

    def _marked(self) -> dict[str, Record]:
        paths, marked = self.nearby(), {}
        for path in filter(formats.is_safetensors, paths):
            if (file := self.place.file(path)) and is_marked(metadata := metadata_of(file)):
                marked[path] = Record.of(file, path, metadata.get(ETAG_KEY))
        for path in filter(formats.is_index, paths):
            with suppress(MalformedFileError, FileNotFoundError):
                if file := self.place.file(path):
                    shards = paths.intersection(read_index(file, path).values())
                    if shards and shards <= marked.keys():
                        marked[path] = Record.of(file, path)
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
    owner: Owner, judged: Collection[str], supersedes: Callable[[str], bool], inputs: set[str]
) -> Survey:
    """Of the outputs, only those in `judged` are looked at.

    `supersedes` says which files of an earlier run the outputs take the place of.
    """
    place, found = owner.place, Survey(set(), set(), set(), set())
    for path in judged:
        place.require_room(path)
        if owner.is_right(path):
            found.right.add(path)
        elif place.address(path) in inputs:
            detail = "This is an input; choose another folder"
            raise FileExistsError(errno.EEXIST, detail, place.shown(path))
        elif place.holds(path):
            (found.stale if owner.record_of(path) else found.taken).add(path)
    earlier, nearby = {*filter(supersedes, owner.records.paths()), *owner.marked}, owner.nearby()
    configs = nearby.intersection(formats.MODEL_CONFIGS) - (owner.outputs.keys() - judged)
    if not all(map(owner.record_of, configs)):
        nearby |= place.listing("", math.inf)  # This is a real model, with parts in subfolders.
    for path in {*earlier, *filter(formats.stands_for_weights, nearby)}.difference(owner.outputs):
        if place.holds(path) and place.address(path) not in inputs:
            record = owner.record_of(path)
            (found.stale if record and not record.alone else found.rivals).add(path)
    return found
