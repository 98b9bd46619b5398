import asyncio
import io
import socket
import subprocess
import sys

import pytest

import tensorwell as tw
from tensorwell_schemas.ops import OP_NAMES
from tests.support.files import one, opened
from tests.support.oracle import expected
from tests.support.server import free_port

REQUEST = {"seed": 1, **one("rand", shape=[1_500_000], dtype="float32")}


def test_the_public_names_are_these():
    assert set(tw.__all__) - set(OP_NAMES) == set(
        """AsyncClient Blueprint BusyError Client DType DeviceUnavailableError FileChangedError
        InvalidRequestError MalformedFileError Plan PlannedTensor ProblemError Request Tensor
        Tensors TensorwellError TimedOutError TooLargeError TransportError UnauthorizedError
        MissingPackageError Signature SignatureReport can_cast promote sample signature
        __version__ load Deviation Difference Report check like make record twin""".split()  # noqa: SIM905
    )


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("tensorwell; from tensorwell import *", "torch numpy fastapi tensorwell_app"),
        ("tensorwell_schemas.parsing, tensorwell_schemas.responses", "torch fastapi httpx"),
        ("tensorwell_app.api.server", "torch"),
        ("tensorwell_app.engine", "fastapi starlette httpx"),
    ],
)
def test_a_layer_imports_nothing_that_it_should_not(module, unwanted):
    program = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not set(unwanted.split()) & set(loaded)


def test_streaming_reports_progress(client):
    sink, seen = io.BytesIO(), []
    size = client.stream(REQUEST, sink, progress=lambda *figures: seen.append(figures))
    assert opened(sink.getvalue()) == expected(REQUEST)
    assert (len(seen) > 1, seen[-1]) == (True, (size, size))


def test_the_async_client_does_the_same(server, tmp_path):
    async def use():
        async with tw.AsyncClient(server.url) as client:
            await client.stream(REQUEST, sink := io.BytesIO())
            await client.save(REQUEST, tmp_path / "x")
            with pytest.raises(tw.InvalidRequestError):
                await client.fetch(one("ones"))
            return sink.getvalue(), await client.tensor(tw.arange(3)), await client.info()

    streamed, tensor, info = asyncio.run(use())
    assert opened(streamed) == opened((tmp_path / "x").read_bytes()) == expected(REQUEST)
    assert (tensor.numpy().tolist(), info.devices[0]) == ([0, 1, 2], "cpu")


@pytest.mark.parametrize(
    ("request_", "kind", "pointer"),
    [
        (one("ones", shape=[-1]), tw.InvalidRequestError, "/tensors/0/shape/0"),
        (one("ones", shape=[2**50]), tw.TooLargeError, "/tensors"),
        ({**REQUEST, "device": 99}, tw.DeviceUnavailableError, "/device"),
    ],
)
def test_a_refusal_is_typed_and_keeps_an_existing_file(client, tmp_path, request_, kind, pointer):
    (path := tmp_path / "x").write_text("old")
    with pytest.raises(kind) as refusal:
        client.save(request_, path)
    assert refusal.value.errors[0].pointer == pointer
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_fetch_has_a_cap(client):
    with pytest.raises(tw.TooLargeError, match="max_bytes"):
        client.fetch(one("ones", shape=[2**36]))


def test_an_absent_server_and_a_silent_one_are_errors():
    with tw.Client(f"http://127.0.0.1:{free_port()}") as client, pytest.raises(tw.TransportError):
        client.info()
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        tw.Client(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1) as client,
        pytest.raises(tw.TimedOutError),
    ):
        client.fetch(REQUEST)
