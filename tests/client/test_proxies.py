import asyncio
import io
from contextlib import suppress

import httpx
import pytest

import tensorwell as tw
from tensorwell._client.redirects import KeyAndRedirects
from tests.conformance.downloads import fault_in, requests_for
from tests.conformance.proxies import CASES, KEY, proxying
from tests.support.files import one
from tests.support.proxy import cutting


@pytest.fixture(scope="module")
def files(http):
    return dict(zip(["linked", "unlinked"], requests_for(http), strict=True))


def call(url, asynchronous, method, *arguments):
    async def run():
        async with tw.AsyncClient(url, api_key=KEY, verify=False) as client:
            await getattr(client, method)(*arguments)

    if asynchronous:
        return asyncio.run(run())
    with tw.Client(url, api_key=KEY, verify=False) as client:
        return getattr(client, method)(*arguments)


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(
    ("method", "kind"), [("stream", "linked"), ("save", "linked"), ("save", "unlinked")]
)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.why)
def test_a_proxy_never_causes_a_wrong_byte(http, files, tmp_path, case, method, kind, asynchronous):
    (request, right), sink, path, succeeded = files[kind], io.BytesIO(), tmp_path / "x", False
    with proxying(http, case) as (url, leaked), suppress(tw.TensorwellError):
        call(url, asynchronous, method, request, path if method == "save" else sink)
        succeeded = True
    received = path.read_bytes() if path.exists() else sink.getvalue()
    assert fault_in(case, right, succeeded, received, leaked) is None
    assert succeeded or not [*tmp_path.iterdir()]


@pytest.mark.parametrize(
    ("why", "cause"),
    [("compresses a resume", "encoded the file"), ("resumes with another range", "another range")],
)
def test_a_remote_checkpoint_is_held_to_its_ranges_too(http, files, why, cause):
    link = http.post("/v1/plan", json=files["linked"][0]).json()["url"]
    [case] = [case for case in CASES if case.why == why]
    with proxying(http, case) as (url, _), pytest.raises(tw.TransportError, match=cause):
        tw.check(url + link, url + link, exact=True)


def test_a_long_body_is_whole_through_cuts(server):
    request, sink = {"rng": "portable", "seed": 0, **one("rand", shape=[2**23 + 1])}, io.BytesIO()
    with cutting([server.port], [500, 2**23 + 7]) as proxy, tw.Client(proxy.url) as client:
        client.stream(request, sink)
        assert bytes(client.fetch(request)["x"].data) == sink.getvalue()[-4 * (2**23 + 1) :]
    assert len(proxy.made) == 2
    assert sink.getvalue() == server.http.post("/v1/tensors", json=request).content


def test_a_redirect_never_leaves_https():
    request = httpx.Request("GET", "https://example.com/v1/info")
    flow, response = KeyAndRedirects(request.url, KEY).auth_flow(request), httpx.Response(307)
    response.next_request = httpx.Request("GET", "http://example.com/v1/info")
    next(flow)
    with pytest.raises(tw.TransportError, match="unencrypted"):
        flow.send(response)
