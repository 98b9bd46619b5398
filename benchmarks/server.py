"""`make bench`: the server beside a bare socket, plain FastAPI and Arrow Flight."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import Any

import torch

from benchmarks import measures
from benchmarks.measures import Timing, get_range, over_http, post
from benchmarks.report import DOCS, Target, command_line, conclude, machine, table
from tests.support.server import ROOT, running

GIB = 2**30
SQUARE = [16384, 16384]
SMALL = 1000
Trials = dict[str, Callable[[], Timing]]


def request(op: str, rng: str = "torch", device: str = "cpu", **fields: Any) -> dict[str, Any]:
    spec = {"name": "x", "op": op, "shape": SQUARE, **fields}
    return {"seed": 0, "rng": rng, "device": device, "tensors": [spec]}


def downloads(port: int, peers: dict[str, int]) -> Trials:
    def served(*given: str, times: int = 1, **fields: Any) -> Callable[[], Timing]:
        return partial(over_http, port, post(request(*given, **fields)), times)

    shard = {"sections": 8, "dim": 1, "take": 3}
    trials: Trials = {
        "bare socket": partial(measures.over_socket, peers["socket"], GIB),
        "ones": served("ones"),
        "portable rand": served("rand", "portable"),
        "portable rand, one column shard": served("rand", "portable", split=shard, times=8),
        "portable randn": served("randn", "portable"),
        "torch rand": served("rand"),
        "torch.rand alone": partial(measures.torch_alone, GIB),
        "Flight, torch.rand": partial(measures.over_flight, peers["flight"], "rand", GIB),
        "Flight, torch.randn": partial(measures.over_flight, peers["flight"], "randn", GIB),
        "plain FastAPI": partial(over_http, peers["fastapi"], post({"shape": SQUARE, "seed": 0})),
    }
    if torch.cuda.is_available():
        trials["CUDA ones"] = served("ones", "torch", "cuda")
        for rng in ("torch", "portable"):
            trials |= {f"CUDA {rng} {op}": served(op, rng, "cuda") for op in ("rand", "randn")}
    return trials


def latencies(port: int, plain: int, url: str) -> Trials:
    return {
        "small": partial(over_http, port, post(request("rand", shape=[256])), SMALL),
        "small, plain": partial(over_http, plain, post({"shape": [256], "seed": 0}), SMALL),
        "first MiB": partial(over_http, port, get_range(url, f"0-{2**20 - 1}"), 50),
        "last MiB": partial(over_http, port, get_range(url, f"-{2**20}"), 50),
    }


def fresh_download(size: int) -> tuple[float, Timing]:
    """Peak memory growth of a server that has served nothing yet, and the download's timing."""
    message, timings = post(request("rand", shape=[size // 4])), []
    with running() as server:
        pid, port = server.process.pid, server.port
        growth = measures.peak_growth(pid, lambda: timings.append(over_http(port, message)))
    return growth, timings[0]


def plot(rates: dict[str, float]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.35 * len(rates) + 1), layout="constrained")
    axes = figure.subplots()
    ours = ("ones", "portable", "torch rand", "CUDA")
    colours = ["#0b7285" if name.startswith(ours) else "#adb5bd" for name in rates]
    axes.bar_label(
        axes.barh(list(rates), list(rates.values()), color=colours), fmt="%.2f", padding=3
    )
    axes.invert_yaxis()
    axes.set_xlabel("GB/s for 1 GiB of float32 (Tensorwell in colour)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "benchmarks.png", dpi=110)


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with ExitStack() as stack:
        server = stack.enter_context(running())
        peers = {
            name: stack.enter_context(
                running([sys.executable, "-m", "benchmarks.peers", name], cwd=ROOT)
            ).port
            for name in ("socket", "fastapi", "flight")
        }
        url = server.http.post("/v1/plan", json=request("rand", "portable", shape=[2**37])).json()[
            "url"
        ]
        bulk = downloads(server.port, peers)
        trials = bulk | latencies(server.port, peers["fastapi"], url)
        # Rounds are interleaved, so that a slow spell of the machine falls on every row alike.
        rounds = [
            {name: trial() for name, trial in trials.items()} for _ in range(options.rounds + 1)
        ][1:]
    rate = {name: median(r[name].rate for r in rounds) for name in bulk}
    time = {name: median(r[name].seconds for r in rounds) for name in trials}
    small, large = (
        [fresh_download(size) for _ in range(options.rounds)] for size in (GIB, 10 * GIB)
    )

    def ratio(ours: str, theirs: str, must: float | None = None) -> Target:
        return Target(f"{ours} / {theirs}", rate[ours] / rate[theirs], must)

    first_byte = median(timing.first_byte for _, timing in large) / time["torch rand"]
    targets = [
        ratio("ones", "bare socket", 0.8),
        ratio("portable rand", "bare socket", 0.5),
        ratio("portable rand", "Flight, torch.rand", 2),
        ratio("portable randn", "Flight, torch.randn", 1.5),
        ratio("portable randn", "bare socket"),
        ratio("torch rand", "plain FastAPI", 4),
        ratio("torch rand", "Flight, torch.rand", 1.2),
        ratio("torch rand", "torch.rand alone"),
        ratio("portable rand, one column shard", "portable rand", 0.6),
        Target(
            "requests a second for 1 KiB / plain FastAPI", time["small, plain"] / time["small"], 1
        ),
        Target(
            "time for the last / first MiB of 512 GiB",
            time["last MiB"] / time["first MiB"],
            3,
            True,
        ),
        Target("first byte of 10 GiB / all of 1 GiB", 100 * first_byte, 1, True, "%"),
        Target("peak memory growth, 1 GiB", median(growth for growth, _ in small), 64, True, "MiB"),
        Target(
            "peak memory growth, 10 GiB", median(growth for growth, _ in large), 64, True, "MiB"
        ),
    ]
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    preface = (
        f"Medians of {options.rounds} rounds on {machine()}, torch {torch.__version__}, {gpu}. "
        f"A 1 KiB tensor: {1 / time['small']:,.0f} requests a second on one connection.\n\n"
        + table(
            ["1 GiB of float32", "GB/s"], ([name, f"{value:.2f}"] for name, value in rate.items())
        )
    )
    if options.write:
        plot(rate)
    return conclude("server", preface, targets, options.write)


if __name__ == "__main__":
    sys.exit(main())
