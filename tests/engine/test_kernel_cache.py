"""Compiled kernels on a disk that is damaged, shared or full."""

import json
import resource
import shutil
import subprocess
import sys

import numba
import pytest
import safetensors.torch
import torch

from tensorwell_app.engine import kernel_cache
from tensorwell_app.engine.jit import Kernel
from tests.support.files import one
from tests.support.server import COMMAND, environment

DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
    "one bit of machine code": lambda content: content.replace(b"\x7fELF", b"\x7fELG"),
}


def doubled(number):
    return 2 * number


@pytest.fixture
def compiles(monkeypatch):
    """Runs a kernel as a new process would, and says whether it had to be compiled."""

    def run(folder, number):
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder))
        kernel = Kernel(doubled)
        assert kernel(number) == 2 * number
        return bool(kernel._compiled.stats.cache_misses)

    return run


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_kernel_is_compiled_again_once(compiles, tmp_path, damage):
    assert [compiles(tmp_path, 3), compiles(tmp_path, 3)] == [True, False]
    for path in files_in(tmp_path):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [compiles(tmp_path, 3), compiles(tmp_path, 3)] == [True, False]


def test_two_processes_that_compile_at_once_both_keep_their_kernels(compiles, tmp_path):
    # Neither sees the other's files, and then the files of both are in one folder.
    assert [compiles(tmp_path / "a", 3), compiles(tmp_path / "b", 0.25)] == [True, True]
    shutil.copytree(tmp_path / "b", tmp_path / "a", dirs_exist_ok=True)
    assert [compiles(tmp_path / "a", 3), compiles(tmp_path / "a", 0.25)] == [False, False]


def test_a_kernel_under_another_ones_name_is_not_run(compiles, tmp_path):
    assert [compiles(tmp_path, 3), compiles(tmp_path, 0.25)] == [True, True]
    first, second = files_in(tmp_path)
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])
    assert [compiles(tmp_path, 3), compiles(tmp_path, 0.25)] == [True, True]


def test_a_change_to_the_engine_replaces_its_kernels(compiles, tmp_path, monkeypatch):
    assert compiles(tmp_path, 3)
    monkeypatch.setattr(kernel_cache, "_engine_digest", lambda: "another release")
    assert [compiles(tmp_path, 3), compiles(tmp_path, 3)] == [True, False]
    assert len(files_in(tmp_path)) == 1


def test_make_needs_room_only_for_its_output(tmp_path):
    room, output, cache = 2**14 + 1000, tmp_path / "x.safetensors", tmp_path / "kernels"
    run = subprocess.run(
        [*COMMAND, "make", "-", "-o", output],
        input=json.dumps(one("tril", shape=[128, 128], dtype="uint8")),
        capture_output=True,
        text=True,
        env=environment(NUMBA_CACHE_DIR=str(cache), PYTHONDONTWRITEBYTECODE="1"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("compiled kernels cannot be saved") == 1
    assert torch.equal(safetensors.torch.load_file(output)["x"], torch.ones(128, 128).tril().byte())
    assert files_in(cache) == []


def test_a_small_tensor_is_made_without_importing_numba():
    request = {"tensors": [{"name": "x", "op": "randn", "shape": [2, 3]}]}
    code = (
        f"import gc, os, sys, tensorwell; tensorwell.make({request}, os.devnull);"
        "print('numba' in sys.modules, gc.isenabled())"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout.split() == ["False", "True"], run.stderr
