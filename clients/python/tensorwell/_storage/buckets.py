"""A folder in a bucket, to read from or write to."""

import errno
import math
import posixpath
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import chain
from typing import NamedTuple

from obstore.exceptions import AlreadyExistsError
from obstore.store import ObjectStore

from tensorwell._errors import TransportError, UsageError, file_changed
from tensorwell._requests.makers import Cursor
from tensorwell._storage.addresses import canonical
from tensorwell._storage.files import File, StrPath
from tensorwell._storage.folders import Folder, is_inside
from tensorwell._storage.stores import asking, open_store

_PIECE = 8 * 2**20
_MOST_PIECES = 10_000
"""In one upload to S3 or Google."""
_IN_FLIGHT = 64 * 2**20
_LARGEST_OBJECT = 5 * 2**40


class BucketFile(File):
    """Pinned by the ETag that it was listed with."""

    is_remote = True

    def __init__(
        self, store: ObjectStore, key: str, address: str, size: int | None, pin: str | None
    ) -> None:
        """`size` is None if there is no such object."""
        self._store, self._key, self._size, self._pin = store, key, size, pin
        self.name = address

    @property
    def address(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        if self._size is None:
            raise FileNotFoundError(errno.ENOENT, "No such object", self.name)
        return self._size

    def chunks(self, start: int, stop: int) -> Generator[memoryview, None, None]:
        for at in range(start, stop := min(stop, self.size), _PIECE):
            span = at, min(at + _PIECE, stop)
            with asking(self.name):
                answer = self._store.get(self._key, options={"range": span, "if_match": self._pin})
                if answer.meta["size"] != self.size:
                    raise file_changed(self.name)
                piece = memoryview(answer.bytes())
            yield piece


class _Listing(NamedTuple):
    files: dict[str, BucketFile]
    folders: list[str]


class Bucket:
    """A `Place`. It lists each folder once, so it shows changes only after `refresh`."""

    def __init__(self, address: StrPath) -> None:
        self.name = canonical(address)
        scheme, _, rest = self.name.partition("://")
        bucket, _, self._prefix = rest.partition("/")
        self.require_room("")
        self._store, self._listed = open_store(scheme, bucket), dict[str, _Listing]()

    def is_folder(self) -> bool:
        return not self._prefix or any(self._list(""))

    def address(self, path: str) -> str:
        return f"{self.name}/{path}" if path else self.name

    def shown(self, path: str) -> str:
        return self.address(path)

    def file(self, path: str) -> BucketFile | None:
        return self._list(posixpath.dirname(path)).files.get(path)

    def holds(self, path: str) -> bool:
        return self.file(path) is not None

    def listing(self, folder: str, depth: float = 0) -> set[str]:
        files, folders = self._list(folder)
        below = (self.listing(each, depth - 1) for each in _visible(folders) if depth)
        return {*_visible(files), *chain.from_iterable(below)}

    def names(self) -> set[str]:
        return self.listing("")

    def contains(self, path: str) -> bool:
        return is_inside(path)

    def refresh(self) -> None:
        self._listed.clear()

    def require_room(self, path: str) -> None:
        key = self._key(path)
        if {".", ".."} & {*key.split("/")} or not key.isprintable():
            detail = "a path in a bucket has no step named . or .., and no control character"
            raise UsageError(f"{self.address(path)}: {detail}")

    def require_space(self, sizes: Iterable[int]) -> None:
        if (size := max(sizes, default=0)) > _LARGEST_OBJECT:
            detail = f"An object holds at most 5 TiB, not {size:,} bytes; write shards"
            raise OSError(errno.EFBIG, detail, self.name)

    def shared(self) -> AbstractContextManager[None]:
        return nullcontext()

    def put(self, path: str, chunks: Iterable[bytes | memoryview], size: int) -> None:
        """A failure aborts the upload, so the object appears whole or not at all."""
        copies = map(bytes, chunks)  # The engine refills a chunk while the library still holds it.
        piece = max(_PIECE, math.ceil(size / _MOST_PIECES))
        # Making a chunk may call the library, which it cannot bear in the thread that it is using.
        with asking(self.address(path)), ThreadPoolExecutor(1) as thread:
            fed = iter(lambda: thread.submit(next, copies, None).result(), None)
            self._store.put(
                self._key(path),
                fed if size > piece else b"".join(copies),
                chunk_size=piece,
                max_concurrency=max(_IN_FLIGHT // piece, 2),
            )

    def create(self, path: str, data: bytes) -> bool:
        with asking(self.address(path)):
            try:
                self._store.put(self._key(path), data, mode="create")
            except AlreadyExistsError:
                return False
        return True

    def read(self, path: str) -> bytes | None:
        try:
            with asking(self.address(path)):
                return bytes(self._store.get(self._key(path)).bytes())
        except FileNotFoundError:
            return None

    def remove(self, path: str) -> None:
        with asking(self.address(path)), suppress(FileNotFoundError):
            self._store.delete(self._key(path))

    def remove_partials(self, folder: str) -> None:
        """An unfinished upload is no object. The bucket's own rules expire it."""

    def absent(self, path: str) -> BucketFile:
        return BucketFile(self._store, self._key(path), self.address(path), None, None)

    def _key(self, path: str) -> str:
        return posixpath.join(self._prefix, path).rstrip("/")

    def _list(self, folder: str) -> _Listing:
        if folder not in self._listed:
            with asking(self.address(folder)):
                found = self._store.list_with_delimiter(key := self._key(folder))
            skip, files = len(self._prefix) + bool(self._prefix), {}
            for each in found["objects"]:
                if each["path"] != key:  # Consoles mark a folder with an empty object.
                    address = self.address(path := each["path"][skip:])
                    pinned = each["size"], each["e_tag"]
                    files[path] = BucketFile(self._store, each["path"], address, *pinned)
            folders = [prefix[skip:] for prefix in found["common_prefixes"]]
            if outside := [path for path in (*files, *folders) if not is_inside(path)]:
                raise TransportError(f"{self.name}: lists {outside[0]!r}, a path outside it")
            self._listed[folder] = _Listing(files, folders)
        return self._listed[folder]


def _visible(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not posixpath.basename(path).startswith(".")]


class _BucketFolder(Folder):
    def __init__(self, bucket: Bucket, cursor: Cursor) -> None:
        super().__init__(bucket.name, cursor)
        self._bucket = bucket

    def stored(self, path: str) -> File:
        return self._bucket.file(path) or self._bucket.absent(path)

    def _has(self, path: str) -> bool:
        return self._bucket.holds(path)

    def _paths(self, depth: float) -> Iterator[str]:
        return iter(self._bucket.listing("", depth))


def open_bucket(source: StrPath, cursor: Cursor) -> tuple[Folder, str | None]:
    """A bucket has no folders of its own, so an address names one if any key goes on from it."""
    bucket = Bucket(source)
    if bucket.is_folder():
        return _BucketFolder(bucket, cursor), None
    parent, _, name = bucket.name.rpartition("/")
    return _BucketFolder(Bucket(parent), cursor), name
