import json
import os
import pty
import signal
import subprocess
import termios

import pytest

from tests.support.command import tensorwell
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


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_a_terminal_shows_progress_and_an_interruption_leaves_nothing(tmp_path, interruption):
    (spec := tmp_path / "spec.json").write_text(json.dumps(one("randn", shape=[2**30], seed=0)))
    (path := tmp_path / "x").write_text("old")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with subprocess.Popen([*COMMAND, "make", spec, "-o", path], stderr=terminal) as process:
        os.close(terminal)
        eventually(lambda: b"%|" in os.read(screen, 4096))
        process.send_signal(interruption)
    os.close(screen)
    assert (process.returncode, path.read_text()) == (1, "old")
    assert sorted(tmp_path.iterdir()) == [spec, path]
