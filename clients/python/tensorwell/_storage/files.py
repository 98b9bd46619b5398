"""Files that can be read a piece at a time. Each is pinned: a change under a reader is an error."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from tensorwell._errors import MalformedFileError, file_changed, translated
from tensorwell._requests.makers import Chunks
from tensorwell._storage.addresses import canonical
from tensorwell._storage.formats import other_format
from tensorwell_schemas.contents import Contents, read_contents
from tensorwell_schemas.limits import MAX_HEADER_BYTES

StrPath = str | os.PathLike[str]
_T = TypeVar("_T")
_U = TypeVar("_U")
CHUNK = 2**20
_CONNECTIONS = 16


class File:
    name: str
    """For messages."""
    etag: str | None = None
    """Of the request that makes it, if one does."""
    is_remote = False
    _contents: Contents | None = None

    @property
    def address(self) -> str | None:
        """The stored file that reading it depends on, if a command could write there."""
        return None

    @property
    def size(self) -> int:
        """Raises FileNotFoundError if there is no such file."""
        raise NotImplementedError

    def chunks(self, start: int, stop: int) -> Chunks:
        raise NotImplementedError

    def read(self, offset: int, length: int) -> bytes:
        return b"".join(self.chunks(offset, min(offset + length, self.size)))

    def exists(self) -> bool:
        try:
            return self.size >= 0
        except (FileNotFoundError, NotADirectoryError):
            return False

    def header_length(self) -> int | None:
        """The bytes before the data, or None unless the file begins as safetensors does."""
        opening = self.read(0, 9)
        length = int.from_bytes(opening[:8], "little")
        return 8 + length if opening[8:] == b"{" and length <= MAX_HEADER_BYTES else None

    def is_lfs_pointer(self) -> bool:
        return self.read(0, 8) == b"version "

    def contents(self) -> Contents:
        if self._contents is None:
            kind = other_format(self.name)
            if kind and not (self.header_length() or self.is_lfs_pointer()):
                raise MalformedFileError(f"{self.name}: this is {kind}, not safetensors")
            with translated(self.name):
                self._contents = read_contents(self.read, self.size)
        return self._contents


class MemoryFile(File):
    def __init__(self, name: str, data: bytes) -> None:
        self.name, self._data = name, data

    @property
    def size(self) -> int:
        return len(self._data)

    def chunks(self, start: int, stop: int) -> Generator[bytes, None, None]:
        yield self._data[start:stop]


class DiskFile(File):
    def __init__(self, path: StrPath) -> None:
        self.path, self.name = Path(path), str(path)

    @property
    def address(self) -> str:
        return canonical(self.path)

    @property
    def size(self) -> int:
        return self._status.st_size

    def chunks(self, start: int, stop: int) -> Generator[bytes, None, None]:
        pinned = _identity(self._status)
        with self.path.open("rb", buffering=0) as file:
            file.seek(start)
            while start < stop:
                chunk = file.read(min(stop - start, CHUNK))
                # A write changes the file's time first, so the check comes after the read.
                if not chunk or _identity(os.fstat(file.fileno())) != pinned:
                    raise file_changed(self.name)
                start += len(chunk)
                yield chunk

    @cached_property
    def _status(self) -> os.stat_result:
        return self.path.stat()


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def fetch_headers(files: Iterable[File]) -> None:
    """Read the remote ones at once. A missing or malformed file is left for its reader to meet."""

    def fetch(file: File) -> None:
        with suppress(FileNotFoundError, MalformedFileError):
            file.contents()

    at_once(fetch, [file for file in files if file.is_remote])


def at_once(function: Callable[[_T], _U], items: Iterable[_T]) -> list[_U]:
    """For requests to a server, which mostly wait."""
    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
