"""The client's one exception tree. Errors from the layers below are translated into it."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec

from tensorwell_schemas.contents import MalformedFile
from tensorwell_schemas.errors import Fault, Refusal

LOGGER = "tensorwell.checkpoints"
"""Where the tools' warnings go. The docs give this name."""


class TensorwellError(Exception):
    """The base of every error that this package raises."""


class UsageError(TensorwellError, ValueError):
    """An option or an argument cannot be used."""


class TransportError(TensorwellError):
    """The server could not be reached, or the answer broke off and could not be resumed."""


class TimedOutError(TransportError):
    """The server was silent for longer than the timeout."""


class MalformedFileError(TensorwellError):
    """The bytes are not a whole, valid safetensors file."""


class MissingPackageError(TensorwellError, ModuleNotFoundError):
    """This needs a package that tensorwell-client does not bring."""


class ProblemError(TensorwellError):
    """A refusal. A code that has no subclass is raised as this class."""

    def __init__(
        self,
        detail: str,
        code: str = "",
        errors: Sequence[Fault] = (),
        status: int | None = None,
        request_id: str | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code
        self.errors = tuple(errors)
        self.status = status
        """None if the request was refused before it was sent."""
        self.request_id = request_id
        self.retry_after = retry_after


class InvalidRequestError(ProblemError):
    """The request is wrong, and `errors` points at where."""


class DeviceUnavailableError(ProblemError):
    """The server lacks the device."""


class TooLargeError(ProblemError):
    """The request is past a limit."""


class UnauthorizedError(ProblemError):
    """The API key is missing or wrong."""


class FileChangedError(ProblemError):
    """A file changed while it was read, or the server would now make other bytes for it."""


class BusyError(ProblemError):
    """The server had no room, on every retry."""


BY_CODE: dict[str, type[ProblemError]] = {
    "malformed_json": InvalidRequestError,
    "invalid_request": InvalidRequestError,
    "device_unavailable": DeviceUnavailableError,
    "too_large": TooLargeError,
    "unauthorized": UnauthorizedError,
    "file_changed": FileChangedError,
    "busy": BusyError,
}


def file_changed(name: str) -> FileChangedError:
    return FileChangedError(
        f"{name}: the file changed while it was read; run again", "file_changed"
    )


def some(names: Sequence[str], most: int = 8) -> str:
    """Names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def require(package: str, purpose: str, modules: Sequence[str] = ()) -> None:
    """`modules` are those that the package brings, if they do not have its name."""
    if not all(map(find_spec, modules or [package])):
        remedy = f"run `pip install {shlex.quote(package)}`"
        raise MissingPackageError(f"{package} is needed {purpose}; {remedy}", name=package)


@contextmanager
def translated(source: object = None) -> Iterator[None]:
    """Raise the schemas' errors as this package's. `source` names the file being read."""
    try:
        yield
    except Refusal as refusal:
        kind = BY_CODE.get(refusal.code, ProblemError)
        raise kind(refusal.detail, refusal.code, refusal.faults) from None
    except MalformedFile as error:
        raise MalformedFileError(f"{source}: {error}" if source else str(error)) from None
