"""Reading a file only while it is the one that was listed. Every call here blocks."""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import BinaryIO, NamedTuple, Self

from tensorwell_schemas.errors import Busy, InvalidRequest
from tensorwell_schemas.interruption import cancel_point

# File systems keep time in steps of up to this, so two edits this close can leave the same stamp.
_CLOCK_STEP_NS = 2 * 10**9


class Stamp(NamedTuple):
    """A file's identity and times, which change when it is written to or replaced."""

    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, found: os.stat_result) -> Self:
        return cls(found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class StoredFile(NamedTuple):
    name: str
    """For messages: the repository's name, and the path in it."""
    root: str
    steps: tuple[str, ...]
    """The path from the root to the file. No step is a link."""
    stamp: Stamp

    def read(self, span: range) -> bytes:
        with self.opened() as file:
            file.seek(span.start)
            return file.read(len(span))

    def read_all(self, oid: str) -> bytes:
        """The whole file. Raises Busy unless its contents still have the git id `oid`."""
        data = self.read(range(self.stamp.size))
        if hashlib.sha1(self.blob_header + data, usedforsecurity=False).hexdigest() != oid:
            raise self._changed()
        return data

    def oid(self) -> str:
        """The id that git gives these contents, which every copy of the folder agrees on."""
        is_settled = time.time_ns() - self.stamp.changed_ns > _CLOCK_STEP_NS
        return (_remembered_hash if is_settled else _Hash)(self).finish()

    @property
    def blob_header(self) -> bytes:
        return b"blob %d\0" % self.stamp.size

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Open the path a step at a time, so a link or FIFO added since the listing is harmless."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            with ExitStack() as stack:
                descriptor = None
                for step in (self.root, *self.steps):
                    descriptor = os.open(step, flags, dir_fd=descriptor)
                    stack.callback(os.close, descriptor)
                assert descriptor is not None
                self._require_unchanged(descriptor)
                yield stack.enter_context(os.fdopen(descriptor, "rb", closefd=False))
                self._require_unchanged(descriptor)
        except FileNotFoundError:
            raise self._changed() from None
        except OSError as error:
            raise unreadable(self.name, error) from None

    def _require_unchanged(self, descriptor: int) -> None:
        if Stamp.of(os.fstat(descriptor)) != self.stamp:
            raise self._changed()

    def _changed(self) -> Busy:
        return Busy(f"{self.name} changed while it was being read; try again shortly")


class _Hash:
    """A file's git id. Progress is kept, so a caller continues where a cancelled one stopped."""

    def __init__(self, stored: StoredFile) -> None:
        self._stored, self._result = stored, ""
        self._progress = 0, hashlib.sha1(stored.blob_header, usedforsecurity=False)

    def finish(self) -> str:
        if not self._result:
            position, digest = self._progress
            with self._stored.opened() as file:
                file.seek(position)
                while chunk := file.read(2**20):
                    (digest := digest.copy()).update(chunk)
                    self._progress = file.tell(), digest
                    cancel_point()
            self._result = digest.hexdigest()
        return self._result


_remembered_hash = lru_cache(2**16)(_Hash)


def unreadable(name: str, error: OSError) -> InvalidRequest:
    return InvalidRequest(f"{name}: the server cannot read it: {error.strerror}")
