"""`make bench-parts`: parts on two cores, uploads to an S3 server, and one part of a 1T layout.

It needs `weed` on the PATH, 12 GiB of disk, and 8 GiB free in /dev/shm.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import tensorwell
from benchmarks.checkpoints import layers, peak_anonymous
from benchmarks.report import Target, command_line, conclude, machine
from tensorwell._requests.plans import Plan
from tensorwell_app.local import Local
from tests.support.s3 import BUCKET, environment_for, running_s3, store_at
from tests.support.server import COMMAND

_WIDTH, _PER_GIB, _ROUNDS = 8192, 8, 5


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def spec_file(folder: Path, request: dict[str, Any]) -> str:
    (path := folder / "spec.json").write_text(json.dumps(request))
    return str(path)


def two_parts(folder: Path) -> Target:
    """In memory, since one disk would be the limit of both runs."""
    spec = spec_file(folder, layers(8 * _PER_GIB, _WIDTH))
    alone = os.environ | {"TENSORWELL_THREADS": "1"}

    def seconds(*options: list[str]) -> float:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as out:
            command = [*COMMAND, "make", spec, "-o", out, "--max-shard-size", "1GiB"]
            start = time.perf_counter()
            runs = [
                subprocess.Popen(
                    ["taskset", "-c", str(core), *command, *more], env=alone, stderr=subprocess.PIPE
                )
                for core, more in zip(sorted(os.sched_getaffinity(0)), options, strict=False)
            ]
            for run in runs:
                if run.communicate() and run.returncode:
                    raise subprocess.CalledProcessError(run.returncode, command)
            return time.perf_counter() - start

    parts = ["--part", "0/2"], ["--part", "1/2"]
    ratio = median(seconds(*parts) / seconds([]) for _ in range(_ROUNDS))
    return Target("time of two parts on two cores / one run on one, 8 GiB", ratio, 0.65, True)


def upload_rate(endpoint: str) -> tuple[Target, float]:
    """The library alone sends a file's first 8 MiB again and again. Also gives our GB/s."""
    request, local, store = layers(_PER_GIB, _WIDTH), Local(), store_at(endpoint)
    plan = local.plan(request)
    piece = b"".join(map(bytes, local.read(plan, 0, 2**23)))

    def ours(number: int) -> float:
        address = f"s3://{BUCKET}/rate/{number}"
        return timed(lambda: tensorwell.make(request, address, using=local, max_shard_size="5GB"))

    def library() -> float:
        pieces = (piece for _ in range(plan.size // len(piece)))
        return timed(lambda: store.put("library", pieces, chunk_size=len(piece)))

    rounds = [(library(), ours(number)) for number in range(_ROUNDS)]
    ratio = median(alone / whole for alone, whole in rounds)
    rate = plan.size / median(whole for _, whole in rounds) / 1e9
    return Target("rate of a 1 GiB upload / obstore's alone", ratio, 0.7), rate


def upload_memory(folder: Path) -> list[Target]:
    def peak(request: dict[str, Any]) -> float:
        with running_s3() as endpoint:
            os.environ.update(environment_for(endpoint))
            spec = spec_file(folder, request)
            return peak_anonymous([*COMMAND, "make", spec, "-o", f"s3://{BUCKET}/x.safetensors"])

    idle = peak(layers(1, 2))
    return [
        Target(
            f"memory above idle, an upload of {size} GiB",
            peak(layers(size * _PER_GIB, _WIDTH)) - idle,
            256,
            True,
            "MiB",
        )
        for size in (1, 10)
    ]


def trillion() -> dict[str, Any]:
    """61 layers of 384 experts, each with three matrices: 1.03 trillion parameters."""
    spec = {"op": "randn", "shape": [2048, 7168], "std": 0.02, "dtype": "bfloat16"}
    names = (
        f"model.layers.{layer}.mlp.experts.{expert}.{matrix}_proj.weight"
        for layer in range(61)
        for expert in range(384)
        for matrix in ("gate", "up", "down")
    )
    return {"rng": "portable", "seed": 0, "tensors": [{"name": name, **spec} for name in names]}


class _Counting(Local):
    """Counts the data that the engine is asked for, which is all that it can make."""

    asked = 0

    def read(
        self, plan: Plan, start: int = 0, stop: int | None = None
    ) -> Generator[memoryview, None, None]:
        if start >= plan.tensors[0].offset:
            self.asked += (stop or plan.size) - start
        return super().read(plan, start, stop)


class _Started(Exception):
    """The first byte is ready, so the planning is over."""


def one_part_of_many(folder: Path) -> list[Target]:
    """The whole is planned for a bucket, since no disk here has room for it."""
    request, local = trillion(), _Counting()
    options: dict[str, Any] = {"using": local, "max_shard_size": "5GB"}

    def stop(*_: int) -> None:
        raise _Started

    def planning(part: str | None, name: str) -> float:
        start = time.perf_counter()
        with suppress(_Started):
            tensorwell.make(request, f"s3://{BUCKET}/{name}", part=part, progress=stop, **options)
        return time.perf_counter() - start

    ratio = median(planning("200/256", f"p{k}") / planning(None, f"w{k}") for k in range(_ROUNDS))
    local.asked = 0
    tensorwell.make(request, out := folder / "part", part="200/256", **options)
    [shard] = out.glob("*.safetensors")
    with shard.open("rb") as file:
        own = shard.stat().st_size - 8 - int.from_bytes(file.read(8), "little")
    shutil.rmtree(out)
    return [
        Target("time to plan part 200/256 of a 1T layout / the whole", ratio, 2, True),
        Target("bytes that this part makes / its shard's data", local.asked / own, 1, True),
    ]


def main() -> int:
    options = command_line(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        targets = [two_parts(folder), *upload_memory(folder)]
        with running_s3() as endpoint:
            os.environ.update(environment_for(endpoint))
            upload, rate = upload_rate(endpoint)
            targets += [upload, *one_part_of_many(folder)]
    preface = f"On {machine()}, which the S3 server shares. The upload ran at {rate:.2f} GB/s."
    return conclude("parts", preface, targets, options.write)


if __name__ == "__main__":
    sys.exit(main())
