import asyncio
import json
from contextlib import suppress

import httpx
import pytest

import tensorwell as tw
from tensorwell_app.api.app import create_app
from tensorwell_app.api.service import Service
from tensorwell_app.engine import Engine, copiers
from tensorwell_app.settings import Settings
from tests.support.command import tensorwell
from tests.support.files import one
from tests.support.server import eventually, running, stalled_reader

SMALL, LARGE = one("ones", shape=[2]), one("ones", shape=[2**24])
ORIGIN = "https://app.example"


@pytest.fixture(scope="module")
def keyed():
    with running(api_keys="first-secret, second-secret", cors_origins=ORIGIN) as started:
        yield started


@pytest.mark.parametrize("path", ["/v1/info", "/v1/dtypes", "/v1/files/x.safetensors", "/metrics"])
@pytest.mark.parametrize(
    "header", [None, "Bearer", "Bearer first", "Basic first-secret", "Bearer é"]
)
def test_guarded_routes_need_a_key(keyed, path, header):
    response = keyed.http.get(path, headers={"Authorization": header.encode()} if header else {})
    assert (response.json()["code"], response.headers["www-authenticate"]) == (
        "unauthorized",
        "Bearer",
    )


def test_each_key_opens_the_server_and_none_is_logged(keyed, tmp_path):
    for key in ("first-secret", "second-secret"):
        with tw.Client(keyed.url, api_key=key) as client:
            assert list(client.fetch(SMALL)) == ["x"]
    with (
        tw.Client(keyed.url, api_key="wrong-secret") as client,
        pytest.raises(tw.UnauthorizedError),
    ):
        client.fetch(SMALL)
    options = ["-o", tmp_path / "x", "--server", keyed.url]
    assert (
        tensorwell("make", "-", *options, spec=SMALL, TENSORWELL_API_KEY="first-secret").returncode
        == 0
    )
    assert "secret" not in keyed.log


def test_probes_and_docs_stay_open_and_openapi_declares_the_key(keyed):
    assert all(keyed.http.get(path).is_success for path in ("/healthz", "/readyz", "/docs"))
    paths = keyed.http.get("/openapi.json").json()["paths"]
    assert {"apiKey": []} in paths["/v1/tensors"]["post"]["security"]
    assert "security" not in paths["/healthz"]["get"]


def test_cors_is_off_unless_origins_are_set(keyed, http):
    def allowed(client, origin):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return client.options("/v1/tensors", headers=asking).headers.get(
            "access-control-allow-origin"
        )

    assert allowed(keyed.http, ORIGIN) == ORIGIN
    assert allowed(keyed.http, "https://other.example") is allowed(http, ORIGIN) is None
    refused = keyed.http.post("/v1/tensors", headers={"Origin": ORIGIN})
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, ORIGIN)


@pytest.mark.parametrize(
    ("host", "env", "cause"),
    [
        ("0.0.0.0", {}, "--allow-anonymous"),
        ("", {}, "--allow-anonymous"),
        ("0.0.0.0", {"TENSORWELL_API_KEYS": " , "}, "one or more ASCII keys"),
        ("127.0.0.1", {"TENSORWELL_ALLOWED_HOSTS": "a.example:80"}, "no scheme or port"),
        ("127.0.0.1", {"TENSORWELL_ALLOWED_HOSTS": "http://a.example"}, "no scheme or port"),
        # These two pass the check, and stop at the missing device before they listen.
        ("0.0.0.0", {"TENSORWELL_API_KEYS": "k"}, "no cuda:99"),
        ("0.0.0.0", {"TENSORWELL_ALLOW_ANONYMOUS": "true"}, "no cuda:99"),
    ],
)
def test_serving_beyond_loopback_needs_a_key_or_consent(host, env, cause):
    run = tensorwell("serve", "--host", host, TENSORWELL_DEVICE="cuda:99", **env)
    assert (run.returncode, cause in run.stderr) == (2, True), run.stderr


@pytest.mark.parametrize("space", [" ", "\t"])
def test_a_key_with_a_space_stops_the_start_and_is_not_shown(space):
    keys = f"whole, correct{space}horse"
    run = tensorwell("serve", TENSORWELL_API_KEYS=keys, TENSORWELL_DEVICE="cuda:99")
    assert (run.returncode, "horse" in run.stderr) == (2, False)
    assert "TENSORWELL_API_KEYS" in run.stderr
    assert "key 2 has a space in it" in run.stderr


def test_spaces_and_lines_between_keys_are_no_part_of_them():
    keys = Settings(api_keys=" a , b\r\nc\n").api_keys
    assert [key.get_secret_value() for key in keys] == ["a", "b", "c"]


def test_a_server_with_keys_answers_to_any_name(keyed):
    headers = {"Host": "tensors.example", "Origin": "https://other.example"}
    assert keyed.http.get("/v1/info", headers=headers).status_code == 401
    headers["Authorization"] = "Bearer first-secret"
    assert keyed.http.get("/v1/info", headers=headers).status_code == 200


def test_a_kubernetes_service_link_is_not_the_port(monkeypatch):
    monkeypatch.setenv("TENSORWELL_PORT", "tcp://127.0.0.1:80")
    assert Settings().port == 8000


def test_metrics_count_requests_bytes_and_refusals_under_bounded_labels(server):
    samples = [
        'tensorwell_requests_total{route="/v1/tensors",status="200"}',
        'tensorwell_first_byte_seconds_count{route="/v1/tensors"}',
        'tensorwell_refusals_total{code="not_found"}',
        "tensorwell_sent_bytes_total",
    ]
    before = [server.metric(sample) for sample in samples]
    size = len(server.http.post("/v1/tensors", json=LARGE).content)
    server.http.get("/v1/files/private.safetensors")
    server.http.get("/private")
    *counts, sent = (
        server.metric(sample) - was for sample, was in zip(samples, before, strict=True)
    )
    assert (counts, sent >= size) == ([1, 1, 2], True)
    assert "private" not in server.http.get("/metrics").text + server.log


def test_a_problems_request_id_is_in_the_log(server):
    request_id = server.http.post("/v1/plan", content=b"{").json()["request_id"]
    eventually(lambda: request_id in server.log)
    [entry] = [
        e for e in map(json.loads, server.log.splitlines()) if e.get("request_id") == request_id
    ]
    assert (entry["route"], entry["status"], entry["code"]) == ("/v1/plan", 400, "malformed_json")


def test_sigterm_lets_a_stream_finish_and_turns_readiness_off():
    with running() as server, server.http.stream("POST", "/v1/tensors", json=LARGE) as response:
        server.process.terminate()
        eventually(lambda: server.http.get("/readyz").status_code == 503)
        assert server.http.get("/healthz").is_success
        assert server.http.post("/v1/tensors", json=LARGE).json()["code"] == "busy"
        assert len(response.read()) == int(response.headers["content-length"])
        assert server.process.wait(60) == 0


def test_a_stream_does_not_outlast_the_grace_time():
    with running(grace_seconds=0.2) as server, stalled_reader(server, LARGE):
        server.process.terminate()
        assert server.process.wait(20) == 0


@pytest.mark.parametrize(
    "request_", [one("ones", shape=[2**16]), LARGE], ids=["one block", "stream"]
)
@pytest.mark.parametrize("failures", [1, 10**6], ids=["passing", "fatal"])
def test_only_a_device_that_keeps_failing_turns_the_probes_off(monkeypatch, request_, failures):
    # No real device can be made to fail on demand, so the fault is put where CUDA raises it.
    start, left = copiers.CpuCopier.to_host, iter(range(failures))

    def failing(*given):
        if next(left, None) is not None:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")
        return start(*given)

    async def use():
        settings = Settings(device="cpu")
        app = create_app(service := Service(settings, Engine(settings)))

        async def server(scope, receive, send):
            await app(scope, receive, send)
            with suppress(AssertionError):
                await send({"type": "http.response.body"})

        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(server), base_url="http://localhost"
        ) as http:
            failed = await http.post("/v1/tensors", json=request_)
            short = len(failed.content) < int(failed.headers["content-length"])
            assert short or failed.json()["code"] == "internal"
            assert service.streams.used == 0
            return {(await http.get(path)).status_code for path in ("/healthz", "/readyz")}

    monkeypatch.setattr(copiers.CpuCopier, "to_host", failing)
    assert asyncio.run(use()) == {200 if failures == 1 else 503}
