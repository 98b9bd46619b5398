"""Writing a model's folder with no stage and no lock: in parts, or to a bucket.

The writers share nothing but the destination. A claim there holds them to one request, each file
appears whole or not at all, and whoever finds all of them whole writes the indexes.
"""

import errno
import logging
import posixpath
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from tensorwell._errors import LOGGER, FileChangedError, file_changed, some
from tensorwell._requests.makers import Progress
from tensorwell._storage.claims import CLAIM, Claim
from tensorwell._storage.files import StrPath
from tensorwell._storage.formats import is_any_index
from tensorwell._storage.job_parts import JobPart
from tensorwell._storage.model_output import ModelOutput, Outputs, put_all, remove_old
from tensorwell._storage.places import Place
from tensorwell._storage.records import RECORDS, Record
from tensorwell._storage.survey import Owner, Survey

_LOOKS = 4
_T = TypeVar("_T")

_log = logging.getLogger(LOGGER)


class _Overtaken(Exception):
    """A file has appeared at the path of the one that is being made."""


class ClaimedOutput(ModelOutput):
    def __init__(
        self, place: Place, force: bool, inputs: Iterable[StrPath], part: JobPart | None
    ) -> None:
        super().__init__(place, force, inputs)
        self._part, self._disowned = part, set[str]()

    def write(self, outputs: Outputs, progress: Progress | None = None) -> None:
        self.protect(outputs.files.values())
        claim, mine = Claim.of(outputs), (self._part or JobPart(0, 1)).files(outputs.files)
        takes_over = self._force and not self._part
        # Whoever made the claim has looked at all the files.
        is_claimed = not takes_over and claim.stands_in(self.place)
        self._disowned = _patiently(lambda: self._edited(outputs, mine if self._part else None))
        _, found = self._look(outputs, mine if is_claimed else outputs.files)
        self.place.require_space(outputs.files[path].size for path in mine - found.right)
        outputs.when_clear()
        with self.place.shared():
            if takes_over:
                self.place.remove(CLAIM)
            is_claimant = claim.stake(self.place)
            try:
                self._write(outputs, mine, progress)
                self._finish(outputs)
            except BaseException:
                if is_claimant and not self._part:
                    with suppress(Exception):  # The first failure is the one to report.
                        self.place.remove(CLAIM)
                raise

    def _write(self, outputs: Outputs, paths: set[str], progress: Progress | None) -> None:
        while True:
            owner, found = self._look(outputs, paths if self._part else outputs.files)
            replaced = found.stale | found.taken
            if not self._part:
                _clear(owner, replaced | _early_indexes(owner, found))
            with suppress(_Overtaken):  # The next look tells whose that file is.
                files = {path: outputs.files[path] for path in sorted(paths - found.right)}
                put_all(files, self.place, partial(self._admit, owner, replaced), progress)
                return

    def _admit(self, owner: Owner, replaced: set[str], record: Record) -> None:
        self.place.refresh()
        if record.path not in replaced and self.place.holds(record.path):
            raise _Overtaken
        owner.records.add(record)

    def _finish(self, outputs: Outputs) -> None:
        indexes = {*filter(is_any_index, outputs.files)}
        needed = outputs.files.keys() - indexes
        if not (missing := needed - self._present(outputs)):
            owner, found = self._look(outputs, outputs.files)
            missing = needed - found.right
        if missing and not self._part:
            raise file_changed(self.place.shown(min(missing)))
        if missing:
            _log.info("%s of %s files are left to the other parts", len(missing), len(needed))
            return
        files = {path: outputs.files[path] for path in indexes - found.right}
        put_all(files, self.place, owner.records.add, None)
        self.place.remove(CLAIM)
        for folder in {RECORDS, *map(posixpath.dirname, outputs.files)}:
            self.place.remove_partials(folder)
        self._warn_of_rivals(found)
        if self._part:
            _log.info("the files of all the parts are whole")

    def _present(self, outputs: Outputs) -> set[str]:
        self.place.refresh()
        for folder in {*map(posixpath.dirname, outputs.files)}:
            self.place.listing(folder)  # Until then, NFS may remember that a file was absent.
        return {*filter(self.place.holds, outputs.files)}

    def _look(self, outputs: Outputs, paths: Collection[str]) -> tuple[Owner, Survey]:
        return _patiently(lambda: self._look_once(outputs, paths))

    def _look_once(self, outputs: Outputs, paths: Collection[str]) -> tuple[Owner, Survey]:
        for path in paths:
            self.place.require_room(path)
        # A record comes before its file, so those that are read after this cover these files.
        present = self._present(outputs).intersection(paths)
        owner = Owner(self.place, outputs.files, self._disowned)
        found = self._surveyed(owner, outputs, present)
        if self._part:
            old = [path for path in found.stale if not _is_cut_off(owner, path)]
            if old := sorted([*old, *filter(is_any_index, found.taken)]):
                detail = (
                    f"These are another model's files, and a part removes nothing: "
                    f"{some(old, 50)}. Remove them, or choose another folder"
                )
                raise FileExistsError(errno.EEXIST, detail, self.place.shown(""))
        return owner, found


def _patiently(look: Callable[[], _T]) -> _T:
    """A part that runs twice may put a file over its equal while that is being read."""
    for _ in range(_LOOKS - 1):
        with suppress(FileChangedError):
            return look()
    return look()


def _clear(owner: Owner, old: set[str]) -> None:
    for record in owner.marked.values():
        owner.records.add(record)
    remove_old(owner, old)
    owner.records.drop(lambda record: record.path in old)


def _early_indexes(owner: Owner, found: Survey) -> set[str]:
    """Another seed's index has the right bytes, but must not stand while its shards are made."""
    is_whole = all(is_any_index(path) or path in found.right for path in owner.outputs)
    return set() if is_whole else {p for p in found.right if is_any_index(p) and owner.record_of(p)}


def _is_cut_off(owner: Owner, path: str) -> bool:
    """Whether a file that is ours, but wrong, was made by this same request."""
    record, wanted = owner.record_of(path), owner.outputs.get(path)
    return bool(record and wanted and wanted.etag and record.etag == wanted.etag)
