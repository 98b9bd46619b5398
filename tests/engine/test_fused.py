"""The fused kernel with no GPU: run by Triton's interpreter, and compiled ahead of time."""

import os
import random
import re
import subprocess
import sys

import pytest
import torch

from tensorwell_app.engine import cards
from tensorwell_app.engine.generators import portable
from tensorwell_app.engine.generators.portable import fused
from tensorwell_app.engine.generators.portable.rules import Key, rule_of
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.patches import Patch
from tests.support.files import one, plan_of, read
from tests.support.oracle import RANDOM_OPS, TAGS
from tests.support.requests import has_meaning, random_specs
from tests.support.server import ROOT, environment

pytest.importorskip("triton", reason="Triton comes only with torch's CUDA wheels")
pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")

CPU = torch.device("cpu")
PATCHES = [
    Patch(0, 1, 1, 1),
    Patch(2**32 - 515, 1, 1031, 1031),
    Patch(2**32 - 1001, 29, 7, 101),
    Patch(2**34 - 398, 9, 5, 100),
    Patch(2**62 + 3, 11, 1, 2**33 + 1),
]
EDGES = [
    {"op": "randint", "dtype": "uint32", "high": 2**32},
    {"op": "randint", "dtype": "int64", "low": -1, "high": 2**32},
    {"op": "randint", "dtype": "int64", "low": -(2**63), "high": 2**63},
    {"op": "randint", "dtype": "uint64", "high": 2**64},
    {"op": "randint", "dtype": "uint64", "low": 5, "high": 2**64 - 77},
    {"op": "bernoulli", "p": 0},
    {"op": "bernoulli", "p": 1},
    *({"op": "rand", "dtype": d, "low": 100, "high": 101} for d in ("float16", "bfloat16")),
    *({"op": "randn", "dtype": d, "std": 1e-39} for d in ("float32", "bfloat16")),
    {"op": "randn", "dtype": "float16", "std": 1e-6},
    {"op": "randn", "std": 0, "mean": -0.0},
]
# Triton reads this as it is imported, so the tests that need it get a process of their own.
IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def draw_of(spec):
    sized = {key: value for key, value in spec.items() if key not in ("split", "overwrite")}
    return validate_request({"rng": "portable", "tensors": [sized]}).draws[0]


def variant_of(draw):
    return fused.variant_of(draw, rule_of(draw))


def taken_draws():
    rng = random.Random(0)
    pairs = [(op, dtype) for op in RANDOM_OPS for dtype in TAGS if has_meaning(op, dtype)]
    specs = [spec for op, dtype in pairs for spec in random_specs(rng, "x", op, dtype)]
    specs += [{"name": "x", "shape": [9], **edge} for edge in EDGES]
    return [draw for draw in map(draw_of, specs) if variant_of(draw)]


def made(source, patch, width):
    """With a margin on each side, which shows a write outside the patch."""
    out = torch.full((patch.size * width + 128,), 0xA5, dtype=torch.uint8)
    source(patch, out[64:-64])
    return out.numpy().tobytes()


if IS_INTERPRETED:

    @pytest.mark.parametrize("draw", taken_draws(), ids=lambda d: f"{d.op} {d.resolved_dtype}")
    def test_interpreted_it_gives_the_cpu_kernels_bytes(draw):
        given = draw, rule_of(draw), Key(2**64 - 2**31 + 5, 2**31 + 9)
        ours, theirs = fused.source(*given, CPU), portable.by_kernel(*given)
        width = draw.resolved_dtype.byte_length
        for patch in PATCHES:
            assert made(ours, patch, width) == made(theirs, patch, width), patch

    def test_interpreted_it_passes_the_probes_and_then_serves_requests(monkeypatch):
        shards = {"sections": 3, "dim": 1}
        spec = one("randn", shape=[40, 50], dtype="bfloat16", split=shards)
        plan = plan_of({"rng": "portable", "seed": 3, **spec})
        wanted = read(plan)
        assert cards.check_portable("cpu") == "fused"
        # With the other two ways gone, only the fused kernel can make the file.
        monkeypatch.setattr(portable, "by_kernel", lambda *given: portable.on_gpu(*given, CPU))
        monkeypatch.delattr(portable, "by_tensor_ops")
        assert read(plan, block_bytes=1000) == wanted

else:

    def test_it_equals_the_cpu_under_tritons_interpreter():
        command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "test_interpreted"]
        run = subprocess.run(
            command, env=environment(TRITON_INTERPRET="1"), cwd=ROOT, capture_output=True, text=True
        )
        assert f"{len(taken_draws()) + 1} passed" in run.stdout, run.stdout[-4000:]
        assert run.returncode == 0


def test_it_takes_the_common_draws():
    floats = ["float64", "float32", "float16", "bfloat16", "complex64"]
    common = {(op, dtype) for op in ("rand", "randn") for dtype in floats}
    common |= {("randint", dtype) for dtype in ("int64", "int32", "int16", "uint8", "bool")}
    common |= {("bernoulli", dtype) for dtype in ("bool", "float32", "bfloat16", "int64")}
    assert common <= {(draw.op, draw.resolved_dtype.value) for draw in taken_draws()}


def test_the_probes_run_every_variant():
    assert set(map(variant_of, cards.probes())) - {None} == set(map(variant_of, taken_draws()))


@pytest.mark.parametrize("capability", [80, 90])
def test_it_compiles_with_each_float_step_rounded_by_itself(capability, tmp_path, monkeypatch):
    from tests.support.triton_compile import compiled

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    instructions = set()
    for variant in set(map(variant_of, taken_draws())):
        stages = compiled(variant, capability)
        assert stages["cubin"]
        assert f".target sm_{capability}" in stages["ptx"]
        instructions.update(re.findall(r"^\s+(?:@\S+\s+)?([a-z][\w.]*)", stages["ptx"], re.M))
    # Some Triton releases convert two values in one instruction, which rounds each the same way.
    instructions = {name.replace("cvt.rn.f16x2.", "cvt.rn.f16.") for name in instructions}
    on_floats = {name for name in instructions if re.search(r"\.b?f(16|32|64)", name)}
    exact = {name for name in on_floats if re.fullmatch(r"(mov|selp|setp\.\w+)\.f\d+", name)}
    # The assembler may fuse an add and a multiply unless they name their rounding, as these do.
    assert on_floats - exact == {
        *(f"{step}.rn.{real}" for step in ("add", "mul") for real in ("f32", "f64")),
        *("cvt.rn.f32.u32", "cvt.rn.f64.u64", "cvt.rn.f16.f32", "cvt.f64.f32"),
    }
