import asyncio
import io
import random

import pytest

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.files import header_of, one
from tests.support.proxy import cutting

CUTS = [1_000_001, 50, 700_003]


def request_for(generator, linked=True):
    # Text that cannot be compressed leaves the plan without a link.
    metadata = {} if linked else {"padding": random.Random(0).randbytes(8000).hex()}
    return {
        "rng": generator,
        "device": "cpu",
        "metadata": metadata,
        **one("randn", shape=[1_200_001]),
    }


def whole(http, request, file):
    seed = header_of(file)["__metadata__"]["tensorwell.seed"]
    return http.post("/v1/tensors", json={**request, "seed": seed}).content


@pytest.mark.parametrize("generator", ["torch", "portable"])
def test_an_unseeded_stream_resumes_as_the_same_file(server, generator):
    request, sink = request_for(generator), io.BytesIO()
    with cutting([server.port], CUTS) as proxy, tw.Client(proxy.url) as client:
        client.stream(request, sink)
    assert proxy.made == CUTS
    assert sink.getvalue() == whole(server.http, request, sink.getvalue())


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize("generator", ["torch", "portable"])
def test_several_connections_survive_cuts(server, tmp_path, generator, linked, asynchronous):
    request, path = request_for(generator, linked), tmp_path / "x"

    async def save(url):
        async with tw.AsyncClient(url) as client:
            return await client.save(request, path, connections=4)

    with cutting([server.port], CUTS) as proxy, tw.Client(proxy.url) as client:
        plan = (
            asyncio.run(save(proxy.url))
            if asynchronous
            else client.save(request, path, connections=4)
        )
    assert (len(proxy.made), proxy.connections >= 4, plan.url is not None) == (3, True, linked)
    assert path.read_bytes() == whole(server.http, request, path.read_bytes())


def test_make_resumes_too(server, tmp_path):
    request, path = request_for("portable"), tmp_path / "x"
    with cutting([server.port], CUTS) as proxy:
        run = tensorwell(
            "make", "-", "-o", path, "--server", proxy.url, "--connections", 2, spec=request
        )
    assert (run.returncode, len(proxy.made)) == (0, 3)
    assert path.read_bytes() == whole(server.http, request, path.read_bytes())


def test_a_resumed_file_is_never_a_mixture(server, unlike_server, tmp_path):
    with (
        cutting([server.port, unlike_server.port], CUTS[:1]) as proxy,
        tw.Client(proxy.url) as client,
        pytest.raises(tw.FileChangedError),
    ):
        client.save(request_for("torch"), tmp_path / "x")
    assert not list(tmp_path.iterdir())


def test_retries_run_out_and_leave_no_file(server, tmp_path):
    with (
        cutting([server.port], [100_000, 9, 9, 9]) as proxy,
        tw.Client(proxy.url, retries=2) as client,
        pytest.raises(tw.TransportError),
    ):
        client.save(request_for("portable"), tmp_path / "x")
    assert (list(tmp_path.iterdir()), proxy.connections) == ([], 3)
