"""`make bench-grid`: the download rate of every op, by dtype."""

import math
import sys
from itertools import product
from statistics import median
from typing import Any

from benchmarks.measures import over_http, post
from benchmarks.report import Target, command_line, conclude, machine, table
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.request import Rng
from tests.support.server import Server, running

BYTES = 2**28
ROUNDS = 3
DTYPES = ["float32", "bfloat16", "float16", "float64", "float8_e4m3fn", "int64", "int32", "uint8"]
Cell = tuple[str, str]
"""A row of the grid, and a dtype."""


def specs(count: int) -> dict[str, dict[str, Any]]:
    side = math.isqrt(count)
    return {
        "ones": {"shape": [count]},
        "arange": {"end": count},
        "linspace": {"start": 0, "end": 1, "steps": count},
        "eye": {"n": side},
        "tril": {"shape": [side, side]},
        "rand": {"shape": [count]},
        "randn": {"shape": [count]},
        "randint": {"shape": [count], "high": 100},
        "randperm": {"n": count},
    }


def requests() -> dict[Cell, dict[str, Any]]:
    ops = list(specs(1))
    rows = [(op, Rng.TORCH, op) for op in ops[:5]]
    rows += [(f"{rng} {op}", rng, op) for rng in (Rng.TORCH, Rng.PORTABLE) for op in ops[5:]]
    found = {}
    for (row, rng, op), dtype in product(rows, DTYPES):
        fields = specs(BYTES // DType[dtype.upper()].byte_length)[op]
        spec = {"name": "x", "op": op, "dtype": dtype, **fields}
        found[row, dtype] = {"seed": 0, "rng": rng, "device": "cpu", "tensors": [spec]}
    return found


def rates(server: Server) -> dict[Cell, float]:
    """A cell is left out where the dtype cannot hold the op's values."""
    messages = {
        cell: post(request)
        for cell, request in requests().items()
        # This request also loads the cell's kernel.
        if server.http.post("/v1/tensors?length=9999", json=request).status_code != 422
    }
    # Rounds are interleaved, so that a slow spell of the machine falls on every cell alike.
    rounds = [
        {cell: over_http(server.port, message).rate for cell, message in messages.items()}
        for _ in range(ROUNDS)
    ]
    return {cell: median(each[cell] for each in rounds) for cell in messages}


def targets(rate: dict[Cell, float]) -> list[Target]:
    def ratio(row: str, dtype: str, must: float, prefix: str = "") -> Target:
        measured = rate[row, dtype] / rate["portable rand", "float32"]
        return Target(f"{prefix}{row} in {dtype} / portable rand in float32", measured, must)

    return [
        ratio("arange", "float32", 0.9),
        ratio("linspace", "float32", 0.9),
        ratio("linspace", "bfloat16", 0.6),
        ratio("torch randint", "float16", 0.4),
        ratio(*min(rate, key=rate.__getitem__), 0.2, "the slowest cell, "),
    ]


def main() -> int:
    options = command_line(__doc__).parse_args()
    with running() as server:
        rate = rates(server)
    rows = [
        [row, *(f"{rate[row, dtype]:.2f}" if (row, dtype) in rate else "" for dtype in DTYPES)]
        for row in dict.fromkeys(row for row, _ in rate)
    ]
    preface = f"GB/s for {BYTES >> 20} MiB, medians of {ROUNDS} rounds on {machine()}."
    preface += f"\n\n{table(['op', *DTYPES], rows)}"
    return conclude("grid", preface, targets(rate), options.write)


if __name__ == "__main__":
    sys.exit(main())
