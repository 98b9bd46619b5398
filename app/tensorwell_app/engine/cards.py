"""Checking a GPU before it is offered: it must give the CPU's bytes for a set of probes."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

from tensorwell_app.engine.copiers import copier_for
from tensorwell_app.engine.generators import portable
from tensorwell_app.engine.generators.portable import fused
from tensorwell_app.engine.generators.portable.rules import Key, Rule, rule_of
from tensorwell_app.engine.sources import Source
from tensorwell_schemas.ops import Draw
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.patches import Patch

FUSED = "fused"

Implementation = Callable[[Draw, Rule, Key, torch.device], Source]

_FLOATS = "float64", "float32", "float16", "bfloat16"
_INTEGERS = "int64", "int32", "int16", "int8"
# There is a probe for each variant of the fused kernel. The last three are draws that only torch
# operations make.
_PROBES: list[dict[str, Any]] = [
    *({"op": "rand", "dtype": dtype, "low": -3, "high": 0.7} for dtype in _FLOATS),
    *({"op": "randn", "dtype": dtype, "mean": 0.1, "std": 0.3} for dtype in _FLOATS),
    *({"op": "randint", "dtype": dtype, "low": -100, "high": 101} for dtype in _INTEGERS),
    *({"op": "bernoulli", "dtype": dtype, "p": 0.3} for dtype in _INTEGERS),
    {"op": "randint", "dtype": "int64", "low": -5, "high": 2**63 - 77},
    {"op": "randn", "dtype": "float8_e4m3fn"},
    {"op": "randperm", "n": 2**40},
]
_KEY = Key(0xFEDC_BA98_7654_3210, 0x89AB_CDEF_0123_4567)
# A long run and a column shard, which start inside a Philox block and pass element 2^32.
_PATCHES = Patch(2**32 - 1001, 1, 4099, 4099), Patch(2**32 - 70_001, 67, 13, 2051)


class CardFailed(Exception):
    """The card cannot be used at all. The message is the reason."""


def check(device: str) -> str:
    """Choose the card's kernels, and give "fused" or "torch operations: <why>"."""
    where = copier_for(device).device
    if failure := _first_failure(portable.by_tensor_ops, device, probes()):
        raise CardFailed(failure)
    taken = [spec for spec in probes() if fused.variant_of(spec, rule_of(spec))]
    if (why := _first_failure(fused.source, device, taken)) is None:
        fused.trusted.add(where)
        return FUSED
    fused.trusted.discard(where)
    # A kernel that crashes can break the card until the process ends.
    if _first_failure(portable.by_tensor_ops, device, probes()[:1]):
        raise CardFailed(f"the fused kernel broke it: {why}")
    return f"torch operations: {why}"


@cache
def probes() -> list[Draw]:
    specs = [{"name": str(k), "shape": [2**40], **spec} for k, spec in enumerate(_PROBES)]
    return list(validate_request({"rng": "portable", "tensors": specs}).draws.values())


def reason_of(error: Exception) -> str:
    """The error's type and first line. CUDA's errors go on with advice about debugging."""
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"


def _first_failure(implementation: Implementation, device: str, specs: list[Draw]) -> str | None:
    for spec in specs:
        # Torch operations on the CPU give the CPU kernels' bytes, and wait for no compiler.
        wanted = _probe_bytes(portable.by_tensor_ops, "cpu", spec)
        try:
            made = _probe_bytes(implementation, device, spec)
        except Exception as error:  # Triton, its compilers and the driver share no narrower type.
            return reason_of(error)
        if made != wanted:
            return f"{spec.resolved_dtype.value} {spec.op} differs from the CPU's"
    return None


def _probe_bytes(implementation: Implementation, device: str, spec: Draw) -> list[bytes]:
    copier, width = copier_for(device), spec.resolved_dtype.byte_length
    source = implementation(spec, rule_of(spec), _KEY, copier.device)
    return [bytes(copier.to_host(patch.size * width, partial(source, patch))) for patch in _PATCHES]
