"""The commands, programs and requests in the README and the docs are run as they are written."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.files import opened
from tests.support.server import ROOT, environment

PAGES = [*sorted(ROOT.glob("[A-Z]*.md")), *sorted(ROOT.glob("docs/*.md"))]
PORTING = ROOT / "docs/porting.md"
BLOCK = re.compile(
    r"^```(sh hub|sh bucket|sh|python|json signature|json)\n(.*?)^```", re.MULTILINE | re.DOTALL
)


def blocks():
    for page in PAGES:
        # tests/cluster/ and tests/deploy/ cover their page, as far as they can without Docker.
        if page.name == "deployment.md" or page == PORTING:
            continue
        found = BLOCK.findall(page.read_text(encoding="utf-8"))
        for number, (kind, code) in enumerate(found):
            if not code.startswith("make "):  # tests/test_packaging.py runs it in a fresh clone.
                marks = [pytest.mark.hub] if "hub" in kind else []
                yield pytest.param(kind, code, id=f"{page.name}-{number}", marks=marks)


@pytest.fixture
def run_block(server, tmp_path):
    """Runs a block in a folder that stands for the repository's root, and gives its output."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "clients").symlink_to(ROOT / "clients")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run_block(kind, code):
        runner = [sys.executable] if kind == "python" else ["bash", "-euo", "pipefail"]
        run = subprocess.run(
            [*runner, "-c", code.replace("http://127.0.0.1:8000", server.url)],
            cwd=tmp_path,
            env=environment(PATH=path),
            capture_output=True,
            text=True,
        )
        assert run.returncode == 0, run.stdout + run.stderr
        return run.stdout

    return run_block


@pytest.mark.parametrize(("kind", "code"), list(blocks()))
def test_a_block_runs(http, run_block, request, kind, code):
    if "bucket" in kind:
        request.getfixturevalue("bucket")
    if kind == "json signature":
        assert json.loads(code) == json.loads(
            (ROOT / "examples/signatures/text_and_image.json").read_text()
        )
    elif kind == "json":
        assert opened(http.post("/v1/tensors", content=code).raise_for_status().content)
    else:
        run_block(kind, code)


@pytest.mark.skipif(not (shutil.which("cargo") or os.environ.get("CI")), reason="there is no cargo")
def test_the_porting_guide_finds_the_wrong_layer_and_mends_it(run_block, monkeypatch):
    # Like the crate's own tests, this needs the registry only the first time.
    fetch = ["cargo", "fetch", "--quiet", "--target", "host-tuple"]
    subprocess.run(fetch, cwd=ROOT / "clients/rust", check=True)
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    # Outside the test's folder, so that the port's dependencies are compiled only once.
    monkeypatch.setenv("CARGO_TARGET_DIR", str(ROOT / "clients/rust/target/porting"))
    page = PORTING.read_text(encoding="utf-8")
    *_, faulty, mended = [run_block(kind, code) for kind, code in BLOCK.findall(page)]
    assert "8 tensors differ; the first is h.0.ln_1\n" in faulty
    assert faulty.endswith("status 1\n")
    assert mended.startswith("no difference in the values of 10 tensors\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    text, makefile = page.read_text(encoding="utf-8"), (ROOT / "Makefile").read_text()
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in (re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)
    for target in re.findall(r"`make ([a-z][a-z-]+)", text):
        assert f"\n{target}:" in makefile, target
