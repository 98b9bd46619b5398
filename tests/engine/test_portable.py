import hashlib
import json
import random
import struct
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
import torch

from tensorwell_app.engine.generators import portable
from tensorwell_app.engine.generators.philox import philox
from tensorwell_app.engine.generators.portable import rules, tensor_ops
from tensorwell_schemas.limits import Limits
from tests.support import portable_reference as reference
from tests.support.files import data_of, one, opened, plan_of, read
from tests.support.oracle import RANDOM_OPS, TAGS
from tests.support.requests import has_meaning, random_request, random_specs
from tests.support.server import ROOT, environment

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
GOLDEN = json.loads(Path(__file__).with_name("portable_golden.json").read_bytes())
CPU = torch.device("cpu")


@pytest.fixture(params=["kernel", "tensor ops"])
def implementation(request, monkeypatch):
    """Runs the GPU's implementation on the CPU, in the kernel's place."""
    if request.param == "tensor ops":
        monkeypatch.setattr(
            portable, "by_kernel", lambda *given: portable.by_tensor_ops(*given, CPU)
        )


@pytest.mark.parametrize(
    ("counter", "key", "answer"),
    [
        ("00000000 " * 4, "00000000 " * 2, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (
            "243f6a88 85a308d3 13198a2e 03707344",
            "a4093822 299f31d0",
            "d16cfe09 94fdcceb 5001e420 24126ea1",
        ),
    ],
)
def test_philox_gives_random123s_known_answers(counter, key, answer):
    counter, key, answer = (
        [int(word, 16) for word in text.split()] for text in (counter, key, answer)
    )
    block, stream, seed = np.array([*counter, *key], np.uint32).view(np.uint64)
    words = np.array(numba.njit(philox)(block, stream, seed), np.uint64).astype(np.uint32)
    blocks = torch.tensor(block.astype(np.int64))[None]
    assert words.tolist() == list(reference.philox(counter, key)) == answer
    assert tensor_ops.philox(rules.Key(int(seed), int(stream)), blocks)[0].tolist() == answer


@pytest.mark.parametrize("op", [op for op in RANDOM_OPS if has_meaning(op, "float32")])
def test_every_dtype_and_split_follows_the_docs(op, implementation):
    rng = random.Random(op)
    for dtype in (dtype for dtype in TAGS if has_meaning(op, dtype)):
        specs = [spec for name in ("a", "é", "c") for spec in random_specs(rng, name, op, dtype)]
        request = {"rng": "portable", "seed": rng.randrange(2**64), "tensors": specs}
        assert opened(read(plan_of(request))) == reference.expected(request), request


@pytest.mark.parametrize("seed", range(5))
def test_mixed_requests_follow_the_docs_at_any_block_size(seed):
    rng = random.Random(seed)
    for _ in range(8):
        request = random_request(rng, rng="portable")
        file = read(plan_of(request), block_bytes=rng.choice([0, 24, 100]))
        assert opened(file) == reference.expected(request), request


@pytest.mark.parametrize(
    ("low", "high", "dtype", "code"),
    [
        (0, 2**32, "uint32", "I"),
        (-1, 2**32, "int64", "q"),
        (-(2**63), 2**63, "int64", "q"),
        (0, 2**64, "uint64", "Q"),
        (5, 2**64 - 77, "uint64", "Q"),
        (2**63, 2**63 + 1, "float64", "d"),
    ],
)
def test_randint_spans_all_64_bits(low, high, dtype, code, implementation):
    request = one("randint", shape=[300], low=low, high=high, dtype=dtype, seed=1)
    source = reference.Reference(request["tensors"][0], 0)
    drawn = struct.unpack(f"<300{code}", data_of({**request, "rng": "portable"}))
    assert list(drawn) == [source.element(i) for i in range(300)]


@pytest.mark.parametrize("rows", [2**17, 2**46])
@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("rand", "float32"),
        ("randn", "float64"),
        ("rand", "complex64"),
        ("randint", "int64"),
        ("randperm", "int64"),
    ],
)
def test_ranges_and_shards_are_right_past_element_2_to_the_32(op, dtype, rows, implementation):
    rng, columns, unlimited = random.Random(op), 100_003, Limits(max_generated_bytes=2**70)
    extra = {"randint": {"high": 2**40}, "randperm": {"n": rows * columns}}.get(op, {})
    shard = {"indices": [77, 80], "dim": 1, "take": 1}
    for split, first, run in ((None, 0, columns), (shard, 77, 3)):
        request = one(op, shape=[rows, columns], dtype=dtype, split=split, **extra)
        plan = plan_of({**request, "rng": "portable", "seed": 5}, limits=unlimited)
        source, width = reference.Reference(request["tensors"][0], 5), np.dtype(dtype).itemsize
        for at in (
            min(2**32 - 9, rows * run - 20),
            rng.randrange(rows * run - 20),
            rows * run - 20,
        ):
            start = len(plan.header) + at * width
            places = (divmod(position, run) for position in range(at, at + 20))
            wanted = [source.element(row * columns + first + column) for row, column in places]
            assert np.frombuffer(read(plan, start, start + 20 * width), dtype).tolist() == wanted


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda golden: golden["spec"]["name"])
def test_the_output_is_frozen(golden, implementation):
    data = data_of({"rng": "portable", "seed": "12345678901234567890", "tensors": [golden["spec"]]})
    assert hashlib.sha256(data).hexdigest() == golden["sha256"]


def test_the_output_is_the_same_without_vector_instructions():
    plain = {"ATEN_CPU_CAPABILITY": "default", "NUMBA_CPU_NAME": "generic"}
    command = [sys.executable, "-m", "pytest", "-q", f"{__file__}::test_the_output_is_frozen"]
    run = subprocess.run(
        command, env=environment(**plain), cwd=ROOT, capture_output=True, text=True
    )
    assert f"{2 * len(GOLDEN)} passed" in run.stdout, run.stdout


def test_no_knot_depends_on_the_last_digits_of_a_libm():
    exact = np.array(rules.exact_knots())
    for error in (1 - 1e-13, 1 + 1e-13):
        assert np.array_equal((exact * error).astype(np.float32), rules.normal_table()[:, 0])


def test_other_tensors_change_nothing():
    a, b = ({"name": name, "op": "rand", "shape": [4]} for name in "ab")
    alone, both = (
        opened(read(plan_of({"rng": "portable", "seed": 1, "tensors": specs})))
        for specs in ([a], [b, a])
    )
    assert alone["a"] == both["a"] != both["b"]
