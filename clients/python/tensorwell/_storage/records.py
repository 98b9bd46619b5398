"""Which of a folder's files Tensorwell wrote, and whether anyone has changed them since.

Each file has a record of its own in `.tensorwell/`. A record knows its file by content, so it
still holds after `cp -r` or a git checkout.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from tensorwell._errors import MalformedFileError
from tensorwell._storage.files import DiskFile, File
from tensorwell._storage.folders import is_inside
from tensorwell._storage.replacing import real_path, remove_abandoned, replacing

RECORDS = ".tensorwell"
ETAG_KEY = "tensorwell.etag"
"""In the metadata of each shard."""
TWIN_MARK = {"made_by": "tensorwell twin"}
"""In the metadata of each weight file of a twin."""
_SAMPLES, _SAMPLE_BYTES = 64, 2**14


class Record(BaseModel, frozen=True):
    version: Literal[1]
    path: str
    """From the folder, with forward slashes."""
    size: int
    header: str | None
    """The SHA-256 of a safetensors file's header, which tells that a shorter file was cut off."""
    content: str
    """The SHA-256 of the whole file or, for large safetensors, of evenly spaced samples."""
    etag: str | None
    """Of the request that made it."""
    alone: bool
    """Whether it was written as one file, and not as part of a folder."""

    @classmethod
    def of(cls, file: File, path: str, etag: str | None = None, alone: bool = False) -> Self:
        size, header, spans = file.size, file.header_length(), [(0, file.size)]
        if header and size > _SAMPLES * _SAMPLE_BYTES:
            starts = ((size - _SAMPLE_BYTES) * k // (_SAMPLES - 1) for k in range(_SAMPLES))
            spans = [(start, start + _SAMPLE_BYTES) for start in starts]
        return cls(
            version=1,
            path=path,
            size=size,
            header=_digest(file, [(0, min(header, size))]) if header else None,
            content=_digest(file, spans),
            etag=etag,
            alone=alone,
        )

    def covers(self, found: "Record") -> bool:
        """Whether `found` is this file, whole or cut off."""
        if found.size < self.size:
            return self.header is not None and found.header == self.header
        return (found.size, found.header, found.content) == (self.size, self.header, self.content)

    def stands_in(self, folder: Path) -> bool:
        path = folder / self.path
        return path.is_file() and self.covers(self.of(DiskFile(path), self.path))


def _digest(file: File, spans: Iterable[tuple[int, int]]) -> str:
    digest = hashlib.sha256()
    for span in spans:
        for chunk in file.chunks(*span):
            digest.update(chunk)
    return digest.hexdigest()


class Records:
    def __init__(self, folder: Path) -> None:
        self.folder, self._home = folder, folder / RECORDS
        self._by_path: dict[str, dict[Record, Path]] = defaultdict(dict)
        for stored in self._home.glob("*.json"):
            with suppress(ValidationError):  # A later release's record is left alone.
                record = Record.model_validate_json(stored.read_bytes())
                if self._is_within(record.path):
                    self._by_path[record.path][record] = stored

    def _is_within(self, path: str) -> bool:
        """A record may have come with a clone, and must not lead to a file elsewhere."""
        home = real_path(self.folder)
        return is_inside(path) and real_path((home / path).parent).is_relative_to(home)

    def paths(self) -> set[str]:
        """Those that were written as parts of the folder. Each may have been changed or removed."""
        return {
            record.path for each in self._by_path.values() for record in each if not record.alone
        }

    def of(self, path: str) -> Record | None:
        """The record of the file that is now at `path`, if that file is ours."""
        if not (self._by_path.get(path) and (self.folder / path).is_file()):
            return None
        found = Record.of(DiskFile(self.folder / path), path)
        matches = [record for record in self._by_path[path] if record.covers(found)]
        if len(matches) > 1:  # A run was killed as it replaced one with the other.
            return matches[0].model_copy(update={"etag": None})
        return matches[0] if matches else None

    def add(self, record: Record) -> None:
        """Called before the file gets its name, so that no kill leaves a file with no record."""
        text = record.model_dump_json().encode() + b"\n"
        stored = self._home / f"{hashlib.sha256(text).hexdigest()[:32]}.json"
        self._home.mkdir(exist_ok=True)
        with replacing(stored) as file:
            file.write(text)
        self._by_path[record.path][record] = stored

    def drop(self, is_outdated: Callable[[Record], bool]) -> None:
        for records in self._by_path.values():
            for record in [*filter(is_outdated, records)]:
                records.pop(record).unlink(missing_ok=True)
        remove_abandoned(self._home)


def metadata_of(path: Path) -> Mapping[str, str]:
    """Empty for any file but whole safetensors."""
    with suppress(MalformedFileError, FileNotFoundError, IsADirectoryError):
        return DiskFile(path).contents().metadata
    return {}


def is_marked(metadata: Mapping[str, str]) -> bool:
    """Whether these are a shard's or a twin's weights, as every release has marked them."""
    return ETAG_KEY in metadata or TWIN_MARK.items() <= metadata.items()
