"""Finding a repository's files without leaving the served folder. Every call here blocks."""

import errno
import os
import re
import stat
from pathlib import Path

from tensorwell_app.repos.errors import RepoNotFound
from tensorwell_app.repos.stored import Stamp, StoredFile, unreadable
from tensorwell_schemas.errors import shown
from tensorwell_schemas.interruption import cancel_point
from tensorwell_schemas.limits import enforce

MAX_ENTRIES = 10_000
"""The most entries in a repository. A few links between folders can multiply to millions."""

_REPO_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
# A dot file, or a name that a URL cannot carry: one with a control character, or not in UTF-8.
_UNLISTED = re.compile(r"^\.|[\x00-\x1f\ud800-\udfff]")
# A link may not lead into .git or its like. Kubernetes mounts ConfigMaps as links into ..NAME.
_PRIVATE = re.compile(r"\.(?!\.)")
_LEADS_NOWHERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)

Steps = tuple[str, ...]
"""A path from the served folder, with no link in it."""


def stored_files(served: Path, repo: str) -> dict[str, StoredFile]:
    """The regular files under `served/repo`, by their paths in it."""
    root = os.path.realpath(served)
    try:
        top = _REPO_NAME.fullmatch(repo) and _resolved(root, f"{root}/{repo}")
        if not (top and stat.S_ISDIR(top[1].st_mode)):
            raise RepoNotFound(f"this server's TENSORWELL_REPOS has no folder {shown(repo)}")
        return _walk(root, repo, top[0])
    except OSError as error:
        raise unreadable(os.path.relpath(error.filename, root), error) from None


def _walk(root: str, repo: str, top: Steps) -> dict[str, StoredFile]:
    files, seen, what = {}, 0, f"files and folders in {repo}"
    pending = [("", [top])]  # A folder's path in the repository, and each folder on the way to it.
    while pending:
        prefix, trail = pending.pop()
        with os.scandir("/".join((root, *trail[-1]))) as entries:
            for entry in entries:
                cancel_point()
                seen += 1
                enforce(what, seen, MAX_ENTRIES, "fixed", "spread them over several repositories")
                if _UNLISTED.search(entry.name) or not (found := _found(root, trail[-1], entry)):
                    continue
                path, (steps, status) = prefix + entry.name, found
                if stat.S_ISREG(status.st_mode):
                    files[path] = StoredFile(f"{repo}/{path}", root, steps, Stamp.of(status))
                elif stat.S_ISDIR(status.st_mode) and not _leads_back(steps, trail):
                    pending.append((f"{path}/", [*trail, steps]))
    return files


def _leads_back(folder: Steps, trail: list[Steps]) -> bool:
    return any(passed[: len(folder)] == folder for passed in trail)


def _found(
    root: str, folder: Steps, entry: os.DirEntry[str]
) -> tuple[Steps, os.stat_result] | None:
    if entry.is_symlink():
        return _resolved(root, entry.path)
    try:
        return (*folder, entry.name), entry.stat(follow_symlinks=False)
    except FileNotFoundError:
        return None


def _resolved(root: str, path: str) -> tuple[Steps, os.stat_result] | None:
    """What a path leads to, unless that is nothing or may not be served."""
    try:
        target = Path(os.path.realpath(path, strict=True))
        steps = target.relative_to(root).parts if target.is_relative_to(root) else ()
        return None if not steps or any(map(_PRIVATE.match, steps)) else (steps, target.lstat())
    except OSError as error:
        if error.errno in _LEADS_NOWHERE or not Path(error.filename).is_relative_to(root):
            return None
        raise
