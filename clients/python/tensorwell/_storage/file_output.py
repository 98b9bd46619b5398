"""Writing one safetensors file. It replaces a file as `cp` does, but never a model's weights."""

import errno
import filecmp
import os
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from tensorwell._errors import UsageError
from tensorwell._requests.makers import Maker, Progress
from tensorwell._requests.plans import Plan
from tensorwell._storage import formats
from tensorwell._storage.files import DiskFile, File, StrPath
from tensorwell._storage.records import Record, Records, is_marked, metadata_of
from tensorwell._storage.replacing import (
    local_path,
    open_stream,
    real_path,
    remove_abandoned,
    replacing,
    require_space,
)
from tensorwell_schemas.request import RESERVED_PREFIX

_SMALLEST_SHARE = 2**20


class FileOutput:
    """Made before the request is planned, so that a wrong path is refused at once."""

    def __init__(self, path: StrPath, *, force: bool = False, inputs: Iterable[Path] = ()) -> None:
        self._path, self._force = local_path(path), force
        if os.path.basename(path) in ("", ".", ".."):  # noqa: PTH119 (Path would drop the slash.)
            raise IsADirectoryError(
                errno.EISDIR, "This names a folder; name a file in it", str(path)
            )
        self._target = real_path(path)
        if self._target.is_file() and any(i.exists() and i.samefile(path) for i in inputs):
            raise FileExistsError(errno.EEXIST, "This is the input; choose another name", str(path))
        name = self._path.name
        is_generic = name.endswith(".bin") and not formats.is_sought_by_loaders(name)
        if (kind := formats.other_format(name)) and not is_generic:
            raise UsageError(
                f"{path}: this name promises {kind}, but the file would be safetensors"
            )

    def write(
        self, maker: Maker, plan: Plan, connections: int = 1, progress: Progress | None = None
    ) -> None:
        with self.opened(plan, progress) as scatter:
            failed = threading.Event()

            def copy(share: range) -> None:
                position = share.start
                with closing(maker.read(plan, share.start, share.stop)) as chunks:
                    for chunk in chunks:
                        if failed.is_set():
                            return
                        position += scatter.write(position, chunk)

            if len(shares := scatter.shares(connections)) == 1:
                copy(shares[0])
                return
            with ThreadPoolExecutor(len(shares)) as pool:
                try:
                    tasks = [pool.submit(copy, share) for share in shares]
                    for task in wait(tasks, return_when=FIRST_EXCEPTION).done:
                        task.result()
                finally:
                    failed.set()

    def copy(self, file: File) -> None:
        with self.opened(file, None) as scatter:
            position = 0
            for chunk in file.chunks(0, file.size):
                position += scatter.write(position, chunk)

    @contextmanager
    def opened(self, plan: Plan | File, progress: Progress | None) -> Iterator["Scatter"]:
        """The file appears when the block ends well."""
        if stream := open_stream(self._path):
            with stream:
                require_space(self._path, plan.size)
                yield Scatter(stream, plan.size, progress, is_seekable=False)
            return
        target = self._target
        if not target.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, "No such folder", str(target.parent))
        # A link in a model's folder may lead out of it, as in Hugging Face's cache, or into it.
        places = [place for place in (target, self._path) if _is_in_a_model(place)]
        if not (target.is_file() and target.stat().st_size == plan.size):
            self._refuse_to_harm(places)
        remove_abandoned(target.parent)
        require_space(target, plan.size)
        records = Records(places[0].parent) if places else None
        record = None

        def when_whole(partial: Path) -> None:
            nonlocal record
            if not (places and records):
                return
            if target.is_file() and filecmp.cmp(partial, target, shallow=False):
                return  # It has the right bytes, so it is not in the way, and stays its owner's.
            self._refuse_to_harm(places)
            records.add(record := Record.of(DiskFile(partial), places[0].name, plan.etag, True))

        with replacing(target, when_whole) as file:
            yield Scatter(file, plan.size, progress, is_seekable=True)
        if records and record:
            records.drop(lambda old: old.path == places[0].name and old != record)

    def _refuse_to_harm(self, places: list[Path]) -> None:
        for place in [] if self._force else places:
            if _is_weights(place) and not _is_ours(place):
                detail = "These are a model's weights; choose another name, or pass --force"
                raise FileExistsError(errno.EEXIST, detail, str(self._path))
            if rivals := _rivals(place):
                detail = (
                    f"Loaders would mix this up with the weights beside it, such as {rivals[0]!r}; "
                    "choose another name, or pass --force"
                )
                raise FileExistsError(errno.EEXIST, detail, str(self._path))


def _is_in_a_model(path: Path) -> bool:
    names = (each.name for each in path.parent.glob("*.json"))
    return any(name in formats.MODEL_CONFIGS or formats.is_any_index(name) for name in names)


def _is_weights(path: Path) -> bool:
    named_so = formats.stands_for_weights(path.name)
    return path.is_file() and bool(named_so or DiskFile(path).header_length())


def _is_ours(path: Path) -> bool:
    metadata = metadata_of(path)
    if is_marked(metadata) or any(key.startswith(RESERVED_PREFIX) for key in metadata):
        return True
    return Records(path.parent).of(path.name) is not None


def _rivals(path: Path) -> list[str]:
    """The files of another model that a loader would pass over for this one, or load with it."""
    if not formats.is_sought_by_loaders(path.name):
        return []
    return sorted(
        other.name
        for other in path.parent.glob("[!.]*")
        if other.name == f"{path.name}.index.json"
        or (formats.is_sought_by_loaders(other.name) and other != path and not _is_ours(other))
    )


class Scatter:
    """Writes chunks from several connections, each at its place in one file."""

    def __init__(
        self, file: BinaryIO, size: int, progress: Progress | None, *, is_seekable: bool
    ) -> None:
        self.file, self._size, self._progress, self._is_seekable = file, size, progress, is_seekable
        self._lock = threading.Lock()
        self._cursor = self._written = 0

    def shares(self, connections: int) -> list[range]:
        """The byte range for each connection."""
        if connections < 1:
            raise UsageError(f"connections must be at least 1, not {connections}")
        size = self._size
        count = min(connections if self._is_seekable else 1, max(size // _SMALLEST_SHARE, 1))
        return [range(*ends) for ends in pairwise(size * k // count for k in range(count + 1))]

    def write(self, position: int, chunk: bytes | memoryview) -> int:
        with self._lock:
            if position != self._cursor:
                self.file.seek(position)
            self.file.write(chunk)
            self._cursor = position + len(chunk)
            self._written += len(chunk)
            if self._progress:
                self._progress(self._written, self._size)
        return len(chunk)
