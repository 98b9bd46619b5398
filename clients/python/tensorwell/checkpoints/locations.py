"""Files that can be read a piece at a time, on a disk or over HTTP."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

import httpx

from tensorwell.errors import MalformedFileError, TransportError, translated
from tensorwell.files import StrPath
from tensorwell_schemas.contents import Contents, read_contents
from tensorwell_schemas.limits import MAX_HEADER_BYTES

_CHUNK = 2**20


class Location:
    name: str

    @cached_property
    def size(self) -> int:
        """Raises FileNotFoundError if there is no such file."""
        raise NotImplementedError

    def chunks(self, start: int, stop: int) -> Generator[bytes, None, None]:
        raise NotImplementedError

    def beside(self, name: str) -> "Location":
        raise NotImplementedError

    def read(self, offset: int, length: int) -> bytes:
        return b"".join(self.chunks(offset, offset + length))

    def contents(self) -> Contents:
        with translated(self.name):
            return read_contents(self.read, self.size)

    def exists(self) -> bool:
        try:
            return self.size >= 0
        except FileNotFoundError:
            return False


class LocalFile(Location):
    def __init__(self, path: StrPath) -> None:
        self._path, self.name = Path(path), str(path)

    @cached_property
    def size(self) -> int:
        return self._path.stat().st_size

    def chunks(self, start: int, stop: int) -> Generator[bytes, None, None]:
        with self._path.open("rb", buffering=0) as file:
            file.seek(start)
            while start < stop:
                if not (chunk := file.read(min(stop - start, _CHUNK))):
                    raise MalformedFileError(f"{self.name}: the file shrank while it was read")
                start += len(chunk)
                yield chunk

    def beside(self, name: str) -> Location:
        return LocalFile(self._path.parent / name)


class RemoteFile(Location):
    def __init__(self, http: httpx.Client, url: httpx.URL, headers: Mapping[str, str]) -> None:
        self._http, self._url, self._headers = http, url, headers
        # A query or a password may be a secret, and a link's path is too long to show.
        path = url.path if len(url.path) < 200 else url.path[:60] + "..."
        self.name = f"{url.scheme}://{url.netloc.decode()}{path}"

    @cached_property
    def size(self) -> int:
        with self._get(0, 1) as response:
            total = response.headers.get("content-range", "").rpartition("/")[2]
            total = total if response.status_code == 206 else response.headers.get("content-length")
        if not (total and total.isdecimal()):
            raise TransportError(f"{self.name}: the server does not say how long the file is")
        return int(total)

    def chunks(self, start: int, stop: int) -> Generator[bytes, None, None]:
        if start == stop:
            return
        with self._get(start, stop) as response:
            position = start if response.status_code == 206 else 0
            # Without ranges, a header is still within reach, but the data is not.
            if start - position > MAX_HEADER_BYTES:
                raise TransportError(f"{self.name}: the server has no ranges; download the file")
            for chunk in response.iter_raw():
                yield chunk[max(start - position, 0) : stop - position]
                if (position := position + len(chunk)) >= stop:
                    return
        raise TransportError(f"{self.name}: the answer ended early")

    def beside(self, name: str) -> Location:
        return RemoteFile(self._http, self._url.join(quote(name)), self._headers)

    @contextmanager
    def _get(self, start: int, stop: int) -> Iterator[httpx.Response]:
        wanted = {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
        try:
            with self._http.stream(
                "GET", self._url, headers={**self._headers, **wanted}
            ) as response:
                status = f"{response.status_code} {response.reason_phrase}"
                if response.status_code == 404:
                    raise FileNotFoundError(2, f"The server answered {status}", self.name)
                if not response.is_success:
                    private = response.status_code in (401, 403)
                    hint = "; it may be private, gated or misspelt" if private else ""
                    raise TransportError(f"{self.name}: the server answered {status}{hint}")
                yield response
        except httpx.HTTPError as error:
            raise TransportError(f"{self.name}: {error}") from error
