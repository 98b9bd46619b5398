"""A claim keeps a destination for one request, while writers that share no lock work on it."""

import errno
import hashlib
import json
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from tensorwell._storage.model_output import Outputs
from tensorwell._storage.places import Place
from tensorwell._storage.records import RECORDS, Record

CLAIM = f"{RECORDS}/claim/outputs.json"
_TRIES = 4


class Claim(BaseModel, frozen=True):
    version: Literal[1]
    outputs: str
    """A SHA-256 of every file that is to be written."""
    commit: str | None
    """The source's, if it is on a hub."""

    @classmethod
    def of(cls, outputs: Outputs) -> Self:
        digest = hashlib.sha256()
        for piece in _identity(outputs):
            digest.update(piece)
        return cls(version=1, outputs=digest.hexdigest(), commit=outputs.commit)

    def stake(self, place: Place) -> bool:
        """Whether this call made the claim. Raises FileExistsError if another request has one."""
        for _ in range(_TRIES):  # A claim may end between the two steps.
            if self.stands_in(place):
                return False
            if place.create(CLAIM, self.model_dump_json().encode() + b"\n"):
                return True
        detail = "A claim belongs here; remove this"
        raise FileExistsError(errno.EEXIST, detail, place.shown(posixpath.dirname(CLAIM)))

    def stands_in(self, place: Place) -> bool:
        """False if there is no claim. Raises FileExistsError if it is another request's."""
        if (text := place.read(CLAIM)) is None:
            return False
        of_commit = ""
        with suppress(ValidationError):
            theirs = self.model_validate_json(text)
            if theirs.outputs == self.outputs:
                return True
            if theirs.commit and theirs.commit != self.commit:
                of_commit = f", whose source was at commit {theirs.commit}"
        detail = (
            f"This is claimed by an unfinished run of another request{of_commit}. Give every part "
            f"the same source and options, or choose another folder. If that run is over, "
            f"remove {CLAIM}"
        )
        raise FileExistsError(errno.EEXIST, detail, place.shown(""))


def _identity(outputs: Outputs) -> Iterator[bytes]:
    """A generated file is known by its ETag and its header, so none of its data is made."""
    for path, file in sorted(outputs.files.items()):
        yield json.dumps([path, file.size, file.etag or Record.of(file, path).content]).encode()
        yield file.read(0, file.header_length() or 0)
