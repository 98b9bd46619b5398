"""One download's state, with no I/O: what to ask for next, and whether the answer fits."""

import json
from typing import Any

import httpx

from tensorwell._client.wire import posting
from tensorwell._errors import TooLargeError, TransportError
from tensorwell._requests.blueprints import body_of
from tensorwell._requests.plans import Plan
from tensorwell._web.ranges import Pin
from tensorwell._web.retries import Retries
from tensorwell_schemas.errors import shown

_FILE_TYPE = "application/octet-stream"


class Transfer:
    def __init__(self, body: bytes, host: str, retries: int) -> None:
        self._body, self._pin, self.retries = body, Pin(host), Retries(retries)
        self._url: str | None = None
        self._first_headers = httpx.Headers()
        self.position = 0
        self.stop = 0
        """Where to stop, once it is known."""

    @classmethod
    def of_range(cls, plan: Plan, start: int, stop: int, host: str, retries: int) -> "Transfer":
        if not 0 <= start <= stop <= plan.size:
            raise ValueError(f"bytes {start} to {stop} are not within a file of {plan.size}")
        transfer = cls(body_of(plan.request), host, retries)
        transfer._pin, transfer._url = Pin(host, plan.etag, plan.size), plan.url
        transfer.position, transfer.stop = start, stop
        transfer.retries.answered()  # The plan was its answer.
        return transfer

    @property
    def done(self) -> bool:
        return self._pin.size is not None and self.position == self.stop

    @property
    def _missing(self) -> range:
        return range(self.position, self.stop)

    def request(self) -> dict[str, Any]:
        """The arguments of the httpx request for what is still missing."""
        if self._pin.size is None:
            return posting("/v1/tensors", self._body)
        if self._url is None:
            query = {"offset": self.position, "length": len(self._missing)}
            return posting("/v1/tensors", self._seeded(), etag=self._pin.version, **query)
        is_whole = len(self._missing) == self._pin.size
        wanted = {} if is_whole else {"Range": f"bytes={self.position}-{self.stop - 1}"}
        return {"method": "GET", "url": self._url, "headers": wanted}

    def accept(self, response: httpx.Response) -> None:
        """Hold all that a successful response says of itself to what was asked, before its body.

        A proxy may have compressed it, dropped the query or the Range, or answered by itself.
        """
        headers, host = response.headers, self._pin.name
        length = headers.get("content-length", "")
        if headers.get("content-type", "").partition(";")[0].strip().lower() != _FILE_TYPE:
            raise TransportError(f"{host} sent {shown(headers.get('content-type'))}, not a file")
        is_sized = length.isdecimal() and int(length) and "transfer-encoding" not in headers
        if not (headers.get("etag") and is_sized):
            raise TransportError(f"{host} sent a file without its ETag or length")
        if self._pin.size is None:
            self._first_headers, self.stop = headers, self._pin.span_of(response, None).stop
        elif self._url is None:  # The answer to a query is a 200 that holds only the range.
            self._pin.require_version(response)
            if response.status_code != 200:
                raise TransportError(f"{host} sent another range than was asked for")
        elif self._pin.span_of(response, self._missing) != self._missing:
            raise TransportError(f"{host} ignored the Range header, or sent another range")
        if int(length) != len(self._missing):
            raise TransportError(
                f"{host} sent {int(length):,} bytes for the {len(self._missing):,} that were asked "
                "for; a proxy may be dropping the query"
            )
        self.retries.answered()

    def take(self, chunk: bytes) -> bytes:
        self.position += len(chunk)
        self.retries.progressed()
        return chunk

    def check_size(self, max_bytes: int) -> None:
        if self.stop > max_bytes:
            detail = (
                f"the file has {self.stop:,} bytes, past max_bytes of {max_bytes:,}; "
                "raise that, or use save()"
            )
            raise TooLargeError(detail, "too_large")

    def _seeded(self) -> bytes:
        """The request with the seed that the server drew, so that any replica resumes the file."""
        seed = self._first_headers.get("tensorwell-seed")
        if seed is None or (document := json.loads(self._body)).get("seed") is not None:
            return self._body
        return body_of({**document, "seed": seed})
