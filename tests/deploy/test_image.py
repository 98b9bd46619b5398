"""The image, built from the Dockerfile and run as its own user."""

import json
import socket
from hashlib import sha256
from pathlib import Path

import pytest
import safetensors.torch
import torch

from tests.deploy.chart import container_of, environment_of, rendered
from tests.deploy.containers import built, first_process
from tests.support.files import one, opened
from tests.support.server import ROOT, eventually, free_port

pytestmark = pytest.mark.deploy

KEY = "a-key-for-the-image-tests"
AUTHORIZED = {"Authorization": f"Bearer {KEY}"}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture(scope="module")
def image():
    with built() as made:
        yield made


@pytest.fixture(scope="module")
def bare(image):
    """Given a key and nothing else, not even a folder to write in."""
    with image.serving(writable_tmp=False, TENSORWELL_API_KEYS=KEY, **NO_GPU) as server:
        yield server


def fetched(server, request):
    response = server.http.post("/v1/tensors", json=request, headers=AUTHORIZED)
    assert response.status_code == 200, response.text
    return response.content


def test_it_serves_what_torch_makes(bare):
    file = fetched(bare, {"seed": 42, **one("randn", shape=[1000, 1000])})
    expected = torch.randn(1000, 1000, generator=torch.Generator().manual_seed(42))
    assert torch.equal(safetensors.torch.load(file)["x"], expected)


def test_it_serves_the_portable_conformance_cases(bare):
    cases = json.loads((ROOT / "tests/conformance/cases.json").read_text())
    portable = [c for c in cases if "tensors" in c and c["request"].get("rng") == "portable"]
    assert portable
    for case in portable:
        assert opened(fetched(bare, case["request"])) == case["tensors"], case["why"]


def test_it_runs_unprivileged_on_a_read_only_root(bare):
    process = first_process(bare)
    assert set(process.uids()) == set(process.gids()) == {10001}
    mounts = Path(f"/proc/{process.pid}/mounts").read_text().splitlines()
    options = {point: flags.split(",") for _, point, _, flags, *_ in map(str.split, mounts)}
    assert "ro" in options["/"]
    assert "/tmp" not in options


def test_it_listens_beyond_loopback_and_wants_its_key(bare):
    listening = [c.laddr for c in first_process(bare).net_connections() if c.status == "LISTEN"]
    assert listening == [("0.0.0.0", bare.port)]
    assert bare.http.get("/v1/info").status_code == 401


def kernels_in(folder):
    """By content, since a stale kernel is compiled again under the same name."""
    return {path.name: sha256(path.read_bytes()).hexdigest() for path in folder.glob("*/*.nbc")}


def test_with_a_writable_tmp_it_compiles_nothing(image):
    with image.serving(TENSORWELL_API_KEYS=KEY, **NO_GPU) as server:
        for rng in ("torch", "portable"):
            for op, fields in (("randn", {}), ("randint", {"high": 9}), ("triu", {})):
                fetched(server, {"rng": rng, **one(op, shape=[300, 300], **fields)})
        cache = Path(f"/proc/{first_process(server).pid}/root/tmp/kernels")
        assert kernels_in(cache) == kernels_in(image.root / "opt/tensorwell/kernels") != {}


def test_it_has_the_cuda_build_of_torch(image):
    assert list(image.root.glob("opt/tensorwell/lib/*/site-packages/torch/lib/libtorch_cuda.so"))


def test_triton_compiles_in_it_unprivileged_on_a_read_only_root(image):
    script = (ROOT / "tests/support/triton_compile.py").read_text()
    done = image.run(["python", "-c", script])
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["cubin", "launcher"]


def test_it_holds_every_file_of_the_server_package(image):
    def files(folder):
        found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return {path for path in found if "__pycache__" not in path.parts}

    (installed,) = image.root.glob("opt/tensorwell/lib/*/site-packages/tensorwell_app")
    assert files(installed) == files(ROOT / "app/tensorwell_app")


def test_build_tools_and_secrets_stay_out_of_it(image):
    for pattern in ("tools/*", "wheel/*", "run/secrets/*", "tmp/*", "usr/bin/pip*", "root/.cache"):
        assert not [p for p in image.root.glob(pattern) if p.stat().st_size], pattern


def test_with_no_gpu_it_warns_and_uses_the_cpu(bare):
    assert "no GPU is available" in bare.log
    assert bare.http.get("/v1/info", headers=AUTHORIZED).json()["default_device"] == "cpu"


def test_told_to_use_cuda_it_exits_without_a_gpu(image):
    settings = {"TENSORWELL_API_KEYS": KEY, "TENSORWELL_DEVICE": "cuda", **NO_GPU}
    done = image.run(image.default_arguments, **settings)
    assert done.returncode != 0
    assert "there is no cuda" in done.stderr


def test_it_will_not_start_without_a_key(image):
    done = image.run(image.default_arguments)
    assert done.returncode == 2
    assert "TENSORWELL_API_KEYS" in done.stderr


def test_its_health_check_passes_even_with_a_proxy_set(image, bare):
    done = image.check_health(bare.port, http_proxy=f"http://127.0.0.1:{free_port()}")
    assert done.returncode == 0, done.stderr


def test_its_health_check_fails_when_nothing_listens(image):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        done = image.check_health(unheard.getsockname()[1])
    assert done.returncode == 1
    assert "no answer" in done.stderr


def test_set_up_as_the_charts_pod_it_passes_probes_and_drains_on_sigterm(image):
    objects = rendered(gpu={"enabled": False}, settings={"drain_delay_seconds": 3})
    env = environment_of(objects) | {"TENSORWELL_API_KEYS": KEY}
    with image.serving(**env) as server:

        def probe(name):
            return server.http.get(container_of(objects)[name]["httpGet"]["path"]).status_code

        assert probe("startupProbe") == probe("readinessProbe") == probe("livenessProbe") == 200
        request = one("ones", shape=[2**28], dtype="uint8")
        with server.http.stream("POST", "/v1/tensors", json=request, headers=AUTHORIZED) as stream:
            first_process(server).terminate()
            eventually(lambda: probe("readinessProbe") == 503)
            assert probe("livenessProbe") == 200
            assert stream.read().endswith(b"\1" * 2**28)
        assert server.process.wait(60) == 0, server.log
