"""A repository as callers see it at one moment."""

import hashlib
import json
import time
from collections.abc import Iterable
from typing import NamedTuple

from tensorwell_app.repos.errors import EntryNotFound, RevisionNotFound
from tensorwell_app.repos.stored import StoredFile
from tensorwell_schemas.errors import InvalidRequest, shown
from tensorwell_schemas.interruption import cancel_point, interruptible

BRANCH = "main"
_ALIKE_FOR_ALL = {"private": False, "gated": False, "downloads": 0, "likes": 0}

Entry = dict[str, object]
"""A file or a folder, as Hugging Face lists it."""


class ListedFile(NamedTuple):
    path: str
    size: int
    etag: str
    stored: StoredFile
    """The file itself, or its spec."""
    spec_oid: str | None = None

    @property
    def entry(self) -> Entry:
        return {"type": "file", "path": self.path, "size": self.size, "oid": self.etag}


class Repository:
    def __init__(self, name: str, files: list[ListedFile]) -> None:
        self.name = name
        self.files = {file.path: file for file in sorted(files, key=lambda file: file.path)}
        self._folders = _folders(self.files.values())
        stored = {file.path for file in files if not file.spec_oid} | self._folders.keys()
        for file in files:
            if file.spec_oid and file.path in stored:
                both = f"{name}/{file.path} and {file.stored.name}"
                raise InvalidRequest(f"{both} both exist; remove one")
        self.commit, self._date = _digest(self.files.values()), _last_edit(files)

    def require_revision(self, revision: str) -> None:
        if revision not in (BRANCH, "HEAD", self.commit):
            raise RevisionNotFound(
                f"{self.name} has no revision {shown(revision)}; it keeps no history, "
                f"so ask for {BRANCH}, which is now {self.commit}"
            )

    def file(self, path: str) -> ListedFile:
        if path not in self.files:
            raise self._lacks("file", path)
        return self.files[path]

    def summary(self) -> dict[str, object]:
        files = self.files.values()
        siblings = [{"rfilename": f.path, "size": f.size, "blobId": f.etag} for f in files]
        own = {"_id": self.name, "id": self.name, "sha": self.commit, "lastModified": self._date}
        return {**own, **_ALIKE_FOR_ALL, "siblings": siblings}

    def tree(self, folder: str, recursive: bool) -> list[Entry]:
        folder = folder.strip("/")
        if folder and folder not in self._folders:
            raise self._lacks("folder", folder)
        prefix = folder and f"{folder}/"
        return self.entries(
            path
            for path in (*self._folders, *self.files)
            if path.startswith(prefix) and (recursive or "/" not in path[len(prefix) :])
        )

    def entries(self, paths: Iterable[str]) -> list[Entry]:
        """The entries of those paths that exist."""
        found: list[Entry] = []
        for path in dict.fromkeys(paths):
            if path in self.files:
                found.append(self.files[path].entry)
            elif inside := self._folders.get(path):
                found.append({"type": "directory", "path": path, "size": 0, "oid": _digest(inside)})
        commit = {"id": self.commit, "title": "The folder as it is now", "date": self._date}
        return [{**entry, "lastCommit": commit} for entry in found]

    def _lacks(self, kind: str, path: str) -> EntryNotFound:
        note = "dot files, and links that leave TENSORWELL_REPOS, are never served"
        return EntryNotFound(f"{self.name} has no {kind} {shown(path)} ({note})", self.commit)


def _folders(files: Iterable[ListedFile]) -> dict[str, list[ListedFile]]:
    """All the files under each folder. As in git, an empty folder does not exist."""
    folders: dict[str, list[ListedFile]] = {}
    for file in interruptible(files):
        path = file.path
        while path := path.rpartition("/")[0]:
            folders.setdefault(path, []).append(file)
    return folders


def _last_edit(files: Iterable[ListedFile]) -> str:
    seconds = max((file.stored.stamp.modified_ns // 10**9 for file in files), default=0)
    # A file's time can be set to one that no client parses.
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(min(max(seconds, 0), time.time())))


def _digest(files: Iterable[ListedFile]) -> str:
    cancel_point()
    listing = json.dumps([(file.path, file.etag) for file in files])
    return hashlib.sha256(listing.encode()).hexdigest()[:40]
