"""Which failures are worth another try, and after how long."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from types import ModuleType

import httpx

from tensorwell._errors import LOGGER, TensorwellError, TimedOutError, TransportError

DEFAULT_TIMEOUT = 60.0
DEFAULT_RETRIES = 30  # Two minutes, in which a server's only pod can be replaced.
STORAGE_RETRIES = 8
_FIRST_WAIT = 0.1
LONGEST_BACKOFF = 5.0
_LONGEST_WAIT = 300  # Hugging Face counts requests in windows of five minutes.
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)

_log = logging.getLogger(LOGGER)


class Transient(Exception):
    """Wraps an error that another try may not meet. `wait` is what the server asked for."""

    def __init__(self, error: TensorwellError, wait: float | None = None) -> None:
        self.error, self.wait = error, wait


def by_status(error: TensorwellError, response: httpx.Response) -> Exception:
    """The error for a failed response, wrapped if its status invites another try."""
    if response.status_code in _TRANSIENT_STATUSES:
        return Transient(error, asked_wait(response.headers))
    return error


def asked_wait(headers: httpx.Headers) -> float | None:
    """Seconds from Retry-After, which may be a date, or from a RateLimit that is used up."""
    after = headers.get("retry-after", "")
    if date := parsedate_tz(after):
        return max(mktime_tz(date) - time.time(), 0)
    if limit := re.search(r"\br=0; *t=(\d+)", headers.get("ratelimit", "")):
        after = after or limit[1]
    return float(after) if after.isdecimal() else None


class Retries:
    """Counts the failures in a row. A caller sleeps for `wait` before each `attempt`."""

    def __init__(self, most: int, *, has_answered: bool = False) -> None:
        self._most, self._has_answered, self._failures = most, has_answered, 0
        self.wait = 0.0

    def answered(self) -> None:
        self._has_answered = True

    def progressed(self) -> None:
        self._failures, self._has_answered = 0, True

    @contextmanager
    def attempt(self, name: str, http: ModuleType = httpx) -> Iterator[None]:
        """Suppresses a failure that is worth another try, and raises any other as our own error.

        `name` is what is being asked. `http` is the library that asks, httpx or a fork of it.
        """
        self.wait = 0
        try:
            yield
        except Transient as failure:
            self._has_answered = True
            self._failed(failure.error, failure.wait)
        except http.HTTPError as cause:
            error = (
                TimedOutError(f"{name} was silent for longer than the timeout")
                if isinstance(cause, http.TimeoutException)
                else TransportError(f"the connection to {name} failed: {cause}")
            )
            # A server that has never answered is more likely a wrong address than a busy one.
            is_absent = isinstance(cause, http.ConnectError | http.TimeoutException)
            if (is_absent and not self._has_answered) or not isinstance(cause, http.TransportError):
                raise error from cause
            self._failed(error, None)

    def _failed(self, error: TensorwellError, asked: float | None) -> None:
        backoff = min(_FIRST_WAIT * 2 ** min(self._failures, 32), LONGEST_BACKOFF)
        self._failures += 1
        self.wait = backoff if asked is None else asked
        if self.wait > _LONGEST_WAIT:
            error.args = (f"{error}; try again in {self.wait:,.0f} seconds",)
            raise error
        if self._failures > self._most:
            error.args = (f"{error}, on the last of {self._failures} tries",)
            raise error
        if self.wait > LONGEST_BACKOFF:
            _log.warning("%s; trying again in %.0f seconds", error, self.wait)
