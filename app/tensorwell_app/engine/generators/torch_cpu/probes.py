"""Comparing the installed torch with what this package assumes of it, one kind of draw at a time.

- If torch uses its words as `layout` says, a draw can start anywhere.
- If it also gives the frozen digests, it draws the reference stream, and ETags say so.
- If our kernel gives those digests too, the kernel does the work.
"""

import hashlib
import logging
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tensorwell_app.engine.encoding import TORCH
from tensorwell_app.engine.generators.torch_calls import WIDE_RANGE, float_drawn_as, torch_call
from tensorwell_app.engine.generators.torch_cpu.draws import Located, draw_source
from tensorwell_app.engine.generators.torch_cpu.layout import (
    NORMAL_GROUP,
    Start,
    layout_of,
    locate,
)
from tensorwell_app.engine.generators.torch_cpu.mt19937 import STATE_WORDS, State, Stream
from tensorwell_app.engine.generators.torch_cpu.torch_state import generator_at, seeded
from tensorwell_app.scheduling.cancelling import CancelToken
from tensorwell_schemas.ops import Draw, Rand, Randint, Randn, TruncNormal
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.patches import Patch
from tensorwell_schemas.request import TensorRequest


class Probe(NamedTuple):
    digest: str
    """The digest of the samples from torch 2.16.0 on x86-64 with AVX2. Never change one."""
    samples: list[dict[str, Any]]
    has_kernel: bool = True
    also: str | None = None
    """A wider dtype's probe that must agree too, since a narrow dtype rounds differences away."""


_SIZE = 2**13 + 5
_BOUNDS = [{"low": 1, "high": 2}, {"low": -0.3, "high": 0.7}, {"low": -77.7, "high": 0}]
_SCALES = [{}, {"std": 0.02}, {"mean": -1.1, "std": 3.3}]


def _samples(op: str, dtype: str, fields: list[Any], size: int = _SIZE) -> list[dict[str, Any]]:
    return [{"op": op, "dtype": dtype, "shape": [size], **each} for each in fields]


def _float_probes(dtype: str, digests: str) -> Iterator[tuple[str, Probe]]:
    kinds = {
        "rand": (_samples("rand", dtype, [{}]), True),
        "bounded rand": (_samples("rand", dtype, _BOUNDS), True),
        "randn": (_samples("randn", dtype, _SCALES), dtype != "float64"),
        "short randn": (_samples("randn", dtype, _SCALES * 8, NORMAL_GROUP - 1), False),
    }
    for (kind, (samples, has_kernel)), digest in zip(kinds.items(), digests.split(), strict=True):
        wider = "float64" if kind == "short randn" else "float32"
        also = None if dtype in (wider, "float64") else f"{kind} {wider}"
        yield f"{kind} {dtype}", Probe(digest, samples, has_kernel, also)


_NARROW = [{"high": 1}, {"low": -3, "high": 50257}, {"high": WIDE_RANGE - 1}]
_WIDE = [{"high": WIDE_RANGE}, {"low": -5, "high": 10**12}, {"low": -(2**63), "high": 2**63 - 1}]
PROBES = dict(
    [
        *_float_probes("float16", "32f74c612ee5 1d5f3962a0c6 cc63dd98ffc0 3556ccc80712"),
        *_float_probes("bfloat16", "cf225db9d845 9398eb639d45 59bb10334852 6ac6aec93286"),
        *_float_probes("float32", "d6997e5ded0c 1505ec0e45f2 e2930e392c66 7f3bfbbe6760"),
        *_float_probes("float64", "4a32e6ff5a0e 833411528e46 c4cff4d7e81b 508955fc3a5b"),
        ("randint", Probe("197e1fcc5342", _samples("randint", "int64", _NARROW))),
        ("wide randint", Probe("c573126ba3e3", _samples("randint", "int64", _WIDE))),
        (
            "bernoulli",
            Probe(
                "a6f116681132", _samples("bernoulli", "bool", [{"p": p} for p in (0, 1, 0.3, 0.9)])
            ),
        ),
        ("randperm", Probe("ca3040aadea6", _samples("randperm", "int64", [{"n": _SIZE}]))),
    ]
)
_INVERSION_DIGEST = "a8791e20bd5e"
"""As a probe's digest, for `trunc_normal` without rounds. Builds of torch differ in `erfinv`."""
_failed_kernels: set[str] = set()


def kind_of(spec: Draw) -> str:
    """The name of the probe that covers a spec."""
    spec = spec.underlying
    if type(spec) is Rand:
        bounded = "" if (spec.low, spec.high) == (0, 1) else "bounded "
        return f"{bounded}rand {float_drawn_as(spec)}"
    if type(spec) is Randn:
        short = "short " if spec.numel * spec.resolved_dtype.components < NORMAL_GROUP else ""
        return f"{short}randn {float_drawn_as(spec)}"
    if type(spec) is Randint and spec.high - spec.low >= WIDE_RANGE:
        return "wide randint"
    return spec.op


def can_jump(spec: Draw) -> bool:
    return _layout_holds(kind_of(spec))


def draws_reference_stream(spec: Draw) -> bool:
    is_inverted = isinstance(spec, TruncNormal) and not spec.rounds
    return _torch_agrees(kind_of(spec)) and (not is_inverted or _inversion_agrees())


def has_kernel(spec: Draw) -> bool:
    """Whether our kernel makes this draw. The first call for a kind loads or compiles it."""
    return _kernel_agrees(kind_of(spec))


def expects_kernel(spec: Draw) -> bool:
    """`has_kernel`, without loading one: until then it is presumed to be right."""
    return _expects_kernel(kind_of(spec))


def _expects_kernel(kind: str) -> bool:
    return PROBES[kind].has_kernel and _torch_agrees(kind) and kind not in _failed_kernels


def report() -> dict[str, str]:
    """Who makes each kind of draw. A kernel that is not yet loaded is presumed to be right."""

    def maker(kind: str) -> str:
        if not _layout_holds(kind):
            return "torch, whole"
        return "tensorwell" if _expects_kernel(kind) else "torch"

    return {kind: maker(kind) for kind in PROBES}


@cache
def _layout_holds(kind: str) -> bool:
    """Whether draws of awkward sizes, each made in two pieces, equal torch's own sequence."""
    samples = PROBES[kind].samples[-2:]
    sizes = (1, 3, 1, 2, 15, 5) if kind.startswith("short") else (16, 17, 47, 700, 32)
    specs = [
        {**sample, "shape": [size], **({"n": size} if "n" in sample else {})}
        for sample in samples
        for size in sizes
    ]
    request, generator = _request(specs), torch.Generator().manual_seed(1)
    try:
        stream = Stream(seeded(1))
        for index, place in locate(request, request.draws).items():
            spec = request.draws[index]
            ours = _drawn_by_us(Located(spec, place.layout, place.start, stream), use_kernel=False)
            if not torch.equal(ours, _drawn_by_torch(spec, generator)):
                return False
    except (RuntimeError, ValueError):  # The generator's saved state has another format.
        return False
    return True


@cache
def _torch_agrees(kind: str) -> bool:
    probe = PROBES[kind]
    if not _layout_holds(kind) or (probe.also and not _torch_agrees(probe.also)):
        return False
    return torch_digest(kind) == probe.digest


@cache
def _inversion_agrees() -> bool:
    return _inversion_digest() == _INVERSION_DIGEST


def _inversion_digest() -> str:
    fields = [{}, {"mean": -1.1, "std": 0.02}]
    dtypes = "float16", "bfloat16", "float32", "float64"
    samples = [sample for dtype in dtypes for sample in _samples("trunc_normal", dtype, fields)]
    generator, digest = generator_at(_edge_stream(), 0), hashlib.sha256()
    for spec in _request(samples).draws.values():
        digest.update(_drawn_by_torch(spec, generator).numpy().data)
    return digest.hexdigest()[:12]


def torch_digest(kind: str) -> str:
    # A long sample starts on the edge words again, and short ones follow on from each other.
    generator, digest = generator_at(_edge_stream(), 0), hashlib.sha256()
    for spec in _request(PROBES[kind].samples).draws.values():
        if spec.numel == _SIZE:
            generator = generator_at(_edge_stream(), 0)
        digest.update(_drawn_by_torch(spec, generator).numpy().data)
    return digest.hexdigest()[:12]


@cache
def _kernel_agrees(kind: str) -> bool:
    probe, digest = PROBES[kind], hashlib.sha256()
    if not (probe.has_kernel and _torch_agrees(kind)):
        return False
    for spec in _request(probe.samples).draws.values():
        located = Located(spec, layout_of(spec), Start(), _edge_stream())
        digest.update(_drawn_by_us(located, use_kernel=True).numpy().data)
    if digest.hexdigest()[:12] != probe.digest:
        _failed_kernels.add(kind)
        logging.getLogger("tensorwell").warning(
            "our kernel for %s is wrong here; using torch", kind
        )
    return kind not in _failed_kernels and (not probe.also or _kernel_agrees(probe.also))


def _request(specs: list[dict[str, Any]]) -> TensorRequest:
    return validate_request({"tensors": [{"name": str(k), **s} for k, s in enumerate(specs)]})


def _drawn_by_torch(spec: Draw, generator: torch.Generator) -> Tensor:
    dtype, draw = torch_call(spec)
    draw(numbers := torch.empty(spec.numel, dtype=TORCH[dtype]), generator)
    return numbers.view(torch.uint8)


def _drawn_by_us(draw: Located, use_kernel: bool) -> Tensor:
    count, width = draw.spec.numel, draw.spec.resolved_dtype.byte_length
    source = draw_source(draw, CancelToken(), use_kernel)
    out = torch.empty(count * width, dtype=torch.uint8)
    for position, piece in Patch.whole(count).pieces(count // 2 + 1):
        source(piece, out[position * width :][: piece.size * width])
    return out


def _edge_stream() -> Stream:
    return Stream(_edge_state())


@cache
def _edge_state() -> State:
    """A state whose next words are the edge cases of the kernels' rounding and branches."""
    eighths = [(k << 21) + nudge for k in range(1, 8) for nudge in (-1, 0, 1)]
    root_half = [0x4AFB0C, 0x4AFB0D, 0x4AFB0E]  # 1 minus these, over 2^24, is about sqrt(1/2).
    edges = np.array([0, 1, 2**24 - 2, 2**32 - 1, *eighths, *root_half], np.uint32)
    mixed = edges[[(k + k // 29) % len(edges) for k in range(STATE_WORDS - 64)]]
    tempered = np.concatenate([np.repeat(edges[[0, 3]], 32), mixed])
    return State(-1, np.roll(_untempered(tempered), 1))


def _untempered(words: np.ndarray) -> np.ndarray:
    """Undoes tempering's four steps. Each round of a step recovers more of the bits."""
    everything = 2**32 - 1
    for shift, mask in ((-18, everything), (15, 0xEFC60000), (7, 0x9D2C5680), (-11, everything)):
        tempered = words
        for _ in range(32 // abs(shift)):
            words = tempered ^ (words << shift if shift > 0 else words >> -shift) & np.uint32(mask)
    return words
