"""From a body, link or file to a plan, within the memory budget and never stalling the loop."""

import asyncio
from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple, TypeVar

from cachetools import LRUCache
from starlette.requests import Request

from tensorwell_app.api.admission import Budget, Lease
from tensorwell_app.api.handlers.workers import Workers
from tensorwell_app.api.http.problems import HttpRefusal
from tensorwell_app.settings import Settings
from tensorwell_schemas.devices import Host
from tensorwell_schemas.errors import InvalidRequest
from tensorwell_schemas.limits import Limits, enforce_body
from tensorwell_schemas.links import Link, token_of, url_of
from tensorwell_schemas.parsing import parse_request
from tensorwell_schemas.plan import Extent, ResolvedPlan, measure, plan_measured, wanted_device
from tensorwell_schemas.request import TensorRequest
from tensorwell_schemas.responses import FilePlan

T = TypeVar("T")
Read = Callable[[], bytes]

# Work this small takes less time than handing it to a thread would, and reserves no memory.
_SMALL_BODY = 2048
_SMALL_LINK = 512
_FEW_PARTS = 16
# Work that has reserved more than this is done for one request at a time.
_LARGE_RESERVATION = 16 * 2**20
# Upper bounds, in bytes, on the memory that planning takes and that a finished plan keeps.
_PLANNING_PER_BODY_BYTE = 48
_PLANNING_PER_PART = 2048
_PLANNING_PER_HEADER_BYTE = 12
_OTHER_WORK_PER_BODY_BYTE = 96
_KEPT_PER_BODY_BYTE = 12
_KEPT_PER_PART = 1024
_MOST_INFLATION = 1032  # Deflate's greatest compression ratio.

_MOST_CACHED_BYTES = 512 * 2**20
_MOST_CACHED_PLANS = 256


class _Cached(NamedTuple):
    plan: ResolvedPlan
    memory: int


class Planner:
    """Plans requests and caches the plans. It is used only on the event loop, so has no locks."""

    def __init__(
        self,
        settings: Settings,
        host: Host,
        is_settled: Callable[[str], bool],
        memory: Budget,
        workers: Workers,
    ) -> None:
        self._is_settled = is_settled
        self._limits, self._stall_seconds = settings.limits, settings.stall_seconds
        self._host, self._memory, self._workers = host, memory, workers
        # Planning holds the GIL, so several at once would only slow the event loop.
        self._large_plan = asyncio.Lock()
        room = min(memory.capacity // 4, _MOST_CACHED_BYTES)
        self._cache: LRUCache[Hashable, _Cached] = LRUCache(
            room, lambda cached: max(cached.memory, room // _MOST_CACHED_PLANS)
        )
        """Plans by a request's body, a link's token, or a stored spec's id."""

    async def plan_upload(self, request: Request, lease: Lease) -> ResolvedPlan:
        body = await self.read_body(request, lease)
        if plan := self._cached_plan(body, lease):
            return plan
        plan = await self._plan(body, lease)
        # A small plan is as quick to make again, and a drawn seed must not be given out twice.
        if lease.held(self._memory) and not plan.drew_its_seed:
            self._cache_plan(body, plan, len(body))
        return plan

    async def plan_link(self, token: str, lease: Lease) -> ResolvedPlan:
        if plan := self._cached_plan(token, lease):
            return plan
        link = Link.parse(token)
        if len(link.packed) > _SMALL_LINK:
            most = min(len(link.packed) * _MOST_INFLATION, self._limits.max_body_bytes)
            lease.take(self._memory, most)
        body = await self._run(lease, partial(link.body, self._limits))
        plan = await self._plan(body, lease)
        plan = await self._run(lease, partial(plan.with_etag, link.etag))
        self._cache_plan(token, plan, len(body))
        return plan

    async def plan_stored(self, oid: str, size: int, read: Read, lease: Lease) -> ResolvedPlan:
        key = "stored", oid  # A tuple, which no body or token can equal.
        if plan := self._cached_plan(key, lease):
            return plan
        plan = await self.plan_once(size, read, lease)
        self._cache_plan(key, plan, size)
        return plan

    async def plan_once(self, size: int, read: Read, lease: Lease) -> ResolvedPlan:
        """Plan the `size` bytes that `read` gives, and leave the cache as it is."""
        lease.take(self._memory, size)
        return await self._plan(await self._workers.run(lease, read), lease)

    async def resumed(self, plan: ResolvedPlan, etag: str, lease: Lease) -> ResolvedPlan:
        """The plan under the ETag of a caller's partial file, or a refusal if the files differ."""
        if plan.drew_its_seed:
            raise InvalidRequest("resuming needs the file's seed; post the plan's `request`")
        etag = etag.strip('"')
        return plan if etag == plan.etag else await self._run(lease, partial(plan.with_etag, etag))

    async def describe(self, plan: ResolvedPlan, lease: Lease) -> bytes:
        """The answer of /v1/plan. The plan is cached under its link, which is likely to be next."""
        url = await self._run(lease, partial(url_of, plan))
        described = await self._run(lease, partial(FilePlan.json_of, plan, url))
        if url:
            self._cache_plan(token_of(url), plan, len(described))
        return described

    async def answer_upload(
        self, request: Request, lease: Lease, work: Callable[[bytes, Limits], bytes]
    ) -> bytes:
        """For other work on a JSON body, which has the same limits as planning."""
        body = await self.read_body(request, lease)
        if len(body) > _SMALL_BODY:
            lease.take(self._memory, len(body) * _OTHER_WORK_PER_BODY_BYTE)
        return await self._run(lease, partial(work, body, self._limits))

    async def read_body(self, request: Request, lease: Lease) -> bytes:
        enforce_body(int(request.headers.get("content-length", 0)), self._limits)
        body, seconds = bytearray(), self._stall_seconds
        try:
            async with asyncio.timeout(seconds):
                async for chunk in request.stream():
                    body += chunk
                    enforce_body(len(body), self._limits)
                    if len(body) > _SMALL_BODY:
                        lease.take(self._memory, len(chunk))
        except TimeoutError:
            detail = f"the body did not arrive in {seconds:g} s (stall_seconds); send it again"
            raise HttpRefusal("request_timeout", detail) from None
        return bytes(body)

    async def _plan(self, body: bytes, lease: Lease) -> ResolvedPlan:
        if len(body) > _SMALL_BODY:
            lease.take(self._memory, len(body) * _PLANNING_PER_BODY_BYTE)
        request, (parts, header) = await self._run(lease, partial(self._measured, body))
        if parts > _FEW_PARTS or lease.held(self._memory):
            needed = parts * _PLANNING_PER_PART + header * _PLANNING_PER_HEADER_BYTE
            lease.take(self._memory, needed)
        if not self._is_settled(device := self._host.first_choice(wanted_device(request))):
            # Not on a worker, where this caller's leaving would stop the check and fail the card.
            self._workers.admit(lease)
            await asyncio.to_thread(self._host.prepare, device)
        return await self._run(lease, partial(plan_measured, request, self._host))

    def _measured(self, body: bytes) -> tuple[TensorRequest, Extent]:
        request = parse_request(body, self._limits, read_only=True)
        return request, measure(request, self._limits)

    def _cached_plan(self, key: Hashable, lease: Lease) -> ResolvedPlan | None:
        if key not in self._cache:
            return None
        cached = self._cache[key]
        if cached.memory > _FEW_PARTS * _KEPT_PER_PART + _SMALL_BODY * _KEPT_PER_BODY_BYTE:
            # The request keeps the plan alive even if the cache drops it.
            lease.take(self._memory, cached.memory)
        return cached.plan

    def _cache_plan(self, key: Hashable, plan: ResolvedPlan, body_bytes: int) -> None:
        memory = len(plan.parts) * _KEPT_PER_PART + 2 * len(plan.header)
        memory += body_bytes * _KEPT_PER_BODY_BYTE
        if memory <= self._cache.maxsize:
            self._cache[key] = _Cached(plan, memory)

    async def _run(self, lease: Lease, work: Callable[[], T]) -> T:
        """Run `work` on the event loop, on a thread, or on a thread one request at a time.

        The memory that the request has reserved decides which, since it shows how long the work
        takes.
        """
        reserved = lease.held(self._memory)
        if not reserved:
            return work()
        if reserved <= _LARGE_RESERVATION:
            return await self._workers.run(lease, work)
        self._workers.admit(lease)
        async with self._large_plan:
            return await self._workers.run(lease, work)
