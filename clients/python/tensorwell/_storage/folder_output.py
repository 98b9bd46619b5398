"""Writing a model's folder, so that it holds one model at every moment and loses nobody's file."""

import errno
import logging
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tensorwell._errors import LOGGER, some
from tensorwell._requests.makers import Progress
from tensorwell._storage.files import DiskFile, File, StrPath
from tensorwell._storage.formats import is_any_index, stands_for_weights
from tensorwell._storage.records import RECORDS, Record
from tensorwell._storage.replacing import (
    local_path,
    locked,
    real_path,
    remove_abandoned,
    replacing,
    require_space,
)
from tensorwell._storage.survey import Owner, Survey, survey

STAGE = ".tensorwell-unfinished"
"""Inside the folder. Files wait here until all are whole, and outlast a failure."""

_log = logging.getLogger(LOGGER)


class FolderOutput:
    def __init__(
        self, folder: StrPath, *, force: bool = False, inputs: Iterable[Path] = ()
    ) -> None:
        """`inputs` are never replaced or removed, even by `force`."""
        self.folder, self._force = local_path(folder), force
        self.stage, self._inputs = self.folder / STAGE, {path.resolve() for path in inputs}

    def protect(self, inputs: Iterable[File]) -> None:
        self._inputs |= {file.path.resolve() for file in inputs if file.path}

    def refuse_inside(self, source: StrPath) -> None:
        """A folder inside the source would be part of the source on the next run."""
        if real_path(source) in real_path(self.folder).parents:
            detail = "This is inside the source; choose another folder"
            raise OSError(errno.EINVAL, detail, str(self.folder))

    def write(
        self,
        outputs: Mapping[str, File],
        progress: Progress | None = None,
        *,
        weights_only: bool = False,
        when_clear: Callable[[], object] | None = None,
    ) -> None:
        """Put `outputs` in the folder, by their paths, in the place of an earlier run's files.

        With `weights_only` they are no whole model, so an earlier twin's config and tokenizer stay.
        `when_clear` runs once nothing is in the way, before anything is written, and may raise.
        """
        supersedes = stands_for_weights if weights_only else lambda path: True
        self.protect(outputs.values())
        with self._held():
            owner = Owner(self.folder, outputs)
            found = self._surveyed(owner, outputs, supersedes)
            if when_clear:
                when_clear()
            missing = [path for path in outputs if path not in found.right]
            staged = self._staged(outputs, missing)
            unmade = {path: outputs[path] for path in missing if not staged.is_right(path)}
            require_space(self.folder, sum(file.size for file in unmade.values()))
            for record in owner.marked.values():
                owner.records.add(record)
            # With no index yet, and no other model to mix with, a shard harms no loader.
            is_direct = weights_only and not (found.stale or found.taken or found.rivals)
            is_direct &= len(unmade) == len(missing) and not any(map(is_any_index, found.right))
            _make(unmade, owner if is_direct else staged, progress)
            found = self._surveyed(owner, outputs, supersedes)  # Hours may have passed.
            late = {path: outputs[path] for path in outputs if path not in found.right}
            _make({p: late[p] for p in late if not (self.stage / p).exists()}, staged, None)
            with ThreadPoolExecutor(1) as thread:  # Signals interrupt only the main one.
                thread.submit(_publish, staged, owner, late, found.stale | found.taken).result()
            owner.records.drop(
                lambda record: (
                    (record.path in outputs or (supersedes(record.path) and not record.alone))
                    and not record.stands_in(self.folder)
                )
            )
            shutil.rmtree(self.stage)
        if found.rivals:
            _log.warning("%s still holds %s", self.folder, some(sorted(found.rivals)))

    @contextmanager
    def _held(self) -> Iterator[None]:
        """Locks the folder. A failure leaves the stage only if a finished file is in it."""
        created = [path for path in (self.folder, *self.folder.parents) if not path.exists()]
        real_path(self.folder).mkdir(parents=True, exist_ok=True)
        with locked(self.folder):
            try:
                remove_abandoned(self.folder)
                yield
            finally:
                if not any(path.is_file() for path in _contents(self.stage)):
                    shutil.rmtree(self.stage, ignore_errors=True)
                for path in (self.folder / RECORDS, *created):
                    with suppress(OSError):
                        path.rmdir()

    def _surveyed(
        self, owner: Owner, outputs: Mapping[str, File], supersedes: Callable[[str], bool]
    ) -> Survey:
        found = survey(owner, outputs, supersedes, self._inputs)
        causes = {
            "would be replaced": found.taken,
            "would be mixed up with the new model": found.rivals,
        }
        if not self._force and any(causes.values()):
            listed = (f"{some(sorted(paths), 50)} {why}" for why, paths in causes.items() if paths)
            detail = (
                f"Tensorwell did not write these files, or they were changed since: "
                f"{'; '.join(listed)}. Move them, choose another folder, or pass --force"
            )
            raise FileExistsError(errno.EEXIST, detail, str(self.folder))
        return found

    def _staged(self, outputs: Mapping[str, File], missing: Iterable[str]) -> Owner:
        """The stage, cleared of all but the finished files that are still wanted."""
        if self.stage.is_symlink():  # It may have come with a clone, and lead anywhere.
            self.stage.unlink()
        self.stage.mkdir(exist_ok=True)
        staged = Owner(self.stage, outputs)
        kept = {self.stage / path for path in missing if staged.is_right(path)}
        for path in _contents(self.stage):
            if path.is_symlink() or (path.is_file() and path not in kept):
                path.unlink()
        staged.records.drop(lambda record: self.stage / record.path not in kept)
        return staged


def _contents(stage: Path) -> list[Path]:
    return [path for path in stage.rglob("*") if path.parent != stage / RECORDS]


def _make(outputs: Mapping[str, File], place: Owner, progress: Progress | None) -> None:
    done, total = 0, sum(file.size for file in outputs.values())
    # Weights come first, since they are the likeliest to fail, and an index comes last.
    for path in sorted(outputs, key=lambda path: (is_any_index(path), not outputs[path].etag)):
        output, target = outputs[path], place.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)

        def record(partial: Path, path: str = path, etag: str | None = output.etag) -> None:
            place.records.add(Record.of(DiskFile(partial), path, etag))

        with replacing(target, record) as file, closing(output.chunks(0, output.size)) as chunks:
            for chunk in chunks:
                done += file.write(chunk)
                if progress:
                    progress(done, total)


def _publish(staged: Owner, owner: Owner, outputs: Mapping[str, File], old: set[str]) -> None:
    """Every old file goes before a new one comes, and an index goes first and comes last.

    So not even a power cut leaves a loader a mixture.
    """

    def order(path: str) -> tuple[bool, bool]:
        return is_any_index(path), stands_for_weights(path)

    folder = owner.folder
    for path in sorted(old, key=order, reverse=True):
        (folder / path).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (folder / parent).rmdir()
    owner.records.drop(lambda record: record.path in old or record.path in outputs)
    for path in sorted(outputs, key=order):
        owner.records.add(Record.of(DiskFile(staged.folder / path), path, outputs[path].etag))
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(staged.folder / path, folder / path)
