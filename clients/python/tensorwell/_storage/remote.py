"""Files on a web server, which may be busy, drop a connection or change a file."""

import errno
import logging
import tempfile
import threading
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import ModuleType
from urllib.parse import quote

import httpx

from tensorwell._errors import LOGGER, TransportError, file_changed
from tensorwell._requests.makers import Cursor
from tensorwell._storage.files import CHUNK, File
from tensorwell._storage.folders import Folder
from tensorwell._storage.formats import CONFIG
from tensorwell._web.ranges import Pin
from tensorwell._web.retries import DEFAULT_TIMEOUT, STORAGE_RETRIES, Retries, Transient, by_status

# A header's length is unknown until it is read, so the first request guesses: a thousandth of the
# file up to a limit or, where the file's size is unknown too, a little.
_LONGEST_GUESS = 2**18
_BLIND_GUESS = 2**14
_WORTH_A_WARNING = 2**26
_MISSING = {"RepoNotFound": "no such repository", "RevisionNotFound": "no such revision"}

_log = logging.getLogger(LOGGER)


class Web(ExitStack):
    """Connections for one source. `headers` may hold a token, so only `home`'s origin gets them."""

    def __init__(self, home: httpx.URL, headers: Mapping[str, str]) -> None:
        super().__init__()
        self._http = self.enter_context(
            httpx.Client(follow_redirects=True, timeout=DEFAULT_TIMEOUT)
        )
        self._home, self._headers = home, headers
        self._closed, self.has_answered = threading.Event(), False
        self.callback(self._closed.set)

    def retries(self) -> Retries:
        return Retries(STORAGE_RETRIES, has_answered=self.has_answered)

    @contextmanager
    def attempt(self, retries: Retries, name: str, http: ModuleType = httpx) -> Iterator[None]:
        if self._closed.wait(retries.wait):  # Another thread has failed.
            raise TransportError(f"{name}: the source was closed")
        with retries.attempt(name, http):
            yield

    @contextmanager
    def get(self, url: httpx.URL, wanted: range) -> Iterator[httpx.Response]:
        """One try. httpx drops the token from a redirection that leaves the origin."""
        headers = {"Range": f"bytes={wanted.start}-{wanted[-1]}", "Accept-Encoding": "identity"}
        if (url.scheme, url.netloc) == (self._home.scheme, self._home.netloc):
            headers |= self._headers
        with self._http.stream("GET", url, headers=headers) as response:
            self.has_answered = True
            if not (response.is_success or response.status_code == 416):  # That of an empty file.
                raise refusal(response, name_of(url))
            yield response


def refusal(response: httpx.Response, name: str) -> Exception:
    code = response.status_code
    status = f"server answered {code} {response.reason_phrase}"
    if code == 404 and (cause := _MISSING.get(response.headers.get("x-error-code", ""))):
        return TransportError(f"{name}: {cause}; it may be private or misspelt")
    if code == 404:
        return FileNotFoundError(errno.ENOENT, f"The {status}", name)
    hint = "; it may be private, gated or misspelt" if code in (401, 403) else ""
    return by_status(TransportError(f"{name}: the {status}{hint}"), response)


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError) as error:
        raise TransportError(f"not a valid address: {error}") from None
    if not url.host:
        raise TransportError("not a valid address: it names no host")
    return url


def name_of(url: httpx.URL) -> str:
    # A query or a password may be a secret, and a link's path is too long to show.
    path = url.path if len(url.path) < 200 else url.path[:60] + "..."
    return f"{url.scheme}://{url.netloc.decode()}{path}"


class WebFile(File):
    """Keeps a copy of its first bytes, and asks for the rest in ranges.

    Ranges are safe only if a change would show, by an ETag or a date, or if the URL names one
    version for ever (`is_immutable`). Otherwise the copy grows instead: each longer answer starts
    at byte 0 and must repeat what the copy holds.
    """

    is_remote = True

    def __init__(
        self, web: Web, url: httpx.URL, size: int | None = None, *, is_immutable: bool = False
    ) -> None:
        self._web, self._url, self.name = web, url, name_of(url)
        self._pin, self._is_immutable = Pin(self.name, size=size), is_immutable
        self._copy = web.enter_context(tempfile.SpooledTemporaryFile(CHUNK))  # noqa: SIM115
        self._copied, self._takes_ranges = 0, False
        self._missing: FileNotFoundError | None = None

    @property
    def size(self) -> int:
        if self._missing:
            raise self._missing
        try:
            while self._pin.size is None:
                self._copy_up_to(_BLIND_GUESS)
        except FileNotFoundError as error:
            self._missing = error
            raise
        return self._pin.size

    def chunks(self, start: int, stop: int) -> Generator[bytes, None, None]:
        if start >= (stop := min(stop, self.size)):
            return
        if not self._copied:
            self._copy_up_to(min(max(self.size // 1000, stop), _LONGEST_GUESS))
        if stop > self._copied and not self._takes_ranges:
            if start > self._copied + _WORTH_A_WARNING:
                cause = "the server has no ranges, or gives no ETag or date to hold them to"
                _log.warning("%s: downloading it from the start, as %s", self.name, cause)
            self._copy_up_to(max(stop, 2 * self._copied))
        while start < min(stop, self._copied):
            self._copy.seek(start)
            start += len(chunk := self._copy.read(min(stop - start, CHUNK)))
            yield chunk
        retries = self._web.retries()
        while start < stop:
            with self._web.attempt(retries, self.name):
                for chunk in self._fetch(start, stop):
                    start += len(chunk)
                    retries.progressed()
                    yield chunk

    def _copy_up_to(self, stop: int) -> None:
        retries = self._web.retries()
        while self._copied < (stop if self._pin.size is None else min(stop, self._pin.size)):
            with self._web.attempt(retries, self.name):
                before = self._copied
                self._copy.seek(start := before if self._takes_ranges else 0)
                for chunk in self._fetch(start, stop):
                    if not chunk.startswith(known := self._copy.read(len(chunk))):
                        raise file_changed(self.name)
                    if fresh := chunk[len(known) :]:
                        self._copied += self._copy.write(fresh)
                        retries.progressed()
                if self._pin.size and self._copied == before:
                    raise TransportError(f"{self.name}: the server will not send the whole file")

    def _fetch(self, start: int, stop: int) -> Generator[bytes, None, None]:
        """One answer's bytes from `start`. A server may stop short of `stop`."""
        with self._web.get(self._url, asked := range(start, stop)) as response:
            span = self._pin.span_of(response, asked)
            is_ranged = response.status_code == 206
            self._takes_ranges = is_ranged and (self._is_immutable or _shows_changes(response))
            position, stop = span.start, min(stop, span.stop)
            for chunk in response.iter_raw():
                if piece := chunk[max(start - position, 0) : max(stop - position, 0)]:
                    yield piece
                position += len(chunk)
                # An answer that is read to its end leaves its connection fit for the next.
                if position > stop or (position == stop and not is_ranged):
                    break
        if position < stop:
            raise Transient(TransportError(f"{self.name}: the answer ended early"))


def _shows_changes(response: httpx.Response) -> bool:
    """A date counts whole seconds, so it may miss a change to a file that is only just written."""
    headers = response.headers
    return "etag" in headers or headers.get("last-modified") not in (None, headers.get("date"))


class WebFolder(Folder):
    """The folder of one file's URL. It cannot be listed."""

    def __init__(self, web: Web, url: httpx.URL, cursor: Cursor) -> None:
        file = WebFile(web, url)
        super().__init__(file.name.rpartition("/")[0], cursor)
        self._web, self._url, self.named = web, url, url.path.rpartition("/")[2]
        if len(self.named) > 200 or not self.named.strip(".") or "\\" in self.named:
            self.named = "model.safetensors"  # The URL's own ending cannot be a file's name.
        self._files[self.named] = file

    def stored(self, path: str) -> File:
        return WebFile(self._web, self._url.join(quote(path)))

    def _paths(self, depth: float) -> Iterator[str]:
        return filter(self.find, [CONFIG])
