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
from tensorwell._storage.files import DiskFile, File, StrPath
from tensorwell._storage.neighbours import Spot, require_safetensors_name
from tensorwell._storage.places import Disk
from tensorwell._storage.records import Record, Records
from tensorwell._storage.replacing import (
    local_path,
    open_stream,
    real_path,
    remove_abandoned,
    replacing,
    require_space,
)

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
        require_safetensors_name(path, self._path.name)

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
        spots = [Spot(Disk(path.parent), path.name) for path in (target, self._path)]
        spots = [spot for spot in spots if spot.is_in_a_model()]
        if not (target.is_file() and target.stat().st_size == plan.size):
            self._refuse_to_harm(spots)
        remove_abandoned(target.parent)
        require_space(target, plan.size)
        added: list[Record] = []

        def when_whole(partial: Path) -> None:
            # One with the right bytes is not in the way, and stays its owner's.
            if spots and not (target.is_file() and filecmp.cmp(partial, target, shallow=False)):
                self._refuse_to_harm(spots)
                record = Record.of(made := DiskFile(partial), spots[0].name, plan.etag, alone=True)
                added.append(record.with_checksum(made))
                Records(spots[0].place).add(added[0])

        with replacing(target, when_whole) as file:
            yield Scatter(file, plan.size, progress, is_seekable=True)
        if added:
            Records(spots[0].place).drop(lambda old: old.path == spots[0].name and old not in added)

    def _refuse_to_harm(self, spots: list[Spot]) -> None:
        for spot in [] if self._force else spots:
            spot.refuse_to_harm(str(self._path))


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
