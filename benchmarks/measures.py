"""The things that are timed. Each gives one round's figure."""

import json
import re
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pyarrow.flight import Ticket, connect

from benchmarks.peers import BLOCK

_SINK = memoryview(bytearray(2**20))


class Timing(NamedTuple):
    size: int
    seconds: float
    first_byte: float = 0

    @property
    def rate(self) -> float:
        """In GB/s."""
        return self.size / self.seconds / 1e9


def post(document: object) -> bytes:
    body = json.dumps(document).encode()
    head = f"POST /v1/tensors HTTP/1.1\r\nHost: bench\r\nContent-Length: {len(body)}\r\n"
    return f"{head}Content-Type: application/json\r\n\r\n".encode() + body


def get_range(url: str, wanted: str) -> bytes:
    return f"GET {url} HTTP/1.1\r\nHost: bench\r\nRange: bytes={wanted}\r\n\r\n".encode()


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


def over_http(port: int, message: bytes, times: int = 1) -> Timing:
    """The mean of `times` exchanges on one connection."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        sizes, seconds, firsts = zip(
            *(_exchange(connection, message) for _ in range(times)), strict=True
        )
    return Timing(sizes[0], sum(seconds) / times, sum(firsts) / times)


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


def torch_alone(size: int) -> Timing:
    """The same draws into one reused block, with no server: the most that streaming could reach."""
    block, generator = torch.empty(BLOCK // 4), torch.Generator().manual_seed(0)
    start = time.perf_counter()
    for _ in range(size // BLOCK):
        block.uniform_(generator=generator)
    return Timing(size, time.perf_counter() - start)


def peak_growth(pid: int, work: Callable[[], Any]) -> float:
    """How far the process's peak resident memory rises above its level before, in MiB."""

    def peak() -> float:
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    Path(f"/proc/{pid}/clear_refs").write_text("5")
    before = peak()
    work()
    return peak() - before
