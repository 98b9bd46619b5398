"""Writing a model's folder on a disk, so that it holds one model at every moment."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from tensorwell._requests.makers import Progress
from tensorwell._storage.claims import CLAIM, Claim
from tensorwell._storage.files import DiskFile, File, StrPath
from tensorwell._storage.formats import is_any_index
from tensorwell._storage.model_output import (
    ModelOutput,
    Outputs,
    arrival_order,
    put_all,
    remove_old,
)
from tensorwell._storage.places import Disk, Place
from tensorwell._storage.records import RECORDS, Record
from tensorwell._storage.replacing import locked, real_path, remove_abandoned
from tensorwell._storage.survey import Owner

STAGE = ".tensorwell-unfinished"
"""Inside the folder. Files wait here until all are whole, and outlast a failure."""


class FolderOutput(ModelOutput):
    def __init__(self, folder: StrPath, force: bool, inputs: Iterable[StrPath]) -> None:
        super().__init__(disk := Disk(folder), force, inputs)
        self._folder, self._stage = disk.root, disk.root / STAGE

    def resumable(self) -> list[Place]:
        return [Disk(self._stage), self.place]

    def write(self, outputs: Outputs, progress: Progress | None = None) -> None:
        files = outputs.files
        self.protect(files.values())
        with self._held():
            if self.place.holds(CLAIM) and not self._force:
                Claim.of(outputs).stands_in(self.place)
            owner = Owner(self.place, files, self._edited(outputs))
            found = self._surveyed(owner, outputs, files)
            outputs.when_clear()
            missing = [path for path in files if path not in found.right]
            staged = self._staged(files, missing)
            unmade = {path: files[path] for path in missing if not staged.is_right(path)}
            self.place.require_space(file.size for file in unmade.values())
            for record in owner.marked.values():
                owner.records.add(record)
            # With no index yet, and no other model to mix with, a shard harms no loader.
            is_direct = outputs.weights_only and not (found.stale or found.taken or found.rivals)
            is_direct &= len(unmade) == len(missing) and not any(map(is_any_index, found.right))
            first = owner if is_direct else staged
            put_all(unmade, first.place, first.records.add, progress)
            found = self._surveyed(owner, outputs, files)  # Hours may have passed.
            late = {path: files[path] for path in files if path not in found.right}
            unstaged = {path: late[path] for path in late if not staged.place.holds(path)}
            put_all(unstaged, staged.place, staged.records.add, None)
            records = [self._record_of(staged, path) for path in sorted(late, key=arrival_order)]
            with ThreadPoolExecutor(1) as thread:  # Signals interrupt only the main one.
                thread.submit(self._publish, owner, records, found.stale | found.taken).result()
            owner.records.drop(
                lambda old: (
                    (old.path in files or (outputs.supersedes(old.path) and not old.alone))
                    and not old.stands_in(self.place)
                )
            )
            self.place.remove(CLAIM)
            shutil.rmtree(self._stage)
        self._warn_of_rivals(found)

    @contextmanager
    def _held(self) -> Iterator[None]:
        """Locks the folder. A failure leaves the stage only if a finished file is in it."""
        created = [path for path in (self._folder, *self._folder.parents) if not path.exists()]
        real_path(self._folder).mkdir(parents=True, exist_ok=True)
        with locked(self._folder):
            try:
                remove_abandoned(self._folder)
                yield
            finally:
                if not any(path.is_file() for path in _contents(self._stage)):
                    shutil.rmtree(self._stage, ignore_errors=True)
                for path in (self._folder / RECORDS, *created):
                    with suppress(OSError):
                        path.rmdir()

    def _staged(self, files: Mapping[str, File], missing: Iterable[str]) -> Owner:
        """The stage, cleared of all but the finished files that are still wanted."""
        if self._stage.is_symlink():  # It may have come with a clone, and lead anywhere.
            self._stage.unlink()
        self._stage.mkdir(exist_ok=True)
        staged = Owner(Disk(self._stage), files)
        kept = {self._stage / path for path in missing if staged.is_right(path)}
        for path in _contents(self._stage):
            if path.is_symlink() or (path.is_file() and path not in kept):
                path.unlink()
        staged.records.drop(lambda record: self._stage / record.path not in kept)
        return staged

    def _publish(self, owner: Owner, new: list[Record], old: set[str]) -> None:
        """Every old file goes before a new one comes, so not even a power cut leaves a mixture."""
        remove_old(owner, old)
        outdated = old.union(record.path for record in new)
        owner.records.drop(lambda record: record.path in outdated)
        for record in new:
            owner.records.add(record)
            (self._folder / record.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self._stage / record.path, self._folder / record.path)

    def _record_of(self, staged: Owner, path: str) -> Record:
        """A staged file has one already, unless someone removed it."""
        file, etag = DiskFile(self._stage / path), staged.outputs[path].etag
        record = staged.records.of(path) or Record.of(file, path).with_checksum(file)
        return record.model_copy(update={"etag": etag})


def _contents(stage: Path) -> list[Path]:
    return [path for path in stage.rglob("*") if path.parent != stage / RECORDS]
