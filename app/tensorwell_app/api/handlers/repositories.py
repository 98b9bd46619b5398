"""Bringing a repository up to date with its folder, planning only the specs that are new."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from weakref import WeakValueDictionary

from cachetools import LRUCache

from tensorwell_app.api.admission import Budget, Lease
from tensorwell_app.api.handlers.planning import Planner
from tensorwell_app.api.handlers.workers import Workers
from tensorwell_app.repos.errors import RepoNotFound
from tensorwell_app.repos.folders import stored_files
from tensorwell_app.repos.repository import ListedFile, Repository
from tensorwell_app.repos.stored import StoredFile
from tensorwell_app.repos.twins import refuse_twin_of
from tensorwell_app.settings import Settings
from tensorwell_schemas.errors import Refusal
from tensorwell_schemas.limits import enforce_body
from tensorwell_schemas.plan import ResolvedPlan
from tensorwell_schemas.spec_names import made_from, require_repeatable

_MOST_CACHED_SPECS = 2**16


class Repositories:
    def __init__(
        self, settings: Settings, planner: Planner, memory: Budget, workers: Workers
    ) -> None:
        self._folder, self._limits, self._planner = settings.repos, settings.limits, planner
        self._memory, self._workers = memory, workers
        self._keeps_names = settings.repos_keep_names
        self._sizes_and_etags: LRUCache[str, tuple[int, str]] = LRUCache(_MOST_CACHED_SPECS)
        """The size and ETag of the file that a spec makes, by the spec's oid."""
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def open(self, name: str, revision: str, lease: Lease) -> Repository:
        self._workers.admit(lease)
        # Requests that come together take turns, so that only the first hashes and plans.
        async with self._locks.setdefault(name, asyncio.Lock()):
            listed = await self._workers.run(lease, partial(self._list, name))
            files = [await self._file(*each, lease) for each in listed]
        repository = await self._workers.run(lease, partial(Repository, name, files))
        repository.require_revision(revision)
        return repository

    async def plan(self, spec: StoredFile, oid: str, lease: Lease) -> ResolvedPlan:
        with _named_in_refusals(spec):
            read = partial(spec.read_all, oid)
            return await self._planner.plan_stored(oid, spec.stamp.size, read, lease)

    def _list(self, name: str) -> list[tuple[str, StoredFile, str]]:
        if self._folder is None:
            raise RepoNotFound("this server has no repositories; start it with TENSORWELL_REPOS")
        files = stored_files(self._folder, name)
        for path in filter(made_from, files):
            with _named_in_refusals(files[path]):
                enforce_body(files[path].stamp.size, self._limits)
        listed = [(path, stored, stored.oid()) for path, stored in sorted(files.items())]
        if not self._keeps_names:
            for _, stored, oid in listed:
                refuse_twin_of(name, stored, oid)
        return listed

    async def _file(self, path: str, stored: StoredFile, oid: str, lease: Lease) -> ListedFile:
        if (made := made_from(path)) is None:
            return ListedFile(path, stored.stamp.size, oid, stored)
        if oid not in self._sizes_and_etags:
            self._sizes_and_etags[oid] = await self._size_and_etag(stored, oid, lease)
        return ListedFile(made, *self._sizes_and_etags[oid], stored, oid)

    async def _size_and_etag(self, spec: StoredFile, oid: str, lease: Lease) -> tuple[int, str]:
        """Plan a spec and release its memory, so that a repository holds one plan at a time."""
        with lease.briefly(self._memory), _named_in_refusals(spec):
            read = partial(spec.read_all, oid)
            plan = await self._planner.plan_once(spec.stamp.size, read, lease)
            require_repeatable(plan)
        return plan.size, plan.etag


@contextmanager
def _named_in_refusals(spec: StoredFile) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if not refusal.detail.startswith(spec.name):
            refusal.detail = f"{spec.name}: {refusal.detail}"
        raise
