"""Writing a file so that it appears whole or not at all."""

import errno
import os
import re
import secrets
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tensorwell._errors import UsageError
from tensorwell._storage.addresses import BUCKET_SCHEMES, scheme_of
from tensorwell._storage.files import StrPath

# The other clients' partial files end in .part. They take no lock, so they are never removed here.
_PARTIAL = ".tensorwell-{}.partial"


@contextmanager
def replacing(
    target: Path, when_whole: Callable[[Path], object] | None = None
) -> Iterator[BinaryIO]:
    """A file that takes `target`'s place if the block ends well, and is removed if not.

    `when_whole` gets the finished file just before that, while it has its hidden name.
    """
    with ExitStack() as stack:
        with _new_partial(target.parent, stack) as file:
            partial = Path(file.name)
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            settle(file)
        if when_whole:
            when_whole(partial)
        partial.replace(target)


def _new_partial(folder: Path, stack: ExitStack) -> BinaryIO:
    """Locked until `stack` closes, which is how `remove_abandoned` knows that it is live."""
    while True:
        partial = folder / _PARTIAL.format(secrets.token_hex(6))
        stack.callback(partial.unlink, missing_ok=True)
        file = stack.enter_context(partial.open("xb"))
        # Before it is locked, another writer may take it for an abandoned one.
        with suppress(BlockingIOError, FileNotFoundError):
            stack.enter_context(locked(partial))
            if partial.exists():
                return file


def create_with_folder(target: Path, data: bytes) -> bool:
    """Make a file and its folder at once. False if the folder has a file, or someone interfered.

    A folder's rename is atomic and replaces no file, on NFS too, and needs no hard link.
    """
    partial = target.parent.with_name(_PARTIAL.format(secrets.token_hex(6)))
    try:
        partial.mkdir(parents=True)
        with locked(partial):
            with (partial / target.name).open("wb") as file:
                file.write(data)
                settle(file)
            partial.rename(target.parent)
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTEMPTY, errno.ENOENT, errno.EAGAIN):
            raise
        return False
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return True


def remove_abandoned(folder: Path) -> None:
    """Remove the partial files of writers that were killed."""
    for partial in folder.glob(_PARTIAL.format("*")):
        with suppress(OSError), locked(partial) as is_held:
            if is_held:
                (shutil.rmtree if partial.is_dir() else os.unlink)(partial)


@contextmanager
def locked(path: Path, *, shared: bool = False) -> Iterator[bool]:
    """Holds a file or a folder against other writers, or raises BlockingIOError at once.

    It gives False where there are no such locks, as on Windows and NFS.
    """
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    descriptor, is_held = os.open(path, os.O_RDONLY), True
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            detail = "Another command is writing here; wait for it, or choose another place"
            raise BlockingIOError(errno.EAGAIN, detail, str(path)) from None
        except OSError:
            is_held = False
        yield is_held
    finally:
        os.close(descriptor)


def local_path(path: StrPath) -> Path:
    """Refuses an address, which would otherwise become a folder with a name such as `s3:`."""
    if scheme := scheme_of(path):
        others = ", or use `make` or `twin`" if scheme in BUCKET_SCHEMES else ""
        raise UsageError(f"cannot write to {scheme}://; give a path on this machine{others}")
    return Path(path)


def real_path(path: StrPath) -> Path:
    """Without links. A loop of them is an OSError, in every version of Python."""
    with suppress(FileNotFoundError):
        Path(path).stat()
    return Path(os.path.realpath(path))


def open_stream(path: Path) -> BinaryIO | None:
    """For /dev/stdout, /dev/null, a pipe and their like, which are written to and not replaced."""
    link = path
    while True:
        link = real_path(link.parent) / link.name
        if match := re.fullmatch(rf"/(dev|proc/{os.getpid()})/fd/(\d+)", str(link)):
            return os.fdopen(os.dup(int(match[2])), "wb")  # It goes on from where it stands.
        if not link.is_symlink():
            return path.open("wb") if path.exists() and not path.is_file() else None
        link = link.parent / link.readlink()


def settle(file: BinaryIO) -> None:
    """Wait until a regular file's bytes are on the disk."""
    file.flush()
    if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        os.fsync(file.fileno())


def require_space(path: StrPath, size: int) -> None:
    """Refuse, before writing, what the disk under a file or folder cannot hold."""
    place = real_path(path)
    if Path(path).exists() and not (place.is_file() or place.is_dir()):
        return
    free = shutil.disk_usage(next(p for p in (place, *place.parents) if p.exists())).free
    if size > free:
        detail = f"Not enough disk space: {size:,} bytes are needed and {free:,} are free"
        raise OSError(errno.ENOSPC, detail, str(path))
