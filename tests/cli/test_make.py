import json
import os
import pty
import signal
import subprocess
import termios

import pytest

from tests.support.command import spawned, tensorwell
from tests.support.files import one
from tests.support.server import COMMAND, eventually, free_port

SPEC = {"seed": 3, **one("randn", shape=[700, 1000], split={"sections": 2, "dim": 1})}


def test_make_gives_the_servers_bytes_with_or_without_it(server, tmp_path):
    served = server.http.post("/v1/tensors", json=SPEC).content
    for options in ([], ["--server", server.url]):
        run = tensorwell("make", "-", "-o", tmp_path / "x", *options, spec=SPEC)
        assert (run.returncode, (tmp_path / "x").read_bytes() == served) == (0, True), run.stderr
        (tmp_path / "x").unlink()
    piped = [*COMMAND, "make", "-", "-o", "-", "--server", server.url]
    assert subprocess.check_output(piped, input=json.dumps(SPEC).encode()) == served


@pytest.mark.parametrize(
    ("spec", "options", "status", "cause"),
    [
        (one("ones", size=[1]), [], 2, "/tensors/0/size: unknown field 'size'"),
        (one("ones", shape=[2**50]), [], 2, "max_generated_bytes"),
        (SPEC, ["--server", "localhost:1"], 2, "must start with http"),
        (SPEC, ["--server", f"http://127.0.0.1:{free_port()}"], 1, "connection to 127.0.0.1"),
    ],
)
def test_a_failure_names_its_cause_and_keeps_the_old_file(tmp_path, spec, options, status, cause):
    (path := tmp_path / "x").write_text("old")
    run = tensorwell("make", "-", "-o", path, *options, spec=spec)
    assert (run.returncode, cause in run.stderr) == (status, True), run.stderr
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_terminal_shows_progress_and_an_interruption_leaves_nothing(tmp_path, interruption):
    (spec := tmp_path / "spec.json").write_text(json.dumps(one("randn", shape=[2**30], seed=0)))
    (path := tmp_path / "x").write_text("old")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    # A background job, and so its child, starts with SIGINT ignored.
    command = ["env", "--default-signal=INT,HUP", *COMMAND, "make", spec, "-o", path]
    with subprocess.Popen(command, stderr=terminal) as process:
        os.close(terminal)
        eventually(lambda: b"%|" in os.read(screen, 4096))
        process.send_signal(interruption)
    os.close(screen)
    assert (process.returncode, path.read_text()) == (1, "old")
    assert sorted(tmp_path.iterdir()) == [spec, path]


@pytest.mark.parametrize("mode", ["ab", "r+b"])
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_file_behind_standard_output_is_added_to(server, tmp_path, name, mode):
    (log := tmp_path / "log").write_bytes(b"before")
    command = [*COMMAND, "make", "-", "-o", name, "--server", server.url, "--connections", "2"]
    with log.open(mode, buffering=0) as output:
        output.seek(0, os.SEEK_END)
        subprocess.run(command, input=json.dumps(SPEC).encode(), stdout=output, check=True)
        output.write(b"after")
    served = server.http.post("/v1/tensors", json=SPEC).content
    assert log.read_bytes() == b"before" + served + b"after"


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (["new/"], "names a folder"),
        (["new/."], "names a folder"),
        (["loop"], "Too many levels of symbolic links"),
        (["loop/x"], "Too many levels of symbolic links"),
        (["loop", "--max-shard-size", "1GB"], "Too many levels of symbolic links"),
    ],
)
def test_a_path_that_can_be_no_file_is_explained(server, tmp_path, output, cause):
    (loop := tmp_path / "loop").symlink_to("loop")
    run = tensorwell("make", "-", "--server", server.url, "-o", *output, spec=SPEC, cwd=tmp_path)
    assert (run.returncode, run.stderr.count("\n"), cause in run.stderr) == (1, 1, True), run.stderr
    assert [*tmp_path.iterdir()] == [loop]


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    spec = {"tensors": [{"name": "\u91cd\u307f", "op": "ones", "shape": [1]}]}
    run = spawned("plan", "-", spec=spec, PYTHONIOENCODING="ascii")
    assert (run.returncode, r"\u91cd\u307f" in run.stdout) == (0, True)
