"""NumPy's .npy and .npz files, read a piece at a time and never unpickled."""

import io
import logging
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.lib import format as npy

from tensorwell._check.operands import Operand, Side
from tensorwell._errors import LOGGER, MalformedFileError
from tensorwell._storage.files import File
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import shown

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_CHUNK = 2**22
_MAX_HEADER_BYTES = 2**18
# For each .npy version, the bytes of the header's length field and the header's encoding.
_VERSIONS = {(1, 0): (2, "latin1"), (2, 0): (4, "latin1"), (3, 0): (4, "utf8")}
_DTYPES = {np.dtype(dtype.value): dtype for dtype in DType if "numpy" in dtype.dialects}
# NumPy saves ml_dtypes' types as opaque bytes, and only bfloat16 among them is two bytes wide.
_DTYPES[np.dtype("V2")] = DType.BFLOAT16
_SAVE_OTHERWISE = "cast it to a type of NumPy's own first, or save it as safetensors"

log = logging.getLogger(LOGGER)


def read_numpy(file: File, stem: str) -> Side:
    """List a file's arrays from their headers alone.

    The first bytes tell .npy from .npz, as they do for `numpy.load`.
    """
    opening = file.read(0, min(file.size, 8))
    if opening.startswith(b"PK"):
        return Side(_members(file))
    if not npy.MAGIC_PREFIX.startswith(opening[:6]):
        detail = f"this is neither .npy nor .npz: it begins with {shown(opening)}"
        raise MalformedFileError(f"{file.name}: {detail}")
    return Side({stem: _array(partial(_opened, file), file.size, file.name)}, is_nameless=True)


def _members(file: File) -> dict[str, Operand]:
    try:
        archive = zipfile.ZipFile(_opened(file))
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OverflowError) as error:
        raise MalformedFileError(f"{file.name}: it is cut off or corrupt ({error})") from None
    operands = {}
    for member in archive.infolist():
        name = member.filename.removesuffix(".npy")
        where = f"{file.name}: array {shown(name)}"
        if name == member.filename:
            log.warning("%s: left out %s, which is no array", file.name, shown(name))
        elif name in operands:
            raise MalformedFileError(f"{where}: it is there twice")
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile would expand the others with no bound on memory.
            raise MalformedFileError(f"{where}: it is compressed in a way that NumPy never uses")
        else:
            operands[name] = _array(partial(archive.open, member), member.file_size, where)
    return operands


def _array(opened: Callable[[], IO[bytes]], size: int, where: str) -> Operand:
    with _as_malformed_file(where), opened() as stream:
        shape, is_column_major, stored = _header(stream)
        start, length = stream.tell(), math.prod(shape) * stored.itemsize
        if (spare := size - start - length) < 0:
            raise ValueError(f"it is cut off: {-spare:,} bytes of data are missing")
        if spare:
            raise ValueError(f"{spare:,} stray bytes follow it; save several arrays with savez")
    little = stored.newbyteorder("<")

    def read() -> Iterator[bytes]:
        step = max(_CHUNK // stored.itemsize, 1) * stored.itemsize
        with _as_malformed_file(where), opened() as stream:
            stream.read(start)
            for at in range(0, length, step):
                data = _read_exactly(stream, min(step, length - at))
                yield (
                    data
                    if stored == little
                    else np.frombuffer(data, stored).astype(little).tobytes()
                )

    order = tuple(reversed(range(len(shape)))) if is_column_major else ()
    return Operand(_DTYPES.get(little, little), shape, read, stored_order=order)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    version = npy.read_magic(io.BytesIO(_read_exactly(stream, npy.MAGIC_LEN)))
    if version not in _VERSIONS:
        raise ValueError(f"its format's version is {version}, and only 1.0 to 3.0 are known")
    width, encoding = _VERSIONS[version]
    if (length := int.from_bytes(_read_exactly(stream, width), "little")) > _MAX_HEADER_BYTES:
        raise ValueError(f"its header would pass {_MAX_HEADER_BYTES:,} bytes")
    # NumPy has no public reader for version 3, so every header is respelt as one of version 2.
    text = _read_exactly(stream, length).decode(encoding).encode("ascii", "backslashreplace")
    header = io.BytesIO(len(text).to_bytes(4, "little") + text)
    try:
        shape, is_column_major, dtype = npy.read_array_header_2_0(header, len(text))
    except (ValueError, TypeError, LookupError, SyntaxError, tokenize.TokenError) as error:
        remedy = f"; {_SAVE_OTHERWISE}" if "descr is not" in str(error) else ""
        raise ValueError(f"NumPy cannot read its header: {str(error)[:200]}{remedy}") from None
    if min(shape, default=0) < 0 or dtype.subdtype:
        raise ValueError("its header's shape is not valid")
    if dtype.hasobject:
        raise ValueError(
            "it holds Python objects, which are pickled, and unpickling can run any code; "
            "save plain arrays, as with savez(file, **arrays)"
        )
    if dtype == np.dtype("V1"):
        raise ValueError(f"NumPy did not record which one-byte type it has; {_SAVE_OTHERWISE}")
    return shape, is_column_major, dtype


def _read_exactly(stream: IO[bytes], length: int) -> bytes:
    if len(data := stream.read(length)) < length:
        raise EOFError
    return data


@contextmanager
def _as_malformed_file(where: str) -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise MalformedFileError(f"{where}: it is cut off") from None
    except (zipfile.BadZipFile, zlib.error, OverflowError) as error:
        raise MalformedFileError(f"{where}: it is corrupt ({error})") from None
    # zipfile raises RuntimeError for an encrypted file.
    except (ValueError, RuntimeError) as error:
        raise MalformedFileError(f"{where}: {error}") from None


def _opened(file: File) -> IO[bytes]:
    return io.BufferedReader(_RawFile(file), 2**14)


class _RawFile(io.RawIOBase):
    """A File as the file object that zipfile needs. It holds nothing open."""

    def __init__(self, file: File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._file.size)[whence]) < 0:
            raise io.UnsupportedOperation("an offset points before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        length = min(len(view), self._file.size - self._position)
        if length <= 0:
            return 0
        view[:length] = self._file.read(self._position, length)
        self._position += length
        return length
