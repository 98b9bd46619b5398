"""The server's GPU path, on the pretend card: a T4 in a real server, and a small one in process."""

import asyncio
import gc
import itertools
import json
import struct
from contextlib import ExitStack, suppress

import httpx
import pytest
import torch

import tensorwell as tw
from tensorwell_app.api.app import create_app
from tensorwell_app.api.monitoring.logs import log
from tensorwell_app.api.service import Service
from tensorwell_app.engine import Engine
from tensorwell_app.settings import Settings
from tests.support import cuda_reference, pretend_card
from tests.support.files import one
from tests.support.server import ROOT, eventually, running, stalled_reader

MIB, GIB = 2**20, 2**30
RESERVED = 'tensorwell_memory_reserved_bytes{device="cuda:0"}'
TEN_GIB = {"device": "cuda", "seed": 42, **one("rand", shape=[10 * 2**18, 2**10], dtype="float32")}


@pytest.fixture(scope="module")
def t4_server():
    with running([*pretend_card.COMMAND, "serve"], cwd=ROOT) as started:
        yield started


@pytest.fixture
def t4(t4_server):
    yield t4_server
    eventually(lambda: t4_server.holds_nothing() and not t4_server.metric(RESERVED))
    assert "traceback" not in t4_server.log


def t4s_floats(indices):
    element = cuda_reference.Card(40 * 1024, 42).draw(TEN_GIB["tensors"][0])
    return b"".join(struct.pack("<f", element(index)) for index in indices)


def test_an_unseeded_request_gives_the_same_file_with_its_returned_seed(t4):
    for device in ("default", "cuda"):
        request = {"device": device, **one("randn", shape=[100])}
        first = t4.http.post("/v1/tensors", json=request)
        again = {**request, "seed": first.headers["tensorwell-seed"]}
        assert t4.http.post("/v1/tensors", json=again).content == first.content


@pytest.mark.parametrize("at", [MIB, 2**31 - 48, 5 * GIB - 48, 9 * GIB, 10 * GIB - 100])
def test_a_range_or_a_resume_of_ten_gib_starts_at_once(t4, at):
    plan = t4.http.post("/v1/plan", json=TEN_GIB).json()
    start, theirs = plan["size"] - 10 * GIB + at, t4s_floats(range(at // 4, at // 4 + 25))
    assert (
        t4.http.get(plan["url"], headers={"Range": f"bytes={start}-{start + 99}"}).content == theirs
    )
    resume = {"offset": start, "etag": plan["etag"]}
    with t4.http.stream("POST", "/v1/tensors", json=plan["request"], params=resume) as response:
        assert next(response.iter_bytes(100)) == theirs


def test_a_download_of_ten_gib_reserves_little(t4):
    with stalled_reader(t4, TEN_GIB):
        assert 0 < t4.metric(RESERVED) <= 128 * MIB


def test_the_end_of_a_shard_past_two_gib_is_the_whole_draws(t4):
    [spec], rows = TEN_GIB["tensors"], 10 * 2**18
    shard = {**TEN_GIB, "tensors": [{**spec, "split": {"size": 4, "dim": 1, "take": 3}}]}
    url = t4.http.post("/v1/plan", json=shard).json()["url"]
    indices = [1024 * row + column for row in range(rows - 5, rows) for column in range(12, 16)]
    assert t4.http.get(url, headers={"Range": "bytes=-80"}).content == t4s_floats(indices)


def test_thirty_downloads_of_zeros_are_all_served(t4):
    with ExitStack() as downloads:
        for _ in range(30):
            downloads.enter_context(stalled_reader(t4, one("zeros", shape=[GIB])))
        assert 0 < t4.metric(RESERVED) < 30 * 9 * MIB


def test_a_permutation_that_can_never_fit_names_the_limit(t4):
    with tw.Client(t4.url) as client, pytest.raises(tw.TooLargeError, match="max_gpu_memory_bytes"):
        client.fetch({"device": "cuda", **one("randperm", n=2**28)})


def serving(**settings):
    """A function that asks a server in this process, and may get an answer that is cut short."""
    engine = Engine(settings := Settings(**settings))
    engine.prepare_to_serve()
    app = create_app(Service(settings, engine))

    async def server(scope, receive, send):
        await app(scope, receive, send)
        with suppress(AssertionError):
            await send({"type": "http.response.body"})

    async def ask(path, request):
        transport = httpx.ASGITransport(server)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return await (http.post(path, json=request) if request else http.get(path))

    return lambda path, request=None: asyncio.run(ask(path, request))


def test_a_cpu_server_checks_a_card_only_when_a_request_names_it(card):
    card.count, ask = 2, serving(device="cpu")
    assert ask("/v1/tensors", one("ones", shape=[2**16])).is_success
    assert (ask("/v1/info").json()["devices"], card.touched) == (["cpu", "cuda:0", "cuda:1"], set())
    answer = ask("/v1/tensors", {"device": 1, **one("rand", shape=[3])})
    assert (answer.headers["tensorwell-device"], card.touched) == ("cuda:1", {"cuda:1"})
    assert 'tensorwell_memory_limit_bytes{device="cuda:1"}' in ask("/metrics").text
    refused = ask("/v1/tensors", {"device": 2, **one("rand", shape=[3])})
    assert "use cpu, cuda:0, cuda:1 or default" in refused.json()["detail"]


def test_ever_larger_requests_leave_no_more_than_the_limit_cached(card):
    ask = serving(max_gpu_memory_bytes=160 * MIB)
    for n in (MIB // 2, MIB, 2 * MIB):
        request = {"device": "cuda", **one("randperm", n=n, split={"size": 9, "take": 0})}
        assert ask("/v1/tensors", request).is_success
        assert card.memory.reserved <= 160 * MIB


def test_a_card_that_another_process_has_filled_is_busy_before_the_first_byte(card):
    ask = serving()
    card.memory.empty_cache()
    card.memory.limit = MIB
    assert ask("/v1/tensors", one("ones", shape=[2**22])).json()["code"] == "busy"
    assert ask("/healthz").is_success


@pytest.mark.parametrize("code", ["busy", "internal"])
def test_a_failure_after_the_headers_has_its_cause_logged_and_frees_its_memory(
    card, monkeypatch, capsys, caplog, code
):
    def fail_in_the_second_block(*given, copy=torch.Tensor.copy_):
        if next(copies) == 3:
            raise (torch.OutOfMemoryError if code == "busy" else RuntimeError)("CUDA has failed")
        return copy(*given)

    ask, copies = serving(), itertools.count(1)
    before = card.memory.allocated
    caplog.set_level("INFO", "tensorwell")
    monkeypatch.setattr(log, "exception", lambda *given, **named: None)  # pytest would keep it.
    monkeypatch.setattr(torch.Tensor, "copy_", fail_in_the_second_block)
    gc.disable()
    try:
        answer = ask("/v1/tensors", {"device": "cuda", **one("randperm", n=2 * MIB)})
        eventually(lambda: card.memory.allocated == before, seconds=5)
    finally:
        gc.enable()
    assert 0 < len(answer.content) < int(answer.headers["content-length"])
    line = json.loads(capsys.readouterr().err.splitlines()[-1])
    assert (line["level"], line["code"], line["cut_short"]) == ("warning", code, True)
    assert ("out of memory" in line["detail"]) == (code == "busy")
    assert f'tensorwell_failures_total{{code="{code}"}} 1.0' in ask("/metrics").text
