"""The commands, programs and requests in the README and the docs are run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.files import opened
from tests.support.server import ROOT, environment

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh hub|sh|python|json)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks():
    for page in PAGES:
        # tests/deploy/ covers that page, as far as it can be without an engine and a cluster.
        found = (
            [] if page.name == "deployment.md" else BLOCK.findall(page.read_text(encoding="utf-8"))
        )
        for number, (kind, code) in enumerate(found):
            if not code.startswith("make "):  # tests/test_packaging.py runs it in a fresh clone.
                marks = [pytest.mark.hub] if "hub" in kind else []
                yield pytest.param(kind, code, id=f"{page.name}-{number}", marks=marks)


@pytest.mark.parametrize(("kind", "code"), list(blocks()))
def test_a_block_runs(server, tmp_path, kind, code):
    if kind == "json":
        assert opened(server.http.post("/v1/tensors", content=code).raise_for_status().content)
        return
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    runner = [sys.executable] if kind == "python" else ["bash", "-euo", "pipefail"]
    run = subprocess.run(
        [*runner, "-c", code.replace("http://127.0.0.1:8000", server.url)],
        cwd=tmp_path,
        env=environment(PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    text, makefile = page.read_text(encoding="utf-8"), (ROOT / "Makefile").read_text()
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for target in re.findall(r"`make ([a-z][a-z-]+)", text):
        assert f"\n{target}:" in makefile, target
