"""Clients generated from the OpenAPI documents compile and fetch the right bytes."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.files import one, opened
from tests.support.oracle import expected
from tests.support.server import ROOT

pytestmark = pytest.mark.openapi
HERE = Path(__file__).parent
SPLIT = {"sections": 4, "dim": 1}
REQUEST = {
    "seed": 2**64 - 1,
    **one("randn", name="w", shape=[4, 6], std=0.02, dtype="bfloat16", split=SPLIT),
}
NODE_PACKAGES = ["openapi-typescript@7", "openapi-fetch@0.17", "typescript@5", "@types/node@20"]


@pytest.fixture
def run(tmp_path):
    def in_folder(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")[-4000:]
        return done.stdout

    return in_folder


def generate(run, *options):
    generator = Path(sys.executable).with_name("openapi-generator-cli")
    run(generator, "generate", "-i", ROOT / "schemas/openapi-3.0.json", "-o", ".", "-g", *options)


def test_java(run, server, tmp_path):
    generate(run, "java", "--library", "native")
    run("mvn", "-B", "-q", "compile", "dependency:build-classpath", "-Dmdep.outputFile=classpath")
    classpath = f".:target/classes:{(tmp_path / 'classpath').read_text()}"
    run("javac", "-Xlint:all", "-Werror", "-cp", classpath, "-d", ".", HERE / "Fetch.java")
    assert opened(run("java", "-cp", classpath, "Fetch", server.url)) == expected(REQUEST)


def test_rust(run, server, tmp_path, monkeypatch):
    generate(run, "rust", "--additional-properties=supportAsync=false")
    shutil.copy(HERE / "fetch.rs", tmp_path / "src/main.rs")
    monkeypatch.setenv("CARGO_PROFILE_DEV_DEBUG", "false")
    file = run("cargo", "run", "-q", "--no-default-features", server.url)
    assert opened(file) == expected(REQUEST)


def test_typescript(run, server, tmp_path):
    shutil.copy(HERE / "fetch.mts", tmp_path)
    run("npm", "install", "--prefix", ".", "--no-audit", "--no-fund", *NODE_PACKAGES)
    tools, document = tmp_path / "node_modules/.bin", ROOT / "schemas/openapi.json"
    run(tools / "openapi-typescript", document, "--default-non-nullable=false", "-o", "api.d.ts")
    run(tools / "tsc", "--strict", "--module", "nodenext", "--target", "es2022", "fetch.mts")
    assert opened(run("node", "fetch.mjs", server.url)) == expected(REQUEST)
