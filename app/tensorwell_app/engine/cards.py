"""Checking a GPU before it is used.

It must give the CPU's bytes for a set of portable draws. It may start torch's draws in the middle
only if that gives the bytes of whole draws.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import torch

from tensorwell_app.engine.blocks import spans_of
from tensorwell_app.engine.copiers import copier_for
from tensorwell_app.engine.generators import Generator, Job, portable, torch_card
from tensorwell_app.engine.generators.cuda import launches
from tensorwell_app.engine.generators.portable import fused
from tensorwell_app.engine.generators.portable.rules import Key, Rule, rule_of
from tensorwell_app.engine.generators.torch_whole import TorchWhole
from tensorwell_app.engine.sources import Source
from tensorwell_app.scheduling.cancelling import CancelToken
from tensorwell_schemas.limits import OFFLINE
from tensorwell_schemas.ops import Draw
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.patches import Patch
from tensorwell_schemas.plan import ResolvedPlan, plan_offline

FUSED = "fused"
ANYWHERE = "from anywhere"

Implementation = Callable[[Draw, Rule, Key, torch.device], Source]

_FLOATS = "float64", "float32", "float16", "bfloat16"
_INTEGERS = "int64", "int32", "int16", "int8"
# There is a probe for each variant of the fused kernel. The last two are draws that only torch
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
# One for each way in which torch's kernels use a Philox call.
_TORCH_PROBES: list[dict[str, Any]] = [
    *({"op": op, "dtype": dtype} for op in ("rand", "randn") for dtype in _FLOATS),
    *({"op": "bernoulli", "dtype": dtype, "p": 0.3} for dtype in ("bool", "float64")),
    {"op": "randint", "dtype": "uint8", "high": 200},
    {"op": "randint", "dtype": "int32", "high": 2**28 - 1},
    {"op": "randint", "dtype": "int32", "high": 2**28},
]
_PROBE_ELEMENTS = 1000
_PROBE_SLACK = 2**26
"""Room for what the largest probe needs beside its whole draw."""


class Kernels(NamedTuple):
    """How a card makes each generator's draws, with the reason if that is not the best way."""

    portable: str
    torch: str


class CardFailed(Exception):
    """The card cannot be used at all. The message is the reason."""


def check(device: str, capacity: int) -> Kernels:
    """Choose the card's kernels, with no more than `capacity` bytes of its memory."""
    try:
        return Kernels(check_portable(device), _check_torch(device, capacity))
    finally:
        torch.cuda.empty_cache()


def check_portable(device: str) -> str:
    """Give "fused" or "torch operations: <why>"."""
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


def _check_torch(device: str, capacity: int) -> str:
    where = copier_for(device).device
    torch_card.proved.pop(where, None)
    # Each probe ends part of the way through a third round of four numbers from every thread.
    count = 9 * torch_card.threads_on(where) + 77
    for fields in _TORCH_PROBES:
        if why := _differs_from_whole(device, {**fields, "shape": [count]}):
            return f"whole: {why}"
    large = {"op": "randint", "high": 1000, "shape": [launches.LAUNCH_BYTES // 8 + 78]}
    if capacity < launches.LAUNCH_BYTES + _PROBE_SLACK:
        why = "max_gpu_memory_bytes leaves no room to prove larger ones"
    else:
        why = _differs_from_whole(device, large)
    torch_card.proved[where] = why is None
    return ANYWHERE if why is None else f"whole past 2 GiB: {why}"


def _differs_from_whole(device: str, fields: dict[str, Any]) -> str | None:
    """Compare pieces of a draw with the whole one's, and then the start of the draw after it."""
    specs = [{"name": "x", **fields}, {"name": "next", "op": "rand", "shape": [_PROBE_ELEMENTS]}]
    request = validate_request({"seed": _KEY.seed, "device": device, "tensors": specs})
    plan = plan_offline(request, OFFLINE)
    try:
        is_same = _pieces(torch_card.TorchCard, plan) == _pieces(TorchWhole, plan)
    except RuntimeError as error:
        return reason_of(error)
    spec = request.draws[0]
    return None if is_same else f"a range of {spec.resolved_dtype.value} {spec.op} differs"


def _pieces(kind: Callable[[Job], Generator], plan: ResolvedPlan) -> list[bytes]:
    """Five runs of each draw, from its start to its end."""
    copier, pieces = copier_for(plan.request.device), []
    spans = spans_of(plan, range(plan.size - len(plan.header)))
    generator = kind(Job(plan.request, spans, copier.device, CancelToken()))
    for index, spec in plan.request.draws.items():
        source, size = generator.source(index, index), spec.resolved_dtype.byte_length
        for quarter in range(5):
            first = (spec.numel - _PROBE_ELEMENTS) * quarter // 4
            patch = Patch(first, 1, _PROBE_ELEMENTS, _PROBE_ELEMENTS)
            pieces.append(bytes(copier.to_host(patch.size * size, partial(source, patch))))
    return pieces


@cache
def probes() -> list[Draw]:
    specs = [{"name": str(k), "shape": [2**40], **spec} for k, spec in enumerate(_PROBES)]
    return list(validate_request({"rng": "portable", "tensors": specs}).draws.values())


def reason_of(error: Exception) -> str:
    """The error's type and first line. CUDA's errors go on with advice about debugging."""
    if isinstance(error, CardFailed):
        return str(error)
    if "driver on your system is too old" in str(error):
        return (
            f"the NVIDIA driver is too old for this torch, which is built for CUDA "
            f"{torch.version.cuda}; CUDA 13 needs driver 580 or later. Update the driver, or get a "
            "CUDA 12 build with: uv pip install --reinstall-package torch --torch-backend cu126 "
            f"torch=={torch.__version__.partition('+')[0]}"
        )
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
