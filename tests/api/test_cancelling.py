"""No work outlives its caller. `make soak` times how soon it stops."""

import asyncio
import json
import threading
from contextlib import ExitStack

import pytest

from tensorwell_app.api.admission import Lease
from tensorwell_app.api.handlers.workers import Workers
from tensorwell_schemas.errors import Busy
from tensorwell_schemas.interruption import cancel_point
from tests.support.costly import costly, posted, unhashed, unlike
from tests.support.files import one
from tests.support.server import eventually, running

COSTLY = costly()
WORKING, CUT_SHORT = "tensorwell_working_requests", "tensorwell_cut_short_total"
SMALL = one("rand", shape=[2**14])


@pytest.fixture(scope="module")
def repos(tmp_path_factory):
    return tmp_path_factory.mktemp("repos")


@pytest.fixture(scope="module")
def own(repos):
    with running(device="cpu", repos=repos, max_memory_bytes=2**32) as started:
        yield started


def abandon(server, message, callers=1):
    """Small requests are answered beside the work, and it ends unfinished once the callers go."""
    before = server.metric(CUT_SHORT)
    with ExitStack() as stack:
        for _ in range(callers):
            stack.enter_context(server.connect()).sendall(message)
        eventually(lambda: server.metric(WORKING) == callers)
        assert server.http.post("/v1/tensors", json=SMALL).is_success
        assert server.http.get("/healthz").is_success
    eventually(server.holds_nothing)
    eventually(server.is_idle)
    assert server.metric(CUT_SHORT) == before + callers
    assert "traceback" not in server.log


@pytest.mark.parametrize("name", COSTLY)
def test_work_ends_with_its_callers(own, name):
    abandon(own, COSTLY[name], callers=4 if "parts" in name or "short" in name else 1)


def test_hashing_a_repository_ends_with_its_callers(own, repos):
    abandon(own, unhashed(repos, 2**40), callers=3)


def test_planning_a_repository_ends_with_its_callers(own, repos):
    (folder := repos / "slow/model").mkdir(parents=True)
    spec = {"rng": "portable", "seed": 0, **unlike(100_000)}
    (folder / "model.safetensors.spec.json").write_text(json.dumps(spec))
    abandon(own, b"GET /hub/api/models/slow/model HTTP/1.1\r\nHost: localhost\r\n\r\n", callers=2)


def test_a_caller_who_leaves_the_queue_of_large_plans_gives_back_its_memory_at_once(own):
    with own.connect() as first:
        first.sendall(posted(unlike(100_000), "/v1/plan"))
        eventually(lambda: own.metric(WORKING) == 1)
        with own.connect() as second:
            second.sendall(COSTLY["a plan of 100,000 parts"])
            eventually(lambda: own.metric(WORKING) == 2)
        before = own.metric('tensorwell_requests_total{route="/v1/plan",status="200"}')
        eventually(lambda: own.metric(WORKING) < 2)
        assert own.metric('tensorwell_requests_total{route="/v1/plan",status="200"}') == before
    eventually(own.holds_nothing)


def test_the_end_of_the_grace_time_stops_every_kind_of_work_quietly(tmp_path):
    messages = [*COSTLY.values(), unhashed(tmp_path, 2**40)]
    with (
        running(grace_seconds=0.2, repos=tmp_path, max_memory_bytes=2**32) as server,
        ExitStack() as callers,
    ):
        for message in messages:
            callers.enter_context(server.connect()).sendall(message)
        eventually(lambda: server.metric(WORKING) >= len(messages) - 1)
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert {json.loads(line)["level"] for line in server.log.splitlines()} <= {
            "info",
            "warning",
        }


def test_a_cancelled_request_waits_until_its_thread_has_stopped():
    started, stopped = threading.Event(), threading.Event()

    def endless():
        started.set()
        try:
            while True:
                cancel_point()
        finally:
            stopped.set()

    async def leave():
        request = asyncio.create_task(Workers(1).run(Lease(lambda: None), endless))
        await asyncio.to_thread(started.wait)
        request.cancel()
        await asyncio.wait([request])
        return request.cancelled(), stopped.is_set()

    assert asyncio.run(leave()) == (True, True)


def test_requests_at_work_are_limited_and_streams_cannot_take_every_place():
    workers, leases = Workers(max_streams=4), [Lease(lambda: None) for _ in range(4 + 256 + 1)]
    for lease in leases[:-1] * 2:
        workers.admit(lease)
    with pytest.raises(Busy, match="requests at work"):
        workers.admit(leases[-1])
    leases[0].release()
    workers.admit(leases[-1])
