import base64
import json
import threading
import time
import zlib
from contextlib import ExitStack, suppress

import pytest

import tensorwell as tw
from tests.support.files import one
from tests.support.server import eventually, raw_post, running, stalled_reader

MIB = 2**20
ENDLESS = one("ones", shape=[2**30], dtype="uint8")
WHOLE = {"seed": 0, **one("randperm", n=6 * MIB, split={"sections": 2})}  # 48 MiB
LARGEST = {"seed": 0, **one("randperm", n=60 * MIB // 8)}
LIMITS = {"max_body_bytes": 100_000, "max_tensors": 50, "max_generated_bytes": 2**30}
LIMITS |= {"max_replay_bytes": MIB, "max_memory_bytes": 64 * MIB, "max_streams": 2}


@pytest.fixture(scope="module")
def small_server():
    with running(device="cpu", **LIMITS) as started:
        yield started


@pytest.fixture
def small(small_server):
    yield small_server
    eventually(small_server.holds_nothing)
    assert "traceback" not in small_server.log


@pytest.fixture(scope="module")
def impatient():
    with running(stall_seconds=1) as started:
        yield started


def padded(size):
    return json.dumps(one("ones", shape=[1])).ljust(size)


def column_after(skipped):
    shard = {"indices": [skipped], "dim": 1, "take": 1}
    return json.dumps(one("rand", shape=[2, skipped + 1], seed=0, split=shard))


def last_of_a_permutation(n):
    return json.dumps(one("randperm", n=n, seed=0, split={"indices": [n - 1], "take": 1}))


@pytest.mark.parametrize(
    ("limit", "body", "most"),
    [
        ("max_body_bytes", padded, 100_000),
        ("max_tensors", lambda n: json.dumps(one("ones", shape=[1], split={"sections": n})), 50),
        ("max_generated_bytes", lambda n: json.dumps(one("ones", shape=[n], dtype="uint8")), 2**30),
        ("max_replay_bytes", column_after, MIB // 8),
        ("max_replay_bytes", last_of_a_permutation, MIB // 8 + 1),
        ("max_memory_bytes", lambda n: json.dumps(one("randperm", n=n)), 60 * MIB // 8),
    ],
)
def test_a_limit_holds_at_its_value_and_is_named_just_past_it(small, limit, body, most):
    with small.http.stream("POST", "/v1/tensors", content=body(most)) as response:
        assert response.status_code == 200
    problem = small.http.post("/v1/tensors", content=body(most + 1)).json()
    assert (problem["code"], limit in problem["detail"]) == ("too_large", True)
    assert small.http.get("/v1/info").json()["limits"][limit] == LIMITS[limit]


def test_a_body_is_refused_by_its_declared_length_or_as_it_arrives(small):
    with small.connect() as connection:
        connection.sendall(
            b"POST /v1/plan HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n"
        )
        assert connection.recv(12) == b"HTTP/1.1 413"
    assert small.http.post("/v1/plan", content=iter([b" " * 60_000] * 2)).status_code == 413


def test_a_token_stops_inflating_at_the_limit(small):
    packed = base64.urlsafe_b64encode(zlib.compress(b" " * 40 * MIB)).rstrip(b"=").decode()
    problem = small.http.get(f"/v1/files/v1.{packed}.{'0' * 32}.safetensors").json()
    assert (problem["code"], "max_body_bytes" in problem["detail"]) == ("too_large", True)


def test_with_every_slot_taken_a_stream_is_busy_and_a_small_request_is_not(small):
    with stalled_reader(small, ENDLESS), stalled_reader(small, ENDLESS):
        busy = small.http.post("/v1/tensors", json=ENDLESS)
        assert (busy.status_code, busy.headers["retry-after"]) == (503, "1")
        assert "max_streams" in busy.json()["detail"]
        assert small.http.post("/v1/tensors", json=one("ones", shape=[100_000])).is_success


def test_memory_is_shared_across_requests_and_a_client_waits_for_it(small):
    with (
        ExitStack() as holder,
        tw.Client(small.url) as patient,
        tw.Client(small.url, retries=0) as hasty,
    ):
        holder.enter_context(stalled_reader(small, WHOLE))
        assert small.metric('tensorwell_memory_reserved_bytes{device="cpu"}') == 48 * MIB
        with pytest.raises(tw.BusyError, match="max_memory_bytes"):
            hasty.fetch(WHOLE)
        threading.Timer(0.3, holder.close).start()
        assert list(patient.fetch(WHOLE)) == ["x.0", "x.1"]


def test_the_largest_request_leaves_memory_for_small_ones(small):
    with stalled_reader(small, LARGEST):
        for request in (one("ones", shape=[17], split={"size": 1}), one("randperm", n=50_000)):
            assert small.http.post("/v1/tensors", json=request).is_success


def test_planning_counts_against_the_memory_budget(small):
    with stalled_reader(small, LARGEST):
        assert small.http.post("/v1/plan", content=padded(90_000)).json()["code"] == "busy"
        assert small.http.post("/v1/plan", content=padded(100)).is_success


def test_a_caller_who_leaves_during_the_upload_gives_everything_back(small):
    with small.connect() as connection:
        connection.sendall(raw_post("/v1/plan", b" " * 90_000)[:-100])
        eventually(lambda: not small.holds_nothing())


def test_probes_and_small_requests_are_answered_during_a_long_plan(server):
    body = json.dumps(
        {"tensors": [{"name": str(k), "op": "rand", "shape": [1]} for k in range(50_000)]}
    )
    with server.connect() as connection:
        connection.sendall(raw_post("/v1/plan", body.encode()))
        eventually(
            lambda: server.metric('tensorwell_memory_reserved_bytes{device="cpu"}') > 50 * MIB
        )
        assert server.http.post(
            "/v1/tensors", json=one("ones", shape=[64], split={"size": 1})
        ).is_success
        assert not server.holds_nothing()
        assert connection.recv(12) == b"HTTP/1.1 200"
    eventually(server.holds_nothing)


def test_a_stalled_reader_is_dropped(impatient):
    with stalled_reader(impatient, ENDLESS):
        eventually(lambda: impatient.metric("tensorwell_cut_short_total"))
        assert impatient.holds_nothing()


def test_a_slow_reader_is_kept(impatient):
    with stalled_reader(impatient, ENDLESS) as connection:
        for _ in range(30):
            assert connection.recv(65536)
            time.sleep(0.08)
        assert impatient.metric("tensorwell_streams") == 1


def test_a_slow_upload_times_out(impatient):
    with impatient.connect() as connection:
        connection.sendall(raw_post("/v1/tensors", b" " * 100)[:-1])
        assert connection.recv(12) == b"HTTP/1.1 408"


def test_headers_that_never_end_time_out(impatient):
    with impatient.connect() as connection, suppress(ConnectionResetError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost")
        assert connection.recv(1) == b""
