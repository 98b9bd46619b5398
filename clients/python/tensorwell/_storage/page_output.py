"""Writing a web page. It replaces nothing but an earlier page of ours, so never an input."""

import errno
import hashlib
import re
from pathlib import Path

from tensorwell._errors import UsageError
from tensorwell._storage import formats
from tensorwell._storage.files import StrPath
from tensorwell._storage.replacing import (
    local_path,
    open_stream,
    real_path,
    remove_abandoned,
    replacing,
)

# The first line has a hash of the rest, which shows whether anyone has edited the page.
_MARK = "<!doctype html><!-- tensorwell page 1 {} -->\n"


class PageOutput:
    """Made before the work, so that a wrong path is refused at once."""

    def __init__(self, path: StrPath) -> None:
        self._path, self._target = local_path(path), real_path(path)
        if self._path.is_dir() or re.search(r"[/\\]$", str(path)):
            raise IsADirectoryError(errno.EISDIR, "This names a folder; name a file", str(path))
        name = self._path.name
        if kind := "safetensors" if formats.is_safetensors(name) else formats.other_format(name):
            raise UsageError(f"{path}: this name promises {kind}, but the file would be HTML")
        if not (self._path.exists() or self._target.parent.is_dir()):
            raise FileNotFoundError(errno.ENOENT, "No such folder", str(self._target.parent))
        self._refuse_to_harm()

    def write(self, html: str) -> None:
        """`html` is the page after its doctype."""
        body = html.encode()
        page = _MARK.format(hashlib.sha256(body).hexdigest()).encode() + body
        if stream := open_stream(self._path):
            with stream:
                stream.write(page)
            return
        remove_abandoned(self._target.parent)
        with replacing(self._target, lambda _: self._refuse_to_harm()) as file:
            file.write(page)

    def _refuse_to_harm(self) -> None:
        if self._target.is_file() and self._target.stat().st_size and not _is_ours(self._target):
            detail = "Tensorwell did not write this page, or it was edited; choose another name"
            raise FileExistsError(errno.EEXIST, detail, str(self._path))


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        first = file.readline(256).decode(errors="replace")
        if not first.startswith(_MARK.partition("{")[0]):
            return False
        return first == _MARK.format(hashlib.file_digest(file, "sha256").hexdigest())
