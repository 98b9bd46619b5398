"""The blocking client."""

import ssl
import time
from collections.abc import Generator, Mapping
from contextlib import closing
from typing import Any, Self

import httpx

from tensorwell._client import wire
from tensorwell._client.bodies import chunks_of
from tensorwell._client.signature_calls import Checkable, Sampled, checking, sampling
from tensorwell._client.sinks import Forwarder, Writable, tensors_for
from tensorwell._client.tensors import Tensor, Tensors
from tensorwell._client.transfer import Transfer
from tensorwell._client.wire import Answer
from tensorwell._requests.blueprints import Blueprint, Request, RequestLike, body_of
from tensorwell._requests.makers import Progress
from tensorwell._requests.plans import Plan
from tensorwell._requests.signatures import SignatureLike, SignatureReport
from tensorwell._storage.file_output import FileOutput
from tensorwell._storage.files import StrPath
from tensorwell._web.retries import DEFAULT_RETRIES, DEFAULT_TIMEOUT, Retries
from tensorwell_schemas.responses import ServerInfo


class Client:
    """A connection pool to one server. Threads may share it.

    `timeout` bounds each wait, not a whole download. `retries` bounds failures in a row: a busy
    server is asked again, and a broken download resumes where it stopped.
    """

    def __init__(
        self,
        url: str = wire.DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        self._http = httpx.Client(verify=verify, **wire.http_options(url, api_key, timeout))
        self._host, self._retries = self._http.base_url.netloc.decode(), retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def info(self) -> ServerInfo:
        """The server's versions, devices and limits."""
        return self._ask(ServerInfo, {"method": "GET", "url": "/v1/info"})

    def plan(self, request: RequestLike) -> Plan:
        """What the file would hold. Nothing is made."""
        return self._ask(Plan, wire.posting("/v1/plan", body_of(request)))

    def sample(
        self,
        signature: SignatureLike,
        dims: Mapping[str, int] | None = None,
        *,
        seed: int | None = None,
    ) -> dict[str, Any]:
        """A request for tensors that fit a signature, at the lengths in `dims`."""
        return (self._ask(Sampled, sampling(signature, dims, seed))).root

    def check(self, source: Checkable, signature: SignatureLike) -> SignatureReport:
        """Whether a file or some tensors fit. Only names, dtypes and shapes are sent or checked."""
        return self._ask(SignatureReport, checking(source, signature))

    def fetch(self, request: RequestLike, *, max_bytes: int = wire.DEFAULT_MAX_BYTES) -> Tensors:
        """The whole file, in memory."""
        transfer, data = Transfer(body_of(request), self._host, self._retries), bytearray()
        with closing(self._chunks(transfer)) as chunks:
            for chunk in chunks:
                transfer.check_size(max_bytes)
                data += chunk
        return tensors_for(request, data)

    def tensor(self, blueprint: Blueprint, **settings: Any) -> Tensor:
        """One tensor. `settings` are a Request's: seed, rng, gpu and device."""
        return self.fetch(Request({"tensor": blueprint}, **settings))["tensor"]

    def stream(
        self, request: RequestLike, sink: Writable, *, progress: Progress | None = None
    ) -> int:
        """Write the file to `sink` as it arrives, and return its size."""
        transfer, forwarder = (
            Transfer(body_of(request), self._host, self._retries),
            Forwarder(sink, progress),
        )
        with closing(self._chunks(transfer)) as chunks:
            for chunk in chunks:
                forwarder.write(chunk, transfer.stop)
        return transfer.stop

    def read(
        self, plan: Plan, start: int = 0, stop: int | None = None
    ) -> Generator[bytes, None, None]:
        """Bytes `start` up to `stop` of a planned file, in chunks."""
        stop = plan.size if stop is None else stop
        return self._chunks(Transfer.of_range(plan, start, stop, self._host, self._retries))

    def save(
        self,
        request: RequestLike,
        path: StrPath,
        *,
        connections: int = 1,
        force: bool = False,
        progress: Progress | None = None,
    ) -> Plan:
        """Download to `path`, which is replaced only once the file is whole.

        Another model's weights there are refused with FileExistsError, unless `force`.
        """
        output = FileOutput(path, force=force)
        output.write(self, plan := self.plan(request), connections, progress)
        return plan

    def _ask(self, model: type[Answer], arguments: dict[str, Any]) -> Answer:
        retries = Retries(self._retries)
        while True:
            with retries.attempt(self._host):
                return wire.parsed(model, self._http.request(**arguments))
            time.sleep(retries.wait)

    def _chunks(self, transfer: Transfer) -> Generator[bytes, None, None]:
        while not transfer.done:
            time.sleep(transfer.retries.wait)
            arguments = transfer.request()
            with transfer.retries.attempt(self._host), self._http.stream(**arguments) as response:
                if not response.is_success:
                    response.read()
                    raise wire.refusal(response)
                transfer.accept(response)
                yield from map(transfer.take, chunks_of(response))
