"""The project as users install it: outside the checkout, with its own dependencies only."""

import json
import os
import signal
import subprocess
import sys

import httpx
import pytest

from tests.support.browser import chromium, downloaded, enter, visiting
from tests.support.files import one, opened
from tests.support.oracle import expected
from tests.support.server import ROOT, accepts, environment, eventually, free_port, running

pytestmark = pytest.mark.packaging
SPEC = {"seed": 42, **one("randn", shape=[4, 5], dtype="float32")}


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "-q", *arguments], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_serves_and_makes(source, tmp_path):
    target = f"tensorwell @ git+{ROOT.as_uri()}"
    if source == "wheel":
        uv("build", "--wheel", "--python", sys.executable, "-o", tmp_path, ROOT)
        [target] = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "-p", tmp_path / "venv", "-c", ROOT / "constraints.txt", target)
    command = tmp_path / "venv/bin/tensorwell"

    (tmp_path / "spec.json").write_text(json.dumps(SPEC))
    subprocess.run([command, "make", "spec.json", "-o", "x"], cwd=tmp_path, check=True)
    assert opened((tmp_path / "x").read_bytes()) == expected(SPEC)
    with running([command, "serve"], cwd=tmp_path) as server:
        assert server.http.post("/v1/tensors", json=SPEC).content == (tmp_path / "x").read_bytes()
        assert server.http.get("/docs").is_success
        with chromium() as browser, visiting(browser, server.url) as page:
            enter(page, SPEC)
            assert opened(downloaded(page, "Download file")) == expected(SPEC)


LIGHT_PROGRAM = """
import importlib.metadata, json, sys
import tensorwell as tw
assert importlib.metadata.version("tensorwell-client") == tw.__version__
with tw.Client(sys.argv[1]) as client:
    client.save(json.loads(sys.argv[2]), "x")
    assert client.tensor(tw.ones(2, dtype="complex32")).numpy().shape == (2,)
    tw.twin("x", "twin", using=client)
    assert tw.check("x", json.loads(sys.argv[2]), values=True, using=client).ok
record, hub, twin = lambda: tw.record(dict), lambda: tw.like("hf://a/b"), lambda: tw.twin("x", "y")
for call in (tw.load("x").torch, record, hub, twin):
    try:
        call()
    except tw.MissingPackageError as error:
        print(error)
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_client_alone_is_light_and_says_what_more_needs(server, source, tmp_path):
    target = f"tensorwell-client @ git+{ROOT.as_uri()}#subdirectory=clients/python"
    if source == "wheel":  # By way of a source archive.
        uv("build", "--python", sys.executable, "-o", tmp_path, ROOT / "clients/python")
        [target] = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "-p", tmp_path / "venv", "-c", ROOT / "constraints.txt", target)
    assert sum(path.lstat().st_size for path in (tmp_path / "venv").rglob("*")) < 100 * 10**6
    program = [tmp_path / "venv/bin/python", "-c", LIGHT_PROGRAM, server.url, json.dumps(SPEC)]
    remedies = subprocess.check_output(program, cwd=tmp_path, text=True).splitlines()
    assert opened((tmp_path / "x").read_bytes()) == expected(SPEC)
    wanted = ["install torch", "install torch", "install huggingface_hub", "using=Client"]
    assert all(words in remedy for words, remedy in zip(wanted, remedies, strict=True))

    def run(line):
        command = [tmp_path / "venv/bin/tensorwell", *line.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    (tmp_path / "spec.json").write_text(json.dumps(SPEC))
    for line in (
        f"make spec.json -o made --server {server.url}",
        "check made --against x --exact",
        "check made --against spec.json",
        "like made",
        "twin made -o specs --specs",
        "inspect specs",
        f"make specs -o weights --server {server.url}",
        "--help",
    ):
        assert run(line).returncode == 0, line
    for line in ("serve", "doctor", "make spec.json -o y", "twin made -o y"):
        assert "install tensorwell in the place of" in run(line).stderr
    assert not (tmp_path / "y").exists()


def test_make_serve_works_in_a_fresh_clone(tmp_path):
    subprocess.run(["git", "clone", "-q", ROOT, tmp_path], check=True)
    port = free_port()
    settings = environment(TENSORWELL_PORT=str(port))
    with subprocess.Popen(
        ["make", "serve"], cwd=tmp_path, env=settings, start_new_session=True
    ) as make:
        try:
            eventually(lambda: make.poll() is not None or accepts(port), 900)
            file = httpx.post(f"http://127.0.0.1:{port}/v1/tensors", json=SPEC).content
        finally:
            os.killpg(make.pid, signal.SIGKILL)
    assert not (tmp_path / ".venv/bin/pytest").exists()
    assert opened(file) == expected(SPEC)
