"""Why a request is refused. Each kind has a stable code; HTTP statuses belong to the API."""

import difflib
import reprlib
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

MAX_FAULTS = 20
_MOST_CHOICES = 2000

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxlevel = 1


def shown(value: object) -> str:
    """A caller's value for a message: quoted, escaped and short whatever its size."""
    return _brief.repr(value)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing."""
    word, choices = word[:80].strip().lower(), list(islice(choices, _MOST_CHOICES))
    # A word that is only cut short, as `bfloat` is, is no slip of the keys.
    longer = [choice for choice in choices if choice.startswith(word)]
    close = difflib.get_close_matches(word, longer, 1) or difflib.get_close_matches(
        word, choices, 1
    )
    return f" (did you mean {close[0]!r}?)" if close else ""


def pointer(*path: str | int) -> str:
    """An RFC 6901 pointer, with long keys cut short."""
    steps = (str(step)[:80].encode(errors="replace").decode() for step in path)
    return "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)


class Fault(NamedTuple):
    """One thing wrong in a request, and where."""

    pointer: str
    detail: str


class FieldError(ValueError):
    """Raised by a validator that knows which of its fields is at fault."""

    def __init__(self, detail: str, *path: str | int) -> None:
        super().__init__(detail)
        self.path = path


class Refusal(Exception):
    """A request that will not be served."""

    code: str

    def __init__(self, detail: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(detail)
        self.detail = detail
        self.faults = tuple(faults[:MAX_FAULTS])


class MalformedJson(Refusal):
    code = "malformed_json"


class InvalidRequest(Refusal):
    code = "invalid_request"

    @classmethod
    def of(cls, *faults: Fault) -> "InvalidRequest":
        first = faults[0]
        detail = f"{first.pointer}: {first.detail}" if first.pointer else first.detail
        return cls(detail, faults)


class DeviceUnavailable(Refusal):
    code = "device_unavailable"


class TooLarge(Refusal):
    code = "too_large"


class Busy(Refusal):
    code = "busy"


class NotFound(Refusal):
    code = "not_found"


class FileChanged(Refusal):
    code = "file_changed"
