"""The things that are timed. Each gives one round's figure."""

import gc
import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
from pyarrow.flight import Ticket, connect

from benchmarks.peers import BLOCK
from tests.support.server import COMMAND, Server, running

_SINK = memoryview(bytearray(2**20))


class Timing(NamedTuple):
    size: int
    seconds: float
    first_byte: float = 0

    @property
    def rate(self) -> float:
        """In GB/s."""
        return self.size / self.seconds / 1e9


def post(document: object, query: str = "") -> bytes:
    body = json.dumps(document).encode()
    head = f"POST /v1/tensors{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Content-Type: application/json\r\n\r\n".encode() + body


def get(url: str) -> bytes:
    return f"GET {url} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()


def get_range(url: str, wanted: str) -> bytes:
    return f"GET {url} HTTP/1.1\r\nHost: localhost\r\nRange: bytes={wanted}\r\n\r\n".encode()


def _drain(connection: socket.socket, left: int) -> None:
    while left:
        received = connection.recv_into(_SINK, min(left, len(_SINK)))
        if not received:
            raise ConnectionError(f"the answer ended {left:,} bytes early")
        left -= received


def _exchange(connection: socket.socket, message: bytes) -> Timing:
    """The least that an HTTP client can do, so that the server is what is measured."""
    start, received = time.perf_counter(), b""
    connection.sendall(message)
    while not received.partition(b"\r\n\r\n")[2]:
        received += (chunk := connection.recv(4096))
        if not chunk:
            raise ConnectionError("the server sent no body")
    first_byte = time.perf_counter() - start
    head, _, body = received.partition(b"\r\n\r\n")
    length = re.search(rb"content-length: (\d+)", head)
    if not (length and head.startswith(b"HTTP/1.1 20")):
        raise RuntimeError(received.decode(errors="replace"))
    _drain(connection, int(length[1]) - len(body))
    return Timing(int(length[1]), time.perf_counter() - start, first_byte)


def over_http(port: int, *messages: bytes) -> Timing:
    """The mean of these exchanges, on one connection."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        sizes, seconds, firsts = zip(*(_exchange(connection, m) for m in messages), strict=True)
    return Timing(sizes[0], fmean(seconds), fmean(firsts))


def server_cpu(server: Server, *messages: bytes) -> Timing:
    """The mean CPU time that the server takes for these exchanges, on all its threads."""
    before = server.cpu_seconds()
    size = over_http(server.port, *messages).size
    return Timing(size, (server.cpu_seconds() - before) / len(messages))


def over_socket(port: int, size: int) -> Timing:
    with socket.create_connection(("127.0.0.1", port)) as connection:
        start = time.perf_counter()
        connection.sendall(str(size).encode())
        _drain(connection, size)
        return Timing(size, time.perf_counter() - start)


def over_flight(port: int, op: str, size: int) -> Timing:
    with connect(f"grpc://127.0.0.1:{port}") as client:
        client.wait_for_available()
        start = time.perf_counter()
        received = sum(chunk.data.nbytes for chunk in client.do_get(Ticket(f"{op} {size}")))
        return Timing(received, time.perf_counter() - start)


def torch_alone(op: str, dtype: str, size: int) -> Timing:
    """The same draws into one reused block, with no server and no allocation."""
    block = torch.empty(BLOCK, dtype=torch.uint8).view(getattr(torch, dtype))
    generator = torch.Generator().manual_seed(0)
    draw: Callable[..., object] = block.uniform_ if op == "rand" else block.normal_
    return timed(lambda: [draw(generator=generator) for _ in range(size // BLOCK)], size)


def timed(work: Callable[[], object], size: int = 0) -> Timing:
    start = time.perf_counter()
    work()
    return Timing(size, time.perf_counter() - start)


def json_round_trip(text: str) -> Timing:
    gc.disable()  # Or most of the time would be collections of this process's other objects.
    try:
        return timed(lambda: json.dumps(json.loads(text)))
    finally:
        gc.enable()


def import_torch() -> Timing:
    """Without the time that the interpreter then takes to exit."""
    command = [sys.executable, "-c", "import os, torch; os._exit(0)"]
    return timed(lambda: subprocess.run(command, check=True))


def make_command(request: object) -> Timing:
    """`tensorwell make` in a new process, until that has exited."""
    body = json.dumps(request).encode()
    with TemporaryDirectory() as folder:
        command = [*COMMAND, "make", "-", "-o", f"{folder}/made.safetensors"]
        return timed(lambda: subprocess.run(command, input=body, capture_output=True, check=True))


def start_server() -> Timing:
    """Until it accepts a connection."""
    with ExitStack() as stack:
        return timed(lambda: stack.enter_context(running()))


def peak_growth(pid: int, work: Callable[[], Any]) -> float:
    """How far the process's peak resident memory rises above its level before, in MiB."""

    def peak() -> float:
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    Path(f"/proc/{pid}/clear_refs").write_text("5")
    before = peak()
    work()
    return peak() - before
