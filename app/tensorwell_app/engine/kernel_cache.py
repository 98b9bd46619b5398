"""Keeping compiled kernels on disk. Whatever goes wrong there costs only a compilation.

numba's own cache numbers a function's files through an index, so two processes that compile at once
can each file a kernel under the other's number. It also runs whatever it finds in a damaged file.
"""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _engine_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("tensorwell").warning(message)


class _CheckedFiles:
    """One file for each signature and kind of CPU, which starts with a checksum.

    The checksum covers `version` too, so a stale file is replaced as a damaged one is.
    """

    def __init__(self, folder: Path, stem: str, version: str) -> None:
        self._folder, self._stem, self._version = folder, stem, version

    def load(self, key: Any) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != self._checksum(pickled):
            return None
        saved_key, kernel = pickle.loads(pickled)
        return kernel if saved_key == key else None

    def save(self, key: Any, kernel: Any) -> None:
        path, pickled = self._path(key), dumps((key, kernel))
        path.unlink(missing_ok=True)  # The old file may be another user's, and not writable.
        try:
            path.write_bytes(self._checksum(pickled) + pickled)
        except OSError:
            with suppress(OSError):
                path.unlink()  # It would only take up the last of a full disk.
            raise

    def _path(self, key: Any) -> Path:
        types, cpu, *_ = key
        name = hashlib.sha256(repr([*map(str, types), cpu]).encode()).hexdigest()[:16]
        return self._folder / f"{self._stem}.{name}.nbc"

    def _checksum(self, pickled: bytes) -> bytes:
        return hashlib.sha256(self._version.encode() + pickled).digest()


class KernelCache(FunctionCache):
    """numba's choice of a folder and its form of a compiled function, in `_CheckedFiles`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        # numba's stamp is of the function's own file only, but its helpers are in other files.
        version = repr([numba.__version__, self._impl.locator.get_source_stamp(), _engine_digest()])
        files = _CheckedFiles(Path(self.cache_path), self._impl.filename_base, version)
        self._cache_file: Any = files

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]
        except OSError as error:
            _warn_once(
                f"compiled kernels cannot be saved ({error.strerror}), so each process compiles "
                "them again; NUMBA_CACHE_DIR names another folder for them"
            )
