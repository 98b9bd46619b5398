"""`make soak`: mixed and hostile traffic, then latency beside streams and abandoned work."""

import json
import random
import selectors
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

from benchmarks.measures import over_http, post
from benchmarks.report import Target, command_line, conclude, machine
from tests.support.costly import GENERATORS, costly, unhashed
from tests.support.files import one, plan_of, read
from tests.support.requests import random_request
from tests.support.server import Server, eventually, running, stalled_reader

MIX = {"small": 6460, "large": 1000, "range": 1000, "bad": 500, "disconnect": 1000, "stall": 40}
COLUMNS = {"sections": 4, "dim": 1}
LARGE = [
    {"seed": 1, **generator, **one(op, shape=[1200, 1000], **fields)}
    for rng, generator in GENERATORS.items()
    for op, fields in (
        ("ones", {}),
        ("rand", {}),
        ("randn", {"split": COLUMNS, "dtype": "bfloat16"}),
        ("randperm", {"n": 1_200_000}),
        ("tril", {"split": {"sections": 100}}),
    )
    if (rng, op) != ("cuda", "randperm")  # Which is not modelled.
]
ENDLESS = [
    {"seed": 1, **GENERATORS[rng], **one(op, shape=[2**36])}
    for rng, op in (
        ("torch", "ones"),
        ("torch", "randn"),
        ("portable", "rand"),
        ("portable", "randn"),
        ("cuda", "randn"),
    )
]
BAD = [b"{", b"[" * 50_000, json.dumps(one("ones", shape=[2**60])).encode(), b'{"tensors":[{}]}']
PROBES = {
    "/healthz": b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "a 1 KiB request": post(one("rand", shape=[256])),
    "a 64 KiB request": post(one("rand", shape=[2**14])),
}


class Traffic:
    def __init__(self, server: Server) -> None:
        rng = random.Random(0)
        small = [
            random_request(rng, rng=name, device="cpu") for name in ["torch", "portable"] * 150
        ]
        small += [
            {"seed": k, **GENERATORS["cuda"], **one("randn", shape=[k * 99])} for k in range(50)
        ]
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


def probe(server: Server, times: dict[str, list[float]]) -> None:
    """Add each probe's milliseconds, on a new connection."""
    for name, message in PROBES.items():
        start = time.perf_counter()
        over_http(server.port, message)
        times[name].append(1000 * (time.perf_counter() - start))


def latency_targets(times: dict[str, list[float]], beside: str) -> list[Target]:
    return [
        Target(f"{name} beside {beside}, p99", quantiles(values, n=100)[98], 250, True, "ms")
        for name, values in times.items()
    ]


def beside_streams(server: Server, rounds: int) -> list[Target]:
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
        times: dict[str, list[float]] = defaultdict(list)
        try:
            for _ in range(rounds):
                probe(server, times)
            assert server.metric("tensorwell_streams") == 64
        finally:
            done.set()
            drainer.join()
    return latency_targets(times, "64 streams")


def beside_abandoned_work(server: Server, messages: list[bytes], rounds: int) -> list[Target]:
    """Six callers send each costly request and hang up, later in each round."""
    times: dict[str, list[float]] = defaultdict(list)
    until_idle = []
    for number, message in product(range(rounds), messages):
        eventually(server.holds_nothing)
        with ExitStack() as stack:
            for _ in range(6):
                stack.enter_context(server.connect()).sendall(message)
            leaving = time.perf_counter() + 0.5 * (number + 1)
            while time.perf_counter() < leaving:
                probe(server, times)
                time.sleep(0.02)
        left = time.perf_counter()
        probe(server, times)
        eventually(lambda: server.holds_nothing() and server.is_idle())
        until_idle.append(time.perf_counter() - left)
    idle = Target(
        "longest time from the last caller leaving until idle", max(until_idle), 2, True, "s"
    )
    return [*latency_targets(times, "abandoned requests"), idle]


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("--short", action="store_true", help="a tenth of the traffic")
    options = parser.parse_args()
    share = 10 if options.short else 1
    kinds = [kind for kind, count in MIX.items() for _ in range(count // share)]
    random.Random(0).shuffle(kinds)
    # The memory is for six long permutations at once, whatever the machine's default.
    with (
        TemporaryDirectory() as repos,
        running(stall_seconds=5, repos=repos, max_memory_bytes=6 * 2**30) as server,
    ):
        traffic = Traffic(server)
        traffic.run(kinds[:500])
        warm = server.memory()
        outcomes = traffic.run(kinds)
        growth, held = 100 * (server.memory() / warm - 1), server.metric("tensorwell_streams")
        messages = [*costly().values(), unhashed(Path(repos), 2**40)]
        latency = beside_streams(server, 200 // share)
        latency += beside_abandoned_work(server, messages, 1 if options.short else 4)
        failures = outcomes["500"] + server.log.count("traceback")
    targets = [
        Target("answers with a wrong byte", outcomes["wrong"], 0, True, ""),
        Target("server errors and unexpected refusals", failures, 0, True, ""),
        Target("slots held at the end", held, 0, True, ""),
        Target("memory growth after warm-up", growth, 10, True, "%"),
        *latency,
    ]
    preface = (
        f"On {machine()}. After 500 requests to warm up, the server held {warm / 2**20:.0f} MiB."
    )
    return conclude("soak", preface, targets, options.write)


if __name__ == "__main__":
    sys.exit(main())
