"""`make bench`: the server beside a bare socket, plain FastAPI and Arrow Flight."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import torch

import tensorwell
from benchmarks import gpu, measures
from benchmarks.measures import Timing, get, get_range, over_http, post, timed
from benchmarks.report import DOCS, Target, command_line, conclude, machine, table
from tensorwell_app.local import Local
from tensorwell_app.settings import Settings
from tests.support.server import ROOT, Server, running

GIB = 2**30
SQUARE = [16384, 16384]
SMALL = 1000
Trials = dict[str, Callable[[], Timing]]


def request(op: str, rng: str = "torch", device: str = "cpu", **fields: Any) -> dict[str, Any]:
    spec = {"name": "x", "op": op, "shape": SQUARE, **fields}
    card = "h100-sxm" if rng == "cuda" else None
    return {"seed": 0, "rng": rng, "gpu": card, "device": device, "tensors": [spec]}


def published(port: int, repos: Path, spec: dict[str, Any]) -> str:
    """The URL under /hub of the file for this request."""
    (folder := repos / "bench/model").mkdir(parents=True)
    (folder / "model.safetensors.spec.json").write_text(json.dumps(spec))
    model = httpx.get(f"http://127.0.0.1:{port}/hub/api/models/bench/model", timeout=60).json()
    return f"/hub/bench/model/resolve/{model['sha']}/model.safetensors"


def downloads(port: int, repos: Path, peers: dict[str, int]) -> Trials:
    def served(*given: str, times: int = 1, **fields: Any) -> Callable[[], Timing]:
        return partial(over_http, port, *[post(request(*given, **fields))] * times)

    shard = {"sections": 8, "dim": 1, "take": 3}
    column: dict[str, Any] = {"shape": [2**26, 64], "split": {"size": 1, "dim": 1, "take": 3}}
    on_the_hub = get(published(port, repos, request("rand", "portable")))
    trials: Trials = {
        "bare socket": partial(measures.over_socket, peers["socket"], GIB),
        "ones": served("ones"),
        "eye": served("eye", shape=None, n=SQUARE[0]),
        "bool tril": served("tril", dtype="bool", times=4),
        "portable rand": served("rand", "portable"),
        "portable rand, from /hub": partial(over_http, port, on_the_hub),
        "portable rand, one column shard": served("rand", "portable", split=shard, times=8),
        "portable rand, one element wide": served("rand", "portable", **column),
        "portable randn": served("randn", "portable"),
        "portable float8 randn": served("randn", "portable", dtype="float8_e4m3fn"),
        "portable uint8 randint": served("randint", "portable", dtype="uint8", high=200),
        "cuda rand, as an H100": served("rand", "cuda"),
        "cuda randn, as an H100": served("randn", "cuda"),
        "torch rand": served("rand"),
        "torch randn": served("randn"),
        "torch bfloat16 randn": served("randn", dtype="bfloat16"),
        "torch.rand alone": partial(measures.torch_alone, "rand", "float32", GIB),
        "torch.randn alone": partial(measures.torch_alone, "randn", "float32", GIB),
        "bfloat16 torch.randn alone": partial(measures.torch_alone, "randn", "bfloat16", GIB // 2),
        "Flight, torch.rand": partial(measures.over_flight, peers["flight"], "rand", GIB),
        "Flight, torch.randn": partial(measures.over_flight, peers["flight"], "randn", GIB),
        "plain FastAPI": partial(over_http, peers["fastapi"], post({"shape": SQUARE, "seed": 0})),
    }
    if torch.cuda.is_available():
        trials["CUDA ones"] = served("ones", "torch", "cuda")
        for rng in ("torch", "portable"):
            trials |= {f"CUDA {rng} {op}": served(op, rng, "cuda") for op in ("rand", "randn")}
    return trials


def latencies(server: Server, plain: int) -> Trials:
    """A request with a new seed is planned anew, so the cache of plans is no help to it."""
    port, seeds = server.port, count(1)

    def reseeded(port: int, body: dict[str, Any], times: int, query: str = "") -> Timing:
        return over_http(port, *[post({**body, "seed": next(seeds)}, query) for _ in range(times)])

    def ranged(rng: str, wanted: str, times: int, device: str = "cpu") -> Timing:
        huge = {**request("rand", rng, device, shape=[2**37 + (seed := next(seeds))]), "seed": seed}
        url = server.http.post("/v1/plan", json=huge).json()["url"]
        return over_http(port, *[get_range(url, wanted)] * times)

    def make(threads: int) -> Callable[[], Timing]:
        using = Local(Settings(threads=threads))
        return partial(timed, partial(tensorwell.make, request("randn"), os.devnull, using=using))

    def columns(rows: int, times: int) -> Callable[[], Timing]:
        cut = request("randn", shape=[rows, 16], split={"size": 1, "dim": 1})
        return partial(measures.server_cpu, server, *[post(cut)] * times)

    experts = mixture_of_experts(100_000)
    text = json.dumps(experts)
    on_gpu = {"last MiB, CUDA torch": partial(ranged, "torch", f"-{2**20}", 1, "cuda")}
    return {
        **(on_gpu if torch.cuda.is_available() else {}),
        "small": partial(reseeded, port, request("rand", shape=[256]), SMALL),
        "small, plain": partial(reseeded, plain, {"shape": [256]}, SMALL),
        "first MiB": partial(ranged, "portable", f"0-{2**20 - 1}", 50),
        "last MiB": partial(ranged, "portable", f"-{2**20}", 50),
        "last MiB, torch": partial(ranged, "torch", f"-{2**20}", 1),
        "plan": partial(reseeded, port, experts, 1, "?length=1"),
        "json": partial(measures.json_round_trip, text),
        "short columns": columns(200_000, times=10),
        "long columns": columns(2_000_000, times=1),
        "make, one thread": make(1),
        "make, two threads": make(2),
        "make, tiny": partial(measures.make_command, request("randn", shape=[2, 3])),
        "start": measures.start_server,
        "import torch": measures.import_torch,
    }


def mixture_of_experts(tensors: int) -> dict[str, Any]:
    """Many tensors, of three dozen kinds."""
    specs = [
        {
            "name": f"model.layers.{k // 1000}.mlp.experts.{k % 1000}.weight",
            "op": "randn",
            "std": 0.02,
            "dtype": "bfloat16",
            "shape": [256, 64 * (1 + k % 36)],
        }
        for k in range(tensors)
    ]
    return {"seed": 0, "tensors": specs}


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
    ours = ("ones", "portable", "torch ", "eye", "bool", "cuda", "CUDA")
    colours = ["#0b7285" if name.startswith(ours) else "#adb5bd" for name in rates]
    axes.bar_label(
        axes.barh(list(rates), list(rates.values()), color=colours), fmt="%.2f", padding=3
    )
    axes.invert_yaxis()
    axes.set_xlabel("GB/s, in float32 unless named (Tensorwell in colour)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "benchmarks.png", dpi=110)


def main() -> int:
    parser = command_line(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with ExitStack() as stack:
        repos = Path(stack.enter_context(TemporaryDirectory()))
        server = stack.enter_context(running(repos=repos))
        peers = {
            name: stack.enter_context(
                running([sys.executable, "-m", "benchmarks.peers", name], cwd=ROOT)
            ).port
            for name in ("socket", "fastapi", "flight")
        }
        bulk = downloads(server.port, repos, peers)
        trials = bulk | latencies(server, peers["fastapi"])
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

    def at_most(what: str, ours: str, theirs: str, must: float) -> Target:
        return Target(what, time[ours] / time[theirs], must, True)

    first_byte = median(timing.first_byte for _, timing in large) / time["torch rand"]
    two_threads = time["make, one thread"] / time["make, two threads"]
    targets = [
        ratio("torch rand", "torch.rand alone", 2),
        ratio("torch rand", "bare socket", 0.5),
        ratio("torch rand", "plain FastAPI", 4),
        ratio("torch rand", "Flight, torch.rand", 1.2),
        ratio("torch randn", "torch.randn alone", 1.6),
        ratio("torch bfloat16 randn", "bfloat16 torch.randn alone", 1.6),
        Target("`make` of torch randn, two threads / one", two_threads, 1.6),
        ratio("ones", "bare socket", 0.8),
        ratio("eye", "portable rand", 0.6),
        ratio("bool tril", "portable rand", 0.6),
        ratio("portable rand", "bare socket", 0.5),
        ratio("portable rand", "Flight, torch.rand", 2),
        ratio("portable rand, from /hub", "portable rand", 0.8),
        ratio("portable randn", "Flight, torch.randn", 1.5),
        ratio("portable randn", "bare socket"),
        ratio("portable float8 randn", "portable rand", 0.16),
        ratio("portable uint8 randint", "portable rand", 0.16),
        ratio("cuda rand, as an H100", "portable rand", 0.4),
        ratio("portable rand, one column shard", "portable rand", 0.6),
        ratio("portable rand, one element wide", "portable rand", 0.08),
        Target(
            "requests a second for 1 KiB, each with a new seed / plain FastAPI",
            time["small, plain"] / time["small"],
            1,
        ),
        at_most(
            "CPU time for torch randn cut into its 16 columns, 2,000,000 rows / 200,000",
            "long columns",
            "short columns",
            12,
        ),
        at_most("time for the last / first MiB of 512 GiB, portable", "last MiB", "first MiB", 3),
        at_most(
            "time for the last MiB of 512 GiB / all of 1 GiB, torch",
            "last MiB, torch",
            "torch rand",
            1,
        ),
        at_most("time to plan 100,000 tensors / `json.loads` and `dumps`", "plan", "json", 4),
        at_most("time for a warm start of `serve` / `import torch`", "start", "import torch", 2),
        at_most(
            "time for a warm `make` of a 2 \N{MULTIPLICATION SIGN} 3 tensor / `import torch`",
            "make, tiny",
            "import torch",
            1.25,
        ),
        *gpu.targets(rate, time),
        Target("first byte of 10 GiB / all of 1 GiB", 100 * first_byte, 1, True, "%"),
        Target("peak memory growth, 1 GiB", median(growth for growth, _ in small), 64, True, "MiB"),
        Target(
            "peak memory growth, 10 GiB", median(growth for growth, _ in large), 64, True, "MiB"
        ),
    ]
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    preface = (
        f"Medians of {options.rounds} rounds on {machine()}, torch {torch.__version__}, {card}. "
        f"A 1 KiB tensor: {1 / time['small']:,.0f} requests a second on one connection.\n\n"
        + table(["Download", "GB/s"], ([name, f"{value:.2f}"] for name, value in rate.items()))
    )
    if options.write:
        plot(rate)
    return conclude("server", preface, targets, options.write)


if __name__ == "__main__":
    sys.exit(main())
