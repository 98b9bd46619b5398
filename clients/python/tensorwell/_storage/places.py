"""A folder that a command writes to, on a disk or in a bucket."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from tensorwell._errors import require
from tensorwell._storage.addresses import canonical, in_bucket
from tensorwell._storage.files import DiskFile, File, StrPath
from tensorwell._storage.folders import is_inside, walk
from tensorwell._storage.replacing import (
    create_with_folder,
    local_path,
    locked,
    real_path,
    remove_abandoned,
    replacing,
    require_space,
)


class Place(Protocol):
    """Paths are relative to it, with forward slashes."""

    def address(self, path: str) -> str:
        """The same text for every name of one file."""

    def shown(self, path: str) -> str:
        """For messages."""

    def file(self, path: str) -> File | None: ...

    def read(self, path: str) -> bytes | None:
        """A small file as it is now."""

    def holds(self, path: str) -> bool:
        """Whether anything but a folder is there, even a broken link."""

    def listing(self, folder: str, depth: float = 0) -> set[str]:
        """The files in `folder` and up to `depth` folders down, without hidden ones."""

    def names(self) -> set[str]:
        """Those in its own folder that are not hidden, without a look at each."""

    def contains(self, path: str) -> bool:
        """Whether a path from a stored file stays inside."""

    def refresh(self) -> None:
        """Forget what was listed."""

    def require_room(self, path: str) -> None:
        """Refuse a path at which no file can be made."""

    def require_space(self, sizes: Iterable[int]) -> None: ...

    def shared(self) -> AbstractContextManager[None]:
        """Keeps out a command that must write alone."""

    def put(self, path: str, chunks: Iterable[bytes | memoryview], size: int) -> None:
        """The file appears once `chunks` has ended well, and otherwise not at all."""

    def create(self, path: str, data: bytes) -> bool:
        """Atomically, for a file that is alone in its folder. False if it is there already."""

    def remove(self, path: str) -> None: ...

    def remove_partials(self, folder: str) -> None:
        """Those of writers that were killed."""


class Disk:
    """A `Place` on this machine, or on a volume that several machines share."""

    def __init__(self, root: StrPath) -> None:
        self.root = local_path(root)

    def address(self, path: str) -> str:
        return canonical(self.root / path)

    def shown(self, path: str) -> str:
        return str(self.root / path)

    def file(self, path: str) -> File | None:
        return DiskFile(self.root / path) if (self.root / path).is_file() else None

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self.root / path).read_bytes()
        return None

    def holds(self, path: str) -> bool:
        found = self.root / path
        return found.is_symlink() or (found.exists() and not found.is_dir())

    def listing(self, folder: str, depth: float = 0) -> set[str]:
        if not (self.root / folder).is_dir():
            return set()
        return {path.relative_to(self.root).as_posix() for path in walk(self.root / folder, depth)}

    def names(self) -> set[str]:
        return {path.name for path in self.root.glob("[!.]*")}

    def contains(self, path: str) -> bool:
        home = real_path(self.root)
        return is_inside(path) and real_path((home / path).parent).is_relative_to(home)

    def refresh(self) -> None:
        """Nothing is kept."""

    def require_room(self, path: str) -> None:
        """Not even --force removes a folder, or a file that has a folder's name."""
        if (self.root / path).is_dir():
            detail = "A file belongs here; move this"
            raise IsADirectoryError(errno.EISDIR, detail, self.shown(path))
        for parent in Path(path).parents:
            if (self.root / parent).is_file():
                detail = "A folder belongs here; move this"
                raise NotADirectoryError(errno.ENOTDIR, detail, str(self.root / parent))

    def require_space(self, sizes: Iterable[int]) -> None:
        require_space(self.root, sum(sizes))

    @contextmanager
    def shared(self) -> Iterator[None]:
        real_path(self.root).mkdir(parents=True, exist_ok=True)
        with locked(self.root, shared=True):
            yield

    def put(self, path: str, chunks: Iterable[bytes | memoryview], size: int) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.root / path) as file:
            file.writelines(chunks)

    def create(self, path: str, data: bytes) -> bool:
        return create_with_folder(self.root / path, data)

    def remove(self, path: str) -> None:
        """The folders that this leaves empty go too."""
        (self.root / path).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (self.root / parent).rmdir()

    def remove_partials(self, folder: str) -> None:
        remove_abandoned(self.root / folder)


def place_at(folder: StrPath) -> Place:
    if not in_bucket(folder):
        return Disk(folder)
    require("obstore", "to write to a bucket")
    from tensorwell._storage.buckets import Bucket

    return Bucket(folder)
