"""The project as users install it: outside the checkout, with its own dependencies only."""

import json
import subprocess
import sys

import pytest

from tests.support.files import one, opened
from tests.support.oracle import expected
from tests.support.server import ROOT, running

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
