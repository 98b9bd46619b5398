"""`copy`, `hidden`, `overwrite` and the ops beside them, against plain torch."""

import base64
import random
import struct

import pytest
import torch

from tensorwell_app.engine import Reader
from tests.support.files import data_of, one, opened, plan_of, read
from tests.support.oracle import expected
from tests.support.requests import WAYS, random_split

FLOATS = ["float64", "float32", "bfloat16", "float16", "float8_e4m3fn", "float8_e5m2"]


def copy(name, of, **fields):
    return {"name": name, "op": "copy", "of": of, **fields}


def ranges(rng, numel, count):
    edges = sorted(rng.randint(0, numel) for _ in range(2 * count))
    pairs = zip(edges[::2], edges[1::2], strict=True)
    return [{"start": a, "stop": b, "fill_value": rng.uniform(-9, 9)} for a, b in pairs]


@pytest.mark.parametrize("seed", range(8))
def test_chains_of_casts_and_overwrites_equal_torch_in_any_split_and_range(seed, maker):
    rng, shape = random.Random(seed), [130, 170]
    specs = [
        {"name": "unused", "op": "randperm", "n": 999, "dtype": "int64", "hidden": True},
        {"name": "a", "op": "randn", "shape": shape, "dtype": rng.choice(FLOATS), "hidden": True},
        {"name": "b", "op": "rand", "shape": shape, "dtype": rng.choice(FLOATS)},
    ]
    for number in range(8):
        spec = copy(f"c{number}", rng.choice(specs[1:])["name"], dtype=rng.choice(FLOATS))
        spec["shape"] = shape[:: rng.choice([1, -1])]
        spec["overwrite"] = ranges(rng, 130 * 170, rng.choice([0, 1, 3, 200]))
        many = {"sections": 20, "dim": 1}
        spec["split"] = rng.choice([None, many, random_split(rng, spec["shape"], rng.choice(WAYS))])
        specs.append(spec)
    request = {"seed": seed, "tensors": specs}
    plan = plan_of(request)
    file = read(plan, block_bytes=rng.choice([0, 3000]), threads=rng.randint(1, 3))
    assert opened(file) == expected(request)
    for start in (rng.randrange(plan.size) for _ in range(10)):
        assert read(plan, start, stop := min(start + 5000, plan.size)) == file[start:stop]


def test_a_long_chain_of_plain_copies_collapses():
    specs = [{"name": "0", "op": "arange", "end": 2, "hidden": True}]
    specs += [copy(str(k + 1), str(k), hidden=k < 19_999) for k in range(20_000)]
    assert data_of({"tensors": specs}) == struct.pack("<2q", 0, 1)


def test_a_hidden_draw_of_any_size_costs_one_jump_and_a_copy_costs_what_its_original_does():
    huge = {"name": "huge", "op": "randn", "shape": [2**60], "hidden": True}
    order = {"name": "order", "op": "randperm", "n": 1000, "hidden": True}
    first = copy("x", "order", split={"size": 10, "take": 0})
    plan = plan_of({"seed": 0, "tensors": [huge, order, first]})
    assert Reader(plan, 0, plan.size).cost[1:] == (2**20 + 7920, 8000)
    assert len(set(struct.unpack("<10q", read(plan, len(plan.header))))) == 10


def test_a_cast_gives_the_one_nan_and_a_plain_copy_keeps_the_bits():
    data = bytes.fromhex("0100c0ff 0000803f 000080ff")
    original = one("bytes", shape=[3], dtype="float32", data=base64.encodebytes(data).decode())
    specs = [*original["tensors"], copy("same", "x"), copy("half", "x", dtype="float16")]
    tensors = opened(read(plan_of({"tensors": specs})))
    assert (tensors["same"]["hex"], tensors["half"]["hex"]) == (data.hex(), "007e003c00fc")


def test_integer_linspace_equals_torchs_for_any_step():
    rng, specs = random.Random(0), []
    for number in range(1500):
        start, end = (rng.randint(-(size := 10 ** rng.randint(1, 17)), size) for _ in "se")
        steps = rng.randint(3, 60)
        if (end - start) % (steps - 1):
            fields = {"start": start, "end": end, "steps": steps, "dtype": "int64"}
            specs.append({"name": str(number), "op": "linspace", **fields})
    fused = torch.backends.cpu.get_cpu_capability() != "DEFAULT"
    assert opened(read(plan_of({"tensors": specs}))) == expected({"tensors": specs}) or not fused
    assert data_of(one("linspace", start=0, end=5, steps=3, dtype="uint8")) == bytes([0, 2, 5])


@pytest.mark.parametrize(
    ("dtype", "code", "end"), [("int64", "q", 2**63 - 1), ("uint64", "Q", 2**64 - 1)]
)
def test_integer_linspace_never_wraps_at_the_end_of_its_dtype(dtype, code, end):
    values = struct.unpack(
        f"<3{code}", data_of(one("linspace", start=0, end=end, steps=3, dtype=dtype))
    )
    assert values == (0, (end + 1) // 2, (end + 1) - (end + 1) // 2**53)


@pytest.mark.parametrize("p", [0, 1e-3, 0.5, 1])
def test_bernoulli_is_torchs(p, maker):
    theirs = torch.empty(50_001, dtype=torch.bool)
    theirs.bernoulli_(p, generator=torch.Generator().manual_seed(1))
    assert data_of(one("bernoulli", shape=[50_001], p=p, seed=1)) == theirs.numpy().tobytes()
