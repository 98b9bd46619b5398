"""What the routes share: plan a request, admit it, and answer with a range of its file."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from platform import python_version
from typing import TYPE_CHECKING, TypeVar

from fastapi import Request, Response

from tensorwell_app.api.admission import Budget, Lease
from tensorwell_app.api.health import Health
from tensorwell_app.api.metrics import Metrics
from tensorwell_app.api.problems import HttpRefusal
from tensorwell_app.api.streaming import BlockStream, OneBlock
from tensorwell_app.settings import Settings
from tensorwell_schemas.limits import (
    MAX_HEADER_BYTES,
    MAX_RANK,
    enforce,
    enforce_body,
    memory_limit_name,
)
from tensorwell_schemas.links import Link, url_of
from tensorwell_schemas.parsing import parse_request
from tensorwell_schemas.plan import Extent, Plan, measure, plan_measured
from tensorwell_schemas.request import Request as TensorRequest
from tensorwell_schemas.responses import FilePlan, ServerInfo
from tensorwell_schemas.version import __version__

if TYPE_CHECKING:
    from tensorwell_app.engine import Engine, Reading

T = TypeVar("T")

# Work this small takes less time than handing it to a thread would, and is not counted.
_LIGHT_BODY = 2048
_LIGHT_PARTS = 16
_LIGHT_BYTES = 16 * 1024
_LIGHT_LINK = 512
_ONE_BLOCK = 2 * 2**20
_ONE_BLOCK_PARTS = 1024
_HEAVY = 16 * 2**20
# Upper bounds on the memory that planning takes, in bytes.
_PER_BODY_BYTE = 48
_PER_PART = 2048
_PER_HEADER_BYTE = 12
_INFLATION = 1032  # The most that deflate expands by.


def lease_of(request: Request) -> Lease:
    lease: Lease = request.scope["exchange"].lease
    return lease


class Service:
    def __init__(self, settings: Settings, engine: "Engine") -> None:
        self.settings, self.limits, self.engine = settings, settings.limits, engine
        self.memory = {
            device: Budget(f"bytes of {device} memory", memory_limit_name(device), capacity)
            for device, capacity in engine.capacity.items()
        }
        self.streams = Budget("streams at once", "max_streams", settings.max_streams)
        self._answers = Budget("bytes of one-block answers", "fixed", 128 * _ONE_BLOCK)
        self.health = Health(engine.is_sound)
        self.metrics = Metrics(self.streams, self.memory)
        # Planning holds the GIL, so more threads would only slow the event loop.
        self._slow_lane = ThreadPoolExecutor(1, "plan")

    def info(self) -> ServerInfo:
        host, settings = self.engine.host, self.settings
        return ServerInfo(
            versions={
                "tensorwell": __version__,
                "torch": self.engine.torch_version,
                "fastapi": version("fastapi"),
                "python": python_version(),
            },
            devices=list(host.devices),
            default_device=host.resolve("default"),
            platforms=dict(host.devices),
            limits={
                **asdict(self.limits),
                **{budget.name: budget.capacity for budget in self.memory.values()},
                "max_streams": settings.max_streams,
                "max_rank": MAX_RANK,
                "max_header_bytes": MAX_HEADER_BYTES,
            },
        )

    async def body(self, request: Request) -> bytes:
        enforce_body(int(request.headers.get("content-length", 0)), self.limits)
        body, seconds = bytearray(), self.settings.stall_seconds
        try:
            async with asyncio.timeout(seconds):
                async for chunk in request.stream():
                    body += chunk
                    enforce_body(len(body), self.limits)
                    if len(body) > _LIGHT_BODY:
                        lease_of(request).take(self.memory["cpu"], len(chunk))
        except TimeoutError:
            detail = f"the body did not arrive in {seconds:g} s (stall_seconds); send it again"
            raise HttpRefusal("request_timeout", detail) from None
        return bytes(body)

    async def plan(self, body: bytes, lease: Lease) -> Plan:
        memory = self.memory["cpu"]
        if len(body) > _LIGHT_BODY:
            lease.take(memory, len(body) * _PER_BODY_BYTE)
        request, (parts, header) = await self._run(lease, partial(self._measured, body))
        if parts > _LIGHT_PARTS or lease.held(memory):
            lease.take(memory, parts * _PER_PART + header * _PER_HEADER_BYTE)
        return await self._run(lease, partial(plan_measured, request, self.engine.host))

    async def plan_link(self, token: str, lease: Lease) -> Plan:
        link = Link.parse(token)
        if len(link.packed) > _LIGHT_LINK:
            lease.take(
                self.memory["cpu"], min(len(link.packed) * _INFLATION, self.limits.max_body_bytes)
            )
        plan = await self.plan(await self._run(lease, partial(link.body, self.limits)), lease)
        plan.require_etag(link.etag)
        return plan

    async def describe(self, plan: Plan, lease: Lease) -> Response:
        text = await self._run(lease, lambda: FilePlan.of(plan, url_of(plan)).model_dump_json())
        return OneBlock(text, media_type="application/json")

    async def send(
        self, plan: Plan, span: range, lease: Lease, status: int, headers: Mapping[str, str]
    ) -> Response:
        reading = await self._run(lease, partial(self.engine.read, plan, span.start, span.stop))
        enforce(
            "bytes of draws discarded to reach these tensors",
            reading.discarded,
            self.limits.max_replay_bytes,
            "max_replay_bytes",
            'use "rng": "portable", which starts anywhere at no cost',
        )
        headers, memory = {**headers, **file_headers(plan, span)}, reading.memory
        work = max(reading.size, reading.discarded, memory if reading.on_cpu else 0)
        if work <= _LIGHT_BYTES and reading.on_cpu and not lease.held(self.memory["cpu"]):
            return Response(b"".join(reading), status, headers)
        self.health.require_alive()
        lease.take(self.memory[reading.device], memory)
        if work <= _ONE_BLOCK and len(plan.parts) <= _ONE_BLOCK_PARTS:
            lease.take(self._answers, reading.size)
            return OneBlock(await self._on_device(reading, _in_one), status, headers)
        self.health.require_open()
        lease.take(self.streams, 1)
        if not reading.on_cpu:
            await self._on_device(reading, lambda claimant: claimant.claim())
        return BlockStream(reading, status, headers, self.health.examine)

    def _measured(self, body: bytes) -> tuple[TensorRequest, Extent]:
        request = parse_request(body, self.limits)
        return request, measure(request, self.limits)

    async def _run(self, lease: Lease, work: Callable[[], T]) -> T:
        """Planning goes by the memory that it holds: here, on any thread, or in the slow lane."""
        weight = lease.held(self.memory["cpu"])
        if not weight:
            return work()
        lane = self._slow_lane if weight > _HEAVY else None
        return await asyncio.get_running_loop().run_in_executor(lane, work)

    async def _on_device(self, reading: "Reading", work: Callable[["Reading"], T]) -> T:
        try:
            return await asyncio.to_thread(work, reading)
        except RuntimeError:
            await self.health.examine(reading.device)
            raise


def _in_one(reading: "Reading") -> bytes:
    reading.claim()
    return b"".join(reading)


def file_headers(plan: Plan, span: range) -> dict[str, str]:
    seed = plan.seed
    return {
        "Content-Type": "application/octet-stream",
        "Content-Length": str(len(span)),
        "ETag": f'"{plan.etag}"',
        "Tensorwell-Device": plan.request.device,
        **({} if seed is None else {"Tensorwell-Seed": str(seed)}),
    }
