"""What every writer of a model's folder does: it looks first, and loses nobody's file."""

import errno
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass

from tensorwell._errors import LOGGER, some
from tensorwell._requests.makers import Chunks, Progress
from tensorwell._storage.addresses import canonical
from tensorwell._storage.files import File, StrPath
from tensorwell._storage.formats import is_any_index, stands_for_weights
from tensorwell._storage.places import Place
from tensorwell._storage.records import Record, Records, recorded
from tensorwell._storage.survey import Owner, Survey, survey

_log = logging.getLogger(LOGGER)


@dataclass
class Outputs:
    files: Mapping[str, File]
    """By their paths."""
    weights_only: bool = False
    """They are no whole model, so an earlier twin's config and tokenizer stay."""
    when_clear: Callable[[], object] = lambda: None
    """Runs once nothing is in the way, before anything is written, and may raise."""
    commit: str | None = None
    """The source's, if it is on a hub."""

    def supersedes(self, path: str) -> bool:
        """Whether they take the place of this file of an earlier run."""
        return not self.weights_only or stands_for_weights(path)


class ModelOutput:
    def __init__(self, place: Place, force: bool, inputs: Iterable[StrPath]) -> None:
        """`inputs` are never replaced or removed, even by `force`."""
        self.place, self._force, self._inputs = place, force, {*map(canonical, inputs)}

    def write(self, outputs: Outputs, progress: Progress | None = None) -> None:
        """Put `outputs` in the folder, in the place of an earlier run's files."""
        raise NotImplementedError

    def resumable(self) -> list[Place]:
        """Where an earlier run may have left files that this one could go on from."""
        return [self.place]

    def protect(self, inputs: Iterable[File]) -> None:
        self._inputs |= {file.address for file in inputs if file.address}

    def refuse_inside(self, source: StrPath) -> None:
        """A folder inside the source would be part of the source on the next run."""
        if self.place.address("").startswith(canonical(source).rstrip("/") + "/"):
            detail = "This is inside the source; choose another folder"
            raise OSError(errno.EINVAL, detail, self.place.shown(""))

    def _edited(self, outputs: Outputs, only: set[str] | None = None) -> set[str]:
        """Among the files that this run might keep, replace or remove."""
        self.place.refresh()
        records = Records(self.place)
        every = {*outputs.files, *filter(outputs.supersedes, records.paths())}
        return records.edited(every if only is None else only)

    def _surveyed(self, owner: Owner, outputs: Outputs, judged: Collection[str]) -> Survey:
        found = survey(owner, judged, outputs.supersedes, self._inputs)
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
            raise FileExistsError(errno.EEXIST, detail, self.place.shown(""))
        return found

    def _warn_of_rivals(self, found: Survey) -> None:
        if found.rivals:
            _log.warning("%s still holds %s", self.place.shown(""), some(sorted(found.rivals)))


def put_all(
    files: Mapping[str, File],
    place: Place,
    when_whole: Callable[[Record], object],
    progress: Progress | None,
) -> None:
    """`when_whole` gets each file's record just before the file appears, and may raise."""
    done, total = 0, sum(file.size for file in files.values())

    def counted(chunks: Chunks) -> Iterator[bytes | memoryview]:
        nonlocal done
        for chunk in chunks:
            yield chunk
            done += len(chunk)
            if progress:
                progress(done, total)

    # Weights come first, since they are the likeliest to fail, and an index comes last.
    for path in sorted(files, key=lambda path: (is_any_index(path), not files[path].etag)):
        with closing(recorded(files[path], path, when_whole)) as chunks:
            place.put(path, counted(chunks), files[path].size)


def arrival_order(path: str) -> tuple[bool, bool]:
    """New files appear in this order, and old ones go in the reverse: an index comes last."""
    return is_any_index(path), stands_for_weights(path)


def remove_old(owner: Owner, old: Collection[str]) -> None:
    for path in sorted(old, key=arrival_order, reverse=True):
        owner.place.remove(path)
