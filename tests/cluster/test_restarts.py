"""Each client's download through the Service, while the only pod is replaced."""

import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from hashlib import sha256

import pytest
import torch

from tests.cluster.guide import follow
from tests.cluster.namespace import SIGKILL
from tests.support.files import one
from tests.support.server import ROOT, environment
from tools.clients import drivers

pytestmark = pytest.mark.cluster

SEED, COUNT = 7, 2**27  # 512 MiB, which lasts a slow reader over a minute.
SLOW_BYTES, SLOW_SECONDS = 2**18, 0.04


@pytest.fixture(scope="module")
def clients():
    return drivers()


@pytest.fixture(scope="module")
def file(release, tmp_path_factory):
    """A resolved request's path, and the SHA-256 of its header followed by torch's own numbers."""
    asked = {"seed": SEED, **one("rand", shape=[COUNT])}
    plan = release.http.post("/v1/plan", json=asked).json()
    path = tmp_path_factory.mktemp("request") / "request.json"
    path.write_text(json.dumps(plan["request"]))
    with release.http.stream("POST", "/v1/tensors", json=asked) as response:
        digest = sha256(next(response.iter_bytes(plan["size"] - 4 * COUNT)))
    digest.update(torch.rand(COUNT, generator=torch.Generator().manual_seed(SEED)).numpy())
    return path, digest.hexdigest()


def digest_of(process, hurry):
    digest = sha256()
    while chunk := process.stdout.read(SLOW_BYTES):
        digest.update(chunk)
        hurry.wait(SLOW_SECONDS)
    return digest.hexdigest() if process.wait() == 0 else process.stderr.read().decode()


@contextmanager
def downloading(release, clients, file):
    """Every client, with its default settings, reads slowly until told to hurry."""
    request, right = file
    hurry, results = threading.Event(), {}
    release.namespace.wait_for_service("tensorwell")
    with ThreadPoolExecutor(len(clients)) as pool, ExitStack() as stack:
        for language, driver in clients.items():
            process = subprocess.Popen(
                [*driver, "download", release.url, request, "-"],
                **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE},
                cwd=ROOT,
                env=environment(TENSORWELL_API_KEY=release.key, no_proxy="*"),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            assert process.stdout.peek(1), process.stderr.read()
            results[language] = pool.submit(digest_of, process, hurry)
        yield hurry.set
        hurry.set()
        digests = {language: result.result() for language, result in results.items()}
    assert digests == dict.fromkeys(clients, right)


def sent_by_the_new_pod(release):
    (pod,) = release.pods()
    lines = map(json.loads, release.namespace.kubectl("logs", pod).splitlines())
    return [line["bytes"] for line in lines if line.get("route") == "/v1/tensors"]


def assert_each_was_cut_and_resumed(release, clients):
    sent = sent_by_the_new_pod(release)
    assert len(sent) == len(clients)
    assert all(0 < size < 4 * COUNT for size in sent)


def test_a_restart_lets_downloads_finish_within_its_grace(release, clients, file):
    namespace, (old,) = release.namespace, release.pods()
    with downloading(release, clients, file):
        namespace.kubectl("rollout", "restart", "deployment/tensorwell")
        namespace.kubectl("wait", "--for=condition=Ready=false", f"pod/{old}", "--timeout=2m")
    namespace.kubectl("rollout", "status", "deployment/tensorwell")
    assert sent_by_the_new_pod(release) == []


def test_downloads_resume_when_the_pod_is_killed_and_its_successor_is_slow(release, clients, file):
    namespace, (old,) = release.namespace, release.pods()
    with downloading(release, clients, file) as hurry:
        namespace.attempt("kubectl", "exec", old, "--", *SIGKILL.split())
        hurry()  # So that they reach the cut at once, and have to retry until there is a pod.
        namespace.kubectl("scale", "deployment/tensorwell", "--replicas=0")
        time.sleep(20)  # As a pod takes to get its GPU and start on it.
        namespace.kubectl("scale", "deployment/tensorwell", "--replicas=1")
    assert_each_was_cut_and_resumed(release, clients)


def test_downloads_resume_when_they_outlast_a_restarts_grace(release, clients, file):
    namespace = release.namespace
    # With the chart's grace, a download would have to last over two minutes to be cut.
    done = namespace.helm("upgrade", "tensorwell", "--reuse-values", settings={"grace_seconds": 1})
    assert done.returncode == 0, done.stderr
    with downloading(release, clients, file):
        follow(namespace, "Upgrades and evictions")
    assert_each_was_cut_and_resumed(release, clients)
