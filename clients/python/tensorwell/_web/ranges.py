"""Holding each answer to the version of a file that the first one gave."""

import re
from dataclasses import dataclass

import httpx

from tensorwell._errors import TransportError, file_changed
from tensorwell_schemas.errors import shown

_CONTENT_RANGE = re.compile(r"bytes (?:(\d+)-(\d+)|\*)/(\d+)")


def version_of(headers: httpx.Headers) -> str:
    """The ETag without its quotes, or else the date of the last change, or else nothing."""
    etag: str = headers.get("etag", "").removeprefix("W/").strip('"')
    return etag or headers.get("last-modified", "")


@dataclass
class Pin:
    """What is known of one remote file. Whatever is not yet known, the next answer settles."""

    name: str
    version: str | None = None
    size: int | None = None

    def require_version(self, response: httpx.Response) -> None:
        """Refuse a body that is not this file's own bytes."""
        if (coding := response.headers.get("content-encoding", "")).lower() not in ("", "identity"):
            raise TransportError(
                f"{self.name}: the server encoded the file as {shown(coding)}, though asked not "
                "to; turn off compression in the proxy"
            )
        version = version_of(response.headers)
        if self.version not in (None, version):
            raise file_changed(self.name)
        self.version = version

    def span_of(self, response: httpx.Response, asked: range | None) -> range:
        """The bytes that the body holds: the whole file, or the start of the `asked` range."""
        self.require_version(response)
        if response.status_code == 200:
            length = response.headers.get("content-length", "")
            return range(self._sized(int(length) if length.isdecimal() else self.size))
        match = _CONTENT_RANGE.fullmatch(response.headers.get("content-range", ""))
        size = self._sized(int(match[3]) if match else None)
        span = range(int(match[1]), int(match[2]) + 1) if match and match[1] else range(0)
        is_right = asked and span and span.start == asked.start and span.stop <= asked.stop
        if size and not is_right:
            raise TransportError(f"{self.name}: the server sent another range than was asked for")
        return span

    def _sized(self, size: int | None) -> int:
        if size is None:
            raise TransportError(f"{self.name}: the server does not say how long the file is")
        if self.size not in (None, size):
            raise file_changed(self.name)
        self.size = size
        return size
