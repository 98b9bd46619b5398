"""Which of a folder's files Tensorwell wrote, and whether anyone has changed them since.

Each file has a record of its own in `.tensorwell/`. A record knows its file by content, so it
still holds after `cp -r`, a git checkout or a copy to a bucket.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Literal

from pydantic import BaseModel, ValidationError
from xxhash import xxh3_128

from tensorwell._errors import MalformedFileError
from tensorwell._requests.makers import Chunks
from tensorwell._storage.files import File, at_once
from tensorwell._storage.places import Place

RECORDS = ".tensorwell"
ETAG_KEY = "tensorwell.etag"
"""In the metadata of each shard."""
TWIN_MARK = {"made_by": "tensorwell twin"}
"""In the metadata of each weight file of a twin."""
_SAMPLES, _SAMPLE_BYTES = 64, 2**14


class _Digest:
    """The SHA-256 of some spans of a file, which are in order and apart."""

    def __init__(self, spans: list[tuple[int, int]]) -> None:
        self._spans, self._hash = spans, hashlib.sha256()

    def take(self, position: int, chunk: bytes | memoryview) -> None:
        """Whatever of a chunk, which is at `position` in the file, lies in a span."""
        for start, stop in self._spans:
            if start < position + len(chunk) and stop > position:
                self._hash.update(chunk[max(start - position, 0) : stop - position])

    def read(self, file: File) -> None:
        def sample(span: tuple[int, int]) -> bytes:
            return b"".join(file.chunks(*span))

        chunks: Iterator[bytes | memoryview]
        if file.is_remote and len(self._spans) > 1:
            chunks = iter(at_once(sample, self._spans))
        else:
            chunks = (chunk for span in self._spans for chunk in file.chunks(*span))
        for chunk in chunks:
            self._hash.update(chunk)

    def text(self) -> str:
        return self._hash.hexdigest()


class Record(BaseModel, frozen=True):
    version: Literal[1]
    path: str
    """From the folder, with forward slashes."""
    size: int
    header: str | None
    """The SHA-256 of a safetensors file's header, which tells that a shorter file was cut off."""
    content: str
    """The SHA-256 of the whole file or, for large safetensors, of evenly spaced samples."""
    checksum: str | None = None
    """The XXH3-128 of the whole file, which shows an edit between the samples."""
    etag: str | None
    """Of the request that made it."""
    alone: bool
    """Whether it was written as one file, and not as part of a folder."""

    @staticmethod
    def of(file: File, path: str, etag: str | None = None, alone: bool = False) -> "Record":
        """Reads only the samples of large safetensors, so it has no checksum."""
        fingerprint = _Fingerprint(file)
        for digest in fingerprint.digests:
            digest.read(file)
        return fingerprint.record(path, etag, alone)

    def with_checksum(self, file: File) -> "Record":
        return self.model_copy(update={"checksum": _checksum(file)})

    def covers(self, found: "Record") -> bool:
        """Whether `found` is this file, whole or cut off."""
        if found.size < self.size:
            return self.header is not None and found.header == self.header
        return (found.size, found.header, found.content) == (self.size, self.header, self.content)

    def stands_in(self, place: Place) -> bool:
        file = place.file(self.path)
        return file is not None and self.covers(self.of(file, self.path))


class _Fingerprint:
    def __init__(self, file: File) -> None:
        size, header, spans = file.size, file.header_length(), [(0, file.size)]
        if header and size > _SAMPLES * _SAMPLE_BYTES:
            starts = ((size - _SAMPLE_BYTES) * k // (_SAMPLES - 1) for k in range(_SAMPLES))
            spans = [(start, start + _SAMPLE_BYTES) for start in starts]
        self._size, self._content = size, _Digest(spans)
        self._header = _Digest([(0, min(header, size))]) if header else None
        self.digests = [*filter(None, [self._header, self._content])]

    def record(
        self, path: str, etag: str | None, alone: bool = False, checksum: str | None = None
    ) -> Record:
        return Record(
            version=1,
            path=path,
            size=self._size,
            header=self._header.text() if self._header else None,
            content=self._content.text(),
            checksum=checksum,
            etag=etag,
            alone=alone,
        )


def _checksum(file: File) -> str:
    checksum = xxh3_128()
    for chunk in file.chunks(0, file.size):
        checksum.update(chunk)
    return checksum.hexdigest()


def recorded(file: File, path: str, when_whole: Callable[[Record], object]) -> Chunks:
    """A file's chunks. Its record is taken as they pass, since an upload cannot be read back."""
    fingerprint, checksum, position = _Fingerprint(file), xxh3_128(), 0
    with closing(file.chunks(0, file.size)) as chunks:
        for chunk in chunks:
            for digest in fingerprint.digests:
                digest.take(position, chunk)
            checksum.update(chunk)
            position += len(chunk)
            yield chunk
    when_whole(fingerprint.record(path, file.etag, checksum=checksum.hexdigest()))


class Records:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._by_path: dict[str, dict[Record, str]] = defaultdict(dict)
        names = [name for name in place.listing(RECORDS) if name.endswith(".json")]
        for name, text in zip(names, at_once(place.read, names), strict=True):
            with suppress(ValidationError):  # A later release's record is left alone.
                record = Record.model_validate_json(text or b"")
                if place.contains(record.path):  # It may have come with a clone.
                    self._by_path[record.path][record] = name

    def __contains__(self, path: str) -> bool:
        return bool(self._by_path.get(path))

    def paths(self) -> set[str]:
        """Those that were written as parts of the folder. Each may have been changed or removed."""
        return {
            record.path for each in self._by_path.values() for record in each if not record.alone
        }

    def of(self, path: str) -> Record | None:
        """The record of the file that is now at `path`, if its samples show that it is ours."""
        matches = self._covering(path)
        if len(matches) > 1:  # A run was killed as it replaced one with the other.
            return matches[0].model_copy(update={"etag": None})
        return matches[0] if matches else None

    def edited(self, paths: Iterable[str]) -> set[str]:
        """Those that were changed between their samples. It reads each of our files whole."""
        return {*filter(self._is_edited, paths)}

    def add(self, record: Record) -> None:
        """Called before the file gets its name, so that no kill leaves a file with no record."""
        text = record.model_dump_json().encode() + b"\n"
        name = f"{RECORDS}/{hashlib.sha256(text).hexdigest()[:32]}.json"
        self._place.put(name, [text], len(text))
        self._by_path[record.path][record] = name

    def drop(self, is_outdated: Callable[[Record], bool]) -> None:
        for records in self._by_path.values():
            for record in [*filter(is_outdated, records)]:
                self._place.remove(records.pop(record))
        self._place.remove_partials(RECORDS)

    def _covering(self, path: str) -> list[Record]:
        if not (path in self and (file := self._place.file(path))):
            return []
        found = Record.of(file, path)
        return [record for record in self._by_path[path] if record.covers(found)]

    def _is_edited(self, path: str) -> bool:
        if not (file := self._place.file(path)):
            return False
        whole = [record for record in self._covering(path) if record.size == file.size]
        checksums = {record.checksum for record in whole if record.checksum}
        return bool(checksums) and _checksum(file) not in checksums


def metadata_of(file: File | None) -> Mapping[str, str]:
    """Empty for any file but whole safetensors."""
    with suppress(MalformedFileError, FileNotFoundError):
        return file.contents().metadata if file else {}
    return {}


def is_marked(metadata: Mapping[str, str]) -> bool:
    """Whether these are a shard's or a twin's weights, as every release has marked them."""
    return ETAG_KEY in metadata or TWIN_MARK.items() <= metadata.items()
