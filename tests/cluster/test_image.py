"""The image, in the chart's pod and in one that gives it as little as it can run with."""

import json
import re
from hashlib import sha256

import httpx
import pytest
import safetensors.torch
import torch

from tests.support.files import one, opened
from tests.support.server import ROOT

pytestmark = pytest.mark.cluster

PACKAGES = "/opt/tensorwell/lib/*/site-packages"


def fetched(release, request):
    response = release.http.post("/v1/tensors", json=request)
    assert response.status_code == 200, response.text
    return response.content


def shell(release, script):
    done = release.in_pod("sh", "-ec", script)
    assert done.returncode == 0, done.stderr
    return done.stdout


def digests(release, folder, *conditions):
    found = f"cd {folder}; find . -type f {' '.join(conditions)} -exec sha256sum {{}} +"
    return {line[68:]: line[:64] for line in shell(release, found).splitlines()}


def health_check():
    return json.loads(
        re.search(r"HEALTHCHECK .*\n +CMD (.*)", (ROOT / "Dockerfile").read_text())[1]
    )


def test_it_serves_what_torch_makes(release):
    file = fetched(release, {"seed": 42, **one("randn", shape=[1000, 1000])})
    expected = torch.randn(1000, 1000, generator=torch.Generator().manual_seed(42))
    assert torch.equal(safetensors.torch.load(file)["x"], expected)


def test_it_serves_the_portable_conformance_cases(release):
    cases = json.loads((ROOT / "tests/conformance/cases.json").read_text())
    portable = [c for c in cases if "tensors" in c and c["request"].get("rng") == "portable"]
    assert portable
    for case in portable:
        assert opened(fetched(release, case["request"])) == case["tensors"], case["why"]


def test_it_wants_its_key(release):
    assert httpx.get(f"{release.url}/v1/info", trust_env=False).status_code == 401


def test_it_runs_unprivileged_on_a_read_only_root(release):
    assert shell(release, "stat -c %u:%g /proc/1").strip() == "10001:10001"
    assert "Read-only file system" in release.in_pod("touch", "/var/tmp/file").stderr


def test_it_compiles_no_kernel(release):
    for rng in ("torch", "portable"):
        for op, fields in (("randn", {}), ("randint", {"high": 9}), ("triu", {})):
            fetched(release, {"rng": rng, **one(op, shape=[300, 300], **fields)})
    # By content, since a stale kernel is compiled again under the same name.
    built = digests(release, "/opt/tensorwell/kernels", "-name '*.nbc'")
    assert digests(release, "/tmp/kernels", "-name '*.nbc'") == built != {}


def test_it_has_the_cuda_build_of_torch_and_triton_compiles_in_it(release):
    assert shell(release, f"ls {PACKAGES}/torch/lib/libtorch_cuda.so")
    done = release.in_pod("python", "-c", (ROOT / "tests/support/triton_compile.py").read_text())
    assert done.stdout.split() == ["cubin", "launcher"], done.stderr


@pytest.mark.parametrize("package", ["app/tensorwell_app", "clients/python/tensorwell"])
def test_it_holds_this_clones_files(release, package):
    source = ROOT / package
    assert digests(release, f"{PACKAGES}/{source.name}", "! -name '*.pyc'") == {
        str(path.relative_to(source)): sha256(path.read_bytes()).hexdigest()
        for path in source.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


def test_told_to_use_cuda_it_exits_without_a_gpu(release):
    settings = ("TENSORWELL_DEVICE=cuda", "CUDA_VISIBLE_DEVICES=", "TENSORWELL_PORT=8001")
    done = release.in_pod("env", *settings, "tensorwell", "serve")
    assert done.returncode != 0
    assert "there is no cuda" in done.stderr


def test_it_will_not_start_without_a_key(release):
    done = release.in_pod("env", "--unset", "TENSORWELL_API_KEYS", "tensorwell", "serve")
    assert done.returncode == 2
    assert "TENSORWELL_API_KEYS" in done.stderr


def test_its_health_check_passes_even_with_a_proxy_set(release):
    done = release.in_pod("env", "http_proxy=http://127.0.0.1:8001", *health_check())
    assert done.returncode == 0, done.stderr


def test_its_health_check_fails_when_nothing_listens(release):
    done = release.in_pod("env", "TENSORWELL_PORT=8001", *health_check())
    assert done.returncode == 1
    assert "no answer" in done.stderr


def test_given_only_a_key_it_serves_from_the_cpu_and_holds_no_build_tool(release, namespace):
    """This pod has no folder to write in, so /tmp is the image's own."""
    spec = release.namespace.get("deployment/tensorwell")["spec"]["template"]["spec"]
    (container,) = spec["containers"]
    del spec["volumes"], container["volumeMounts"]
    container["env"] = [{"name": "TENSORWELL_API_KEYS", "value": "key"}]
    namespace.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": spec}
    )
    namespace.kubectl("wait", "--for=condition=Ready", "pod/bare", "--timeout=5m")
    assert "no GPU is available" in namespace.kubectl("logs", "bare")
    places = "/tools /run/secrets /tmp /usr/bin/pip* /root/.cache"
    leftovers = f"find {places} -type f -size +0 2>/dev/null || true"
    assert namespace.kubectl("exec", "bare", "--", "sh", "-c", leftovers) == ""
