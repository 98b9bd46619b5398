"""Answering with part of a file: at once, in one block, or as a stream."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from starlette.responses import Response

from tensorwell_app.api.admission import Budget, Lease
from tensorwell_app.api.handlers.streaming import BlockStream, OneBlock, Pace, StoredStream
from tensorwell_app.api.handlers.workers import Workers
from tensorwell_app.api.http.ranges import Selection
from tensorwell_app.api.monitoring.health import Health
from tensorwell_schemas.limits import Limits, enforce
from tensorwell_schemas.plan import ResolvedPlan

if TYPE_CHECKING:
    from tensorwell_app.engine import Engine, Reader

T = TypeVar("T")

# Work of up to this many bytes takes less time than handing it to a thread would.
_AT_ONCE = 16 * 1024
# Work of up to this many bytes ends too soon to need a stream's slot.
_ONE_BLOCK = 2 * 2**20
_ONE_BLOCK_PARTS = 1024


class Sender:
    def __init__(
        self,
        engine: "Engine",
        limits: Limits,
        memory_of: Callable[[str], Budget],
        streams: Budget,
        health: Health,
        workers: Workers,
    ) -> None:
        self._engine, self._limits, self._health = engine, limits, health
        self._memory_of, self._streams, self._workers = memory_of, streams, workers
        self._answers = Budget("bytes of one-block answers", "fixed", 128 * _ONE_BLOCK)
        self._pace = Pace()

    async def send(self, plan: ResolvedPlan, selection: Selection, lease: Lease) -> Response:
        status, span, headers = selection
        headers = {**file_headers(plan, span), **headers}
        is_small_plan = not lease.held(self._memory_of("cpu"))
        open_reader = partial(self._open, plan, span, lease)
        reader = open_reader() if is_small_plan else await self._workers.run(lease, open_reader)
        if is_small_plan and reader.work <= _AT_ONCE and (body := reader.read_at_once()):
            return Response(body, status, headers)
        self._health.require_alive()
        lease.take(self._memory_of(reader.device), reader.memory)
        if reader.work <= _ONE_BLOCK and len(plan.parts) <= _ONE_BLOCK_PARTS:
            return OneBlock(await self._one_block(reader, lease), status, headers)
        self._admit_stream(lease)
        await self._claim(reader, lease)
        if self._streams.used == 1:
            reader.enlarge_blocks()
        pipeline = self._engine.pipeline(reader)
        return BlockStream(pipeline, status, headers, self._health.examine, self._pace)

    async def send_stored(
        self, read: Callable[[range], bytes], selection: Selection, lease: Lease
    ) -> Response:
        status, span, headers = selection
        if len(span) <= _ONE_BLOCK:
            lease.take(self._answers, len(span))
            return OneBlock(await self._workers.run(lease, partial(read, span)), status, headers)
        self._admit_stream(lease)
        spans = (span[at : at + _ONE_BLOCK] for at in range(0, len(span), _ONE_BLOCK))
        blocks = (await self._workers.run(lease, partial(read, each)) for each in spans)
        return StoredStream(blocks, status, headers)

    def _open(self, plan: ResolvedPlan, span: range, lease: Lease) -> "Reader":
        reader = self._engine.reader(plan, span.start, span.stop, token=lease.token)
        enforce(
            "bytes of draws made only to be dropped",
            reader.cost.dropped,
            self._limits.max_replay_bytes,
            "max_replay_bytes",
            'use "rng": "portable", which drops none',
        )
        return reader

    async def _one_block(self, reader: "Reader", lease: Lease) -> bytes:
        lease.take(self._answers, reader.size)
        await self._claim(reader, lease)
        return await self._on_device(reader.device, reader.read, lease)

    def _admit_stream(self, lease: Lease) -> None:
        self._health.require_open()
        lease.take(self._streams, 1)
        self._workers.admit(lease)

    async def _claim(self, reader: "Reader", lease: Lease) -> None:
        if not reader.on_cpu:
            await self._on_device(reader.device, reader.claim, lease)

    async def _on_device(self, device: str, work: Callable[[], T], lease: Lease) -> T:
        try:
            return await self._workers.run(lease, work)
        except RuntimeError:
            await self._health.examine(device)
            raise


def file_headers(plan: ResolvedPlan, span: range) -> dict[str, str]:
    seed = plan.seed
    return {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": 'attachment; filename="tensors.safetensors"',
        "Content-Length": str(len(span)),
        "ETag": f'"{plan.etag}"',
        "Tensorwell-Device": plan.request.device,
        **({} if seed is None else {"Tensorwell-Seed": str(seed)}),
    }
