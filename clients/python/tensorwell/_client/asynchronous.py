"""The asyncio client."""

import asyncio
import ssl
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any, Self

import httpx

from tensorwell._client import wire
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
from tensorwell._storage.replacing import settle
from tensorwell._web.retries import DEFAULT_RETRIES, DEFAULT_TIMEOUT, Retries
from tensorwell_schemas.responses import ServerInfo


class AsyncClient:
    """`Client` for asyncio, with the same arguments and methods."""

    def __init__(
        self,
        url: str = wire.DEFAULT_URL,
        *,
        api_key: str | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
        verify: ssl.SSLContext | bool = True,
    ) -> None:
        self._http = httpx.AsyncClient(verify=verify, **wire.http_options(url, api_key, timeout))
        self._host, self._retries = self._http.base_url.netloc.decode(), retries

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    async def info(self) -> ServerInfo:
        return await self._ask(ServerInfo, {"method": "GET", "url": "/v1/info"})

    async def plan(self, request: RequestLike) -> Plan:
        return await self._ask(Plan, wire.posting("/v1/plan", body_of(request)))

    async def sample(
        self,
        signature: SignatureLike,
        dims: Mapping[str, int] | None = None,
        *,
        seed: int | None = None,
    ) -> dict[str, Any]:
        return (await self._ask(Sampled, sampling(signature, dims, seed))).root

    async def check(self, source: Checkable, signature: SignatureLike) -> SignatureReport:
        return await self._ask(
            SignatureReport, await asyncio.to_thread(checking, source, signature)
        )

    async def fetch(
        self, request: RequestLike, *, max_bytes: int = wire.DEFAULT_MAX_BYTES
    ) -> Tensors:
        transfer, data = Transfer(body_of(request), self._host, self._retries), bytearray()
        async with aclosing(self._chunks(transfer)) as chunks:
            async for chunk in chunks:
                transfer.check_size(max_bytes)
                data += chunk
        return tensors_for(request, data)

    async def tensor(self, blueprint: Blueprint, **settings: Any) -> Tensor:
        return (await self.fetch(Request({"tensor": blueprint}, **settings)))["tensor"]

    async def stream(
        self, request: RequestLike, sink: Writable, *, progress: Progress | None = None
    ) -> int:
        transfer, forwarder = (
            Transfer(body_of(request), self._host, self._retries),
            Forwarder(sink, progress),
        )
        async with aclosing(self._chunks(transfer)) as chunks:
            async for chunk in chunks:
                forwarder.write(chunk, transfer.stop)
        return transfer.stop

    def read(
        self, plan: Plan, start: int = 0, stop: int | None = None
    ) -> AsyncGenerator[bytes, None]:
        stop = plan.size if stop is None else stop
        return self._chunks(Transfer.of_range(plan, start, stop, self._host, self._retries))

    async def save(
        self,
        request: RequestLike,
        path: StrPath,
        *,
        connections: int = 1,
        force: bool = False,
        progress: Progress | None = None,
    ) -> Plan:
        output = FileOutput(path, force=force)
        with output.opened(plan := await self.plan(request), progress) as scatter:

            async def download(share: range) -> None:
                position = share.start
                async with aclosing(self.read(plan, share.start, share.stop)) as chunks:
                    async for chunk in chunks:
                        position += scatter.write(position, chunk)

            shares = scatter.shares(connections)
            try:
                async with asyncio.TaskGroup() as group:
                    for share in shares:
                        group.create_task(download(share))
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None
            # Waiting for the disk here leaves nothing to block the loop when the file closes.
            await asyncio.to_thread(settle, scatter.file)
        return plan

    async def _ask(self, model: type[Answer], arguments: dict[str, Any]) -> Answer:
        retries = Retries(self._retries)
        while True:
            with retries.attempt(self._host):
                return wire.parsed(model, await self._http.request(**arguments))
            await asyncio.sleep(retries.wait)

    async def _chunks(self, transfer: Transfer) -> AsyncGenerator[bytes, None]:
        while not transfer.done:
            await asyncio.sleep(transfer.retries.wait)
            with transfer.retries.attempt(self._host):
                async with self._http.stream(**transfer.request()) as response:
                    if not response.is_success:
                        await response.aread()
                        raise wire.refusal(response)
                    transfer.accept(response)
                    async for chunk in response.aiter_raw():
                        yield transfer.take(chunk)
