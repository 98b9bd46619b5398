"""`make bench-checkpoints`: reading and memory for a 10 GiB checkpoint. It needs that much disk."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import psutil
from safetensors.numpy import save_file

import tensorwell
from benchmarks.report import Target, command_line, conclude, machine
from tests.support.files import plan_of
from tests.support.server import COMMAND


def layers(count: int, width: int) -> dict[str, Any]:
    spec = {"op": "randn", "shape": [width, width], "std": 0.02, "dtype": "bfloat16"}
    specs = [{"name": f"layers.{number}.weight", **spec} for number in range(count)]
    return {"rng": "portable", "seed": 0, "tensors": specs}


def peak_anonymous(command: list[str], status: int = 0) -> float:
    """In MiB. Mapped libraries are left out: a long run has them evicted, which hides growth."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            usage = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", usage))])
            time.sleep(0.005)
    if process.returncode != status:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak / 1024


def make_and_check(folder: Path, request: dict[str, Any]) -> list[float]:
    folder.mkdir()
    spec, model = folder / "spec.json", folder / "model"
    spec.write_text(json.dumps(request))
    return [
        peak_anonymous([*COMMAND, "make", str(spec), "-o", str(model), "--max-shard-size", "5GB"]),
        peak_anonymous([*COMMAND, "check", str(model), "--against", str(spec), "--values"]),
    ]


def check_reordered(folder: Path, rows: int, columns: int) -> list[float]:
    """One float32 matrix, against a compressed Fortran-order copy and against its transpose."""
    folder.mkdir()
    plain, fortran, flipped = (str(folder / name) for name in ("plain", "fortran.npz", "flipped"))
    # Its period makes it quick to compress, and being prime, shows any element out of place.
    transpose = np.resize(np.arange(251, dtype=np.float32), (columns, rows))
    np.savez_compressed(fortran, weight=transpose.T)
    save_file({"weight": transpose}, flipped)
    save_file({"weight": np.ascontiguousarray(transpose.T)}, plain)
    check = [*COMMAND, "check", "--against", plain, "--exact"]
    return [
        peak_anonymous([*check, fortran]),
        peak_anonymous([*check, flipped, "--transpose", "weight"]),
    ]


def reordering_targets() -> list[Target]:
    with tempfile.TemporaryDirectory() as name:
        idle = check_reordered(Path(name, "idle"), 2, 3)
        busy = check_reordered(Path(name, "busy"), 8192, 32768)
    cases = "of a 1 GiB compressed Fortran-order .npz", "of a 1 GiB matrix with `--transpose`"
    return [
        Target(f"memory above idle, `check` {case}", peak - base, 128, True, "MiB")
        for case, peak, base in zip(cases, busy, idle, strict=True)
    ]


def check_explained(folder: Path, rows: int, columns: int) -> float:
    """An int8 weight with a scale for every 32 values, against two ranks' halves of another."""
    folder.mkdir()
    port, page = str(folder / "port"), folder / "page.html"
    codes = np.resize(np.arange(127, dtype=np.int8), (rows, columns))
    scales = np.ones((rows, columns // 32), np.float32)
    save_file({"weight": codes, "weight_scale": scales}, port)
    for rank, half in enumerate(np.hsplit(codes, 2)):
        place = json.dumps({"weight": {"saved_offsets": [0, rank * columns // 2]}})
        path = folder / f"shard-{rank + 1:05}-model-00001-of-00001.safetensors"
        save_file({"weight": half * np.float32(2)}, path, {"DCP_SHARDING_INFO": place})
    options = "--against", str(folder), "--any-dtype", "--html", str(page)
    peak = peak_anonymous([*COMMAND, "check", port, *options], status=1)
    if "a constant factor of 0.5" not in page.read_text():
        raise RuntimeError("the page does not explain the difference")
    return peak


def explaining_target() -> Target:
    with tempfile.TemporaryDirectory() as name:
        idle = check_explained(Path(name, "idle"), 2, 64)
        busy = check_explained(Path(name, "busy"), 8192, 16384)
    case = "`check --html` of a scaled int8 weight against two ranks' 512 MiB"
    return Target(f"memory above idle, {case}", busy - idle, 128, True, "MiB")


def bytes_read_by_like(path: Path, request: dict[str, Any]) -> int:
    plan = plan_of(request)
    with path.open("wb") as file:
        file.write(plan.header)
        file.truncate(plan.size)
    like = tensorwell.like  # Importing it reads files too.
    before = psutil.Process().io_counters().read_chars
    like(path)
    return psutil.Process().io_counters().read_chars - before


def start_up_targets() -> list[Target]:
    """`check` of two small files, beside importing the libraries that the light package needs."""
    with tempfile.TemporaryDirectory() as name:
        files = [str(Path(name, side)) for side in "ab"]
        for file in files:
            tensorwell.make(layers(4, 64), file)
        check = [*COMMAND, "check", files[0], "--against", files[1]]
        imports = [sys.executable, "-c", "import httpx, pydantic, numpy"]
        commands = imports, check, [*check, "--values"]
        rounds = [[*map(seconds_of, commands)] for _ in range(21)]
    base, *checks = (median(column) for column in zip(*rounds, strict=True))
    return [
        Target(f"time for `{what}` of two small files / the imports", seconds / base, 1.5, True)
        for what, seconds in zip(("check", "check --values"), checks, strict=True)
    ]


def seconds_of(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> int:
    parser = command_line(__doc__)
    options, large = parser.parse_args(), layers(80, 8192)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        read = bytes_read_by_like(folder / "one.safetensors", large)
        make_and_check(folder / "warm", layers(1, 2))
        idle, busy = (
            make_and_check(folder / "idle", layers(1, 2)),
            make_and_check(folder / "busy", large),
        )
    targets = [
        Target("read by `like`", read / 1024, 1024, True, "KiB"),
        Target("memory above idle, `make` in shards", busy[0] - idle[0], 128, True, "MiB"),
        Target("memory above idle, `check --values`", busy[1] - idle[1], 128, True, "MiB"),
        *reordering_targets(),
        explaining_target(),
        *start_up_targets(),
    ]
    preface = f"On {machine()}. Idle, `make` holds {idle[0]:.0f} MiB."
    return conclude("checkpoints", preface, targets, options.write)


if __name__ == "__main__":
    sys.exit(main())
