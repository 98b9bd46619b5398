"""`python -m tensorwell_app.engine.precompile` fills numba's cache with every CPU kernel."""

from typing import Any

import numpy as np

from tensorwell_app.engine.generators.torch_cpu import kernels
from tensorwell_app.engine.reader import Reader
from tensorwell_schemas.limits import Limits
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.plan import plan_offline
from tensorwell_schemas.request import Rng

_SIDE = 2**12
# The order matters: reading each spec's last elements takes a step or a jump from the spec before,
# which compiles those kernels too.
_SPECS: list[dict[str, Any]] = [
    {"op": "randperm", "n": 16 * _SIDE, "shape": None},
    {"op": "rand", "shape": [_SIDE, 16]},
    {"op": "rand", "dtype": "float64"},
    {"op": "randn"},
    {"op": "randn", "dtype": "float64"},
    {"op": "randint", "high": 2},
    {"op": "randint", "high": 2**40},
    {"op": "bernoulli", "p": 0.5},
    {"op": "tril"},
    {"op": "linspace", "start": 0, "end": 1, "steps": _SIDE**2, "dtype": "int8"},
    {"op": "linspace", "start": 0, "end": 1, "steps": _SIDE**2},
    {"op": "arange", "end": _SIDE**2},
    {"op": "arange", "end": _SIDE**2, "dtype": "float32"},
]
_BY_COLUMN = ("rand", "randn", "randint", "bernoulli")


def precompile() -> None:
    specs = [{"name": str(k), "shape": [_SIDE, _SIDE], **spec} for k, spec in enumerate(_SPECS)]
    for rng in Rng:
        request: dict[str, Any] = {"rng": rng, "tensors": specs}
        if rng is Rng.TORCH:  # Its narrow patches have a kernel of their own.
            column = {"split": {"size": 1, "dim": 1, "take": 0}}
            draws = [s for s in specs if s["op"] in _BY_COLUMN]
            request["tensors"] = specs + [s | column | {"name": f"{s['name']}c"} for s in draws]
        if rng is Rng.CUDA:
            modelled = [s for s in specs if s["op"] != "randperm" and s.get("dtype") != "float64"]
            request |= {"gpu": "t4", "tensors": modelled}
        plan = plan_offline(validate_request(request), Limits())
        for entry, _, _ in plan.parts:
            end = len(plan.header) + entry.offset + entry.length
            Reader(plan, end - 128, end).read()
    # A request reaches this kernel only with a permutation of hundreds of millions of elements.
    kernels.shuffle_inside_out(np.empty(1, np.int32), 0, np.zeros(2, np.uint32))


if __name__ == "__main__":
    precompile()
