"""`make soak`: mixed and hostile traffic, then latency while every stream slot is busy."""

import json
import random
import selectors
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import quantiles

from benchmarks.measures import over_http, post
from benchmarks.report import Target, command_line, conclude, machine
from tests.support.files import one, plan_of, read
from tests.support.requests import random_request
from tests.support.server import Server, eventually, running, stalled_reader

MIX = {"small": 6460, "large": 1000, "range": 1000, "bad": 500, "disconnect": 1000, "stall": 40}
GENERATORS = ("torch", "portable")
COLUMNS = {"sections": 4, "dim": 1}
LARGE = [
    {"seed": 1, "rng": rng, "device": "cpu", **one(op, shape=[1200, 1000], **fields)}
    for rng in GENERATORS
    for op, fields in (
        ("ones", {}),
        ("rand", {}),
        ("randn", {"split": COLUMNS, "dtype": "bfloat16"}),
        ("randperm", {"n": 1_200_000}),
        ("tril", {"split": {"sections": 100}}),
    )
]
ENDLESS = [
    {"seed": 1, "rng": rng, **one(op, shape=[2**36])}
    for rng, op in (
        ("torch", "ones"),
        ("torch", "randn"),
        ("portable", "rand"),
        ("portable", "randn"),
    )
]
BAD = [b"{", b"[" * 50_000, json.dumps(one("ones", shape=[2**60])).encode(), b'{"tensors":[{}]}']


class Traffic:
    def __init__(self, server: Server) -> None:
        rng = random.Random(0)
        small = [random_request(rng, rng=rng.choice(GENERATORS), device="cpu") for _ in range(300)]
        self._server = server
        self._files = {
            kind: [(request, read(plan_of(request))) for request in requests]
            for kind, requests in (("small", small), ("large", LARGE))
        }
        self._stalled = ExitStack()

    def run(self, kinds: list[str]) -> Counter[str]:
        with self._stalled, ThreadPoolExecutor(8) as pool:
            outcomes = Counter(pool.map(self._send, kinds, range(len(kinds))))
            # The stalled readers are still connected: the server has to drop them by itself.
            eventually(self._server.holds_nothing)
        return outcomes

    def _send(self, kind: str, seed: int) -> str:
        rng, http = random.Random(seed), self._server.http
        if kind == "stall":
            self._stalled.enter_context(stalled_reader(self._server, rng.choice(ENDLESS)))
        elif kind == "disconnect":
            with stalled_reader(self._server, rng.choice(ENDLESS + LARGE)) as connection:
                connection.recv(rng.randint(1, 2**20))
        elif kind == "bad":
            return (
                "ok" if http.post("/v1/tensors", content=rng.choice(BAD)).is_client_error else "500"
            )
        else:
            request, file = rng.choice(self._files["small" if kind == "small" else "large"])
            start = rng.randrange(len(file)) if kind == "range" else 0
            if start:
                url = http.post("/v1/plan", json=request).json()["url"]
                response = http.get(url, headers={"Range": f"bytes={start}-"})
            else:
                response = http.post("/v1/tensors", json=request)
            if not response.is_success:
                return "500"
            return "ok" if response.content == file[start:] else "wrong"
        return "ok"


def latency_under_load(server: Server) -> dict[str, float]:
    """The 99th percentile in milliseconds, each request on a new connection."""
    probes = {
        "/healthz": b"GET /healthz HTTP/1.1\r\nHost: bench\r\n\r\n",
        "a 1 KiB request": post(one("rand", shape=[256])),
    }
    done, sink = threading.Event(), bytearray(2**20)
    with ExitStack() as stack, selectors.DefaultSelector() as readers:

        def drain() -> None:
            while not done.is_set():
                for key, _ in readers.select(0.1):
                    key.data.recv_into(sink)

        for number in range(64):
            connection = stack.enter_context(stalled_reader(server, ENDLESS[number % len(ENDLESS)]))
            readers.register(connection, selectors.EVENT_READ, connection)
        (drainer := threading.Thread(target=drain)).start()
        times: dict[str, list[float]] = {name: [] for name in probes}
        try:
            for _ in range(200):
                for name, message in probes.items():
                    start = time.perf_counter()
                    over_http(server.port, message)
                    times[name].append(1000 * (time.perf_counter() - start))
            assert server.metric("tensorwell_streams") == 64
        finally:
            done.set()
            drainer.join()
    return {name: quantiles(values, n=100)[98] for name, values in times.items()}


def main() -> int:
    parser = command_line(__doc__)
    options = parser.parse_args()
    kinds = [kind for kind, count in MIX.items() for _ in range(count)]
    random.Random(0).shuffle(kinds)
    with running(stall_seconds=5) as server:
        traffic = Traffic(server)
        traffic.run(kinds[:500])
        warm = server.memory()
        outcomes = traffic.run(kinds)
        growth, held = 100 * (server.memory() / warm - 1), server.metric("tensorwell_streams")
        failures = outcomes["500"] + server.log.count("traceback")
        latency = latency_under_load(server)
    targets = [
        Target("answers with a wrong byte", outcomes["wrong"], 0, True, ""),
        Target("server errors and unexpected refusals", failures, 0, True, ""),
        Target("slots held at the end", held, 0, True, ""),
        Target("memory growth after warm-up", growth, 10, True, "%"),
        *(
            Target(f"{name} beside 64 streams, p99", ms, 250, True, "ms")
            for name, ms in latency.items()
        ),
    ]
    preface = (
        f"On {machine()}. After 500 requests to warm up, the server held {warm / 2**20:.0f} MiB."
    )
    return conclude("soak", preface, targets, options.write)


if __name__ == "__main__":
    sys.exit(main())
