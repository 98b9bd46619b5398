"""Writing a file so that it appears whole or not at all."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]
PARTIAL = ".tensorwell-{}.part"


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """A file that takes `path`'s place if the block ends well, and is removed if not."""
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as device:  # Such as /dev/null, which must stay what it is.
            yield device
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(target.parent))
    partial = target.with_name(PARTIAL.format(secrets.token_hex(6)))
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            settle(file)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def settle(file: BinaryIO) -> None:
    """Wait until a regular file's bytes are on the disk."""
    file.flush()
    if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        os.fsync(file.fileno())


def require_space(path: StrPath, size: int) -> None:
    """Refuse, before writing, what the disk under a file or folder cannot hold."""
    place = Path(path).resolve()
    if place.exists() and not (place.is_file() or place.is_dir()):
        return
    free = shutil.disk_usage(next(p for p in (place, *place.parents) if p.exists())).free
    if size > free:
        detail = f"Not enough disk space: {size:,} bytes are needed and {free:,} are free"
        raise OSError(errno.ENOSPC, detail, str(path))
