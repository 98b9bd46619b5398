"""A folder of files, in which a spec stands for the weights that it makes."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tensorwell._errors import TransportError
from tensorwell._requests.makers import Cursor
from tensorwell._storage.files import DiskFile, File
from tensorwell_schemas.spec_names import SPEC_SUFFIX, made_from


class Folder:
    """Paths are relative to it, with forward slashes. Each has one File, so one header read."""

    commit: str | None = None
    """Of a repository on a hub."""

    def __init__(self, name: str, cursor: Cursor) -> None:
        self.name, self._cursor = name, cursor
        self._files: dict[str, File] = {}

    def listing(self, depth: float = math.inf) -> list[str]:
        """Its files and those up to `depth` folders down, sorted and without hidden ones."""
        paths = (path for path in self._paths(depth) if path.count("/") <= depth)
        return sorted({made_from(path) or path for path in paths if "/." not in f"/{path}"})

    def file(self, path: str) -> File:
        """The stored file, or else the one that its spec makes."""
        if path not in self._files:
            self._files[path] = (None if self._has(path) else self.made(path)) or self.stored(path)
        return self._files[path]

    def find(self, path: str) -> File | None:
        """A file that may well be absent."""
        if (is_there := self._has(path)) is None:
            with suppress(TransportError):  # Object stores answer 403 for one, and others 400.
                is_there = self.file(path).exists()
        return self.file(path) if is_there or self._has_spec(path) else None

    def made(self, path: str) -> File | None:
        """What the spec for `path` makes, if there is such a spec."""
        if not self._has_spec(path):
            return None
        from tensorwell._storage.made import MadeFile  # The request's models are slow to import.

        spec = self.stored(path + SPEC_SUFFIX)
        return MadeFile.from_spec(spec.name.removesuffix(SPEC_SUFFIX), spec, self._cursor)

    def stored(self, path: str) -> File:
        raise NotImplementedError

    def _has_spec(self, path: str) -> bool:
        return bool(made_from(path + SPEC_SUFFIX) and self._has(path + SPEC_SUFFIX))

    def _has(self, path: str) -> bool | None:
        """None if only a request for the file can tell."""
        return None

    def _paths(self, depth: float) -> Iterator[str]:
        raise NotImplementedError


class DiskFolder(Folder):
    def __init__(self, root: Path, cursor: Cursor) -> None:
        super().__init__(str(root), cursor)
        self.root = root

    def stored(self, path: str) -> File:
        return DiskFile(self.root / path)

    def _has(self, path: str) -> bool:
        return (self.root / path).exists()

    def _paths(self, depth: float) -> Iterator[str]:
        return (path.relative_to(self.root).as_posix() for path in walk(self.root, depth))


def on_disk(path: Path, cursor: Cursor) -> tuple[Folder, str | None]:
    if path.is_dir():
        return DiskFolder(_snapshot(path), cursor), None
    return DiskFolder(path.parent, cursor), path.name


def walk(folder: Path, depth: float, visited: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Links are followed, since a Hugging Face cache is made of them, but not in circles."""
    visited = (*visited, folder.resolve())
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            # Weights behind a broken link are listed, so that the error is about them.
            if path.is_file() or (path.is_symlink() and ".safetensors" in path.name):
                yield path
        elif depth and os.access(path, os.R_OK | os.X_OK):
            target = path.resolve()
            if not any(earlier.is_relative_to(target) for earlier in visited):
                yield from walk(path, depth - 1, visited)


def _snapshot(folder: Path) -> Path:
    """For a model's folder in a Hugging Face cache, its main revision or else its only one."""
    if not (folder / "snapshots").is_dir() or "--" not in folder.resolve().name:
        return folder
    main, snapshots = folder / "refs/main", [*folder.glob("snapshots/[!.]*")]
    if main.is_file():
        snapshots = [path for path in snapshots if path.name == main.read_text().strip()]
    return snapshots[0] if len(snapshots) == 1 else folder


def is_inside(path: str) -> bool:
    """Whether a path from an index or a listing stays in its folder, on any system."""
    steps = re.split(r"[/\\]", path)
    return bool(steps[0]) and path[1:2] != ":" and ".." not in steps and path.isprintable()
