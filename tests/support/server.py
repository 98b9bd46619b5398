"""A real `tensorwell serve`, in a process of its own."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "tensorwell"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def environment(**extra):
    """This environment, less any Tensorwell settings of the person who runs the tests."""
    return {k: v for k, v in os.environ.items() if not k.startswith("TENSORWELL_")} | extra


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Server:
    port: int
    process: subprocess.Popen
    http: httpx.Client
    log_path: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def log(self):
        return self.log_path.read_text()

    def memory(self):
        return psutil.Process(self.process.pid).memory_info().rss

    def cpu_seconds(self):
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def is_idle(self):
        before = self.cpu_seconds()
        time.sleep(0.2)
        return self.cpu_seconds() - before < 0.03

    def metric(self, sample):
        """The value of one sample, such as `tensorwell_streams`."""
        lines = (line.rpartition(" ") for line in self.http.get("/metrics").text.splitlines())
        return float({name: value for name, _, value in lines}.get(sample, 0))

    def holds_nothing(self):
        memory = self.metric('tensorwell_memory_reserved_bytes{device="cpu"}')
        working = self.metric("tensorwell_working_requests")
        return self.metric("tensorwell_streams") == working == memory == 0

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)


@contextmanager
def running(command=(*COMMAND, "serve"), env=None, cwd=None, **settings):
    """Keywords are settings: `max_tensors=3` sets TENSORWELL_MAX_TENSORS."""
    port = free_port()
    named = {f"TENSORWELL_{name.upper()}": str(value) for name, value in settings.items()}
    with (
        tempfile.NamedTemporaryFile("w") as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http,
        subprocess.Popen(
            [*command, "--port", str(port)],
            env=environment(**named, **(env or {})),
            cwd=cwd,
            stdout=log,
            stderr=log,
        ) as process,
    ):
        server = Server(port, process, http, Path(log.name))
        try:
            eventually(lambda: process.poll() is not None or accepts(port), 180)
            assert process.poll() is None, server.log
            yield server
        finally:
            process.kill()


@contextmanager
def stalled_reader(server, request, *headers):
    """A caller who reads a response's status and then nothing more."""
    with server.connect() as connection:
        connection.sendall(raw_post("/v1/tensors", json.dumps(request).encode(), *headers))
        assert connection.recv(12) == b"HTTP/1.1 200"
        yield connection


def raw_post(path, body, *headers):
    lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*lines, "", ""]).encode() + body
