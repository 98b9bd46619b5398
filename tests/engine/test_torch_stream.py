"""torch's CPU stream, entered in the middle, beside plain torch calls."""

import math
import random
import subprocess
import sys

import numpy as np
import pytest
import torch

from tensorwell_app.engine import Reader
from tensorwell_app.engine.generators.torch_cpu import kernels, layout, probes
from tensorwell_app.engine.generators.torch_cpu.cost import JUMP_BYTES
from tensorwell_schemas.limits import Limits
from tests.support.files import data_of, one, opened, plan_of, read
from tests.support.oracle import TAGS, expected
from tests.support.requests import has_meaning, random_split
from tests.support.server import ROOT, environment

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
MIB = 2**20


@pytest.fixture
def fresh_probes():
    def forget():
        for cached in (probes._layout_holds, probes._torch_agrees, probes._kernel_agrees):
            cached.cache_clear()
        probes._failed_kernels.clear()

    forget()
    yield
    forget()


def random_draw(rng, name):
    op = rng.choice(["rand", "randn", "randn", "randint", "randperm", "bernoulli"])
    dtypes = [d for d in TAGS if has_meaning(op, d, "torch") and not d.startswith("q")]
    shape = [rng.choice([1, 2, 3, 5, 16, 23, 90]), rng.choice([1, 1, 2, 7, 15, 17, 48, 611])]
    spec = {"name": name, "op": op, "shape": shape, "dtype": rng.choice(dtypes)}
    if op == "randperm":
        spec |= {"n": math.prod(shape), "dtype": rng.choice(["int64", "int32", "float32"])}
    elif op == "bernoulli":
        spec["p"] = rng.random()
    elif op == "randint" and rng.random() < 0.5:
        spec |= {"low": -3, "high": rng.choice([2**28 - 4, 2**28 - 3, 2**62]), "dtype": "int64"}
    elif op == "randint":
        spec["high"] = 2 if spec["dtype"] == "bool" else 7
    elif rng.random() < 0.5:
        low, size = rng.uniform(-4, 4), rng.uniform(2, 5)
        spec |= {"low": low, "high": low + size} if op == "rand" else {"mean": low, "std": size}
    if rng.random() < 0.6:
        many = {"sections": rng.choice([20, 40]), "dim": 1}
        spec["split"] = many if rng.random() < 0.2 else random_split(rng, shape, "indices")
    return {**spec, "seed": rng.randrange(3)} if rng.random() < 0.15 else spec


@pytest.mark.parametrize("seed", range(12))
def test_any_range_of_any_shard_equals_plain_torch(seed, maker):
    rng = random.Random(seed)
    for _ in range(6):
        request = {"seed": seed, "tensors": [random_draw(rng, f"t{k}") for k in range(10)]}
        plan = plan_of(request)
        file = read(plan, block_bytes=rng.choice([0, 1000, 20_000]), threads=rng.randint(1, 4))
        assert opened(file) == expected(request), request
        for _ in range(8):
            start = rng.randint(len(plan.header), plan.size)
            stop = min(start + rng.choice([1, 70, 9000]), plan.size)
            assert read(plan, start, stop) == file[start:stop], request


def test_short_normal_draws_hand_on_their_spare_number_across_other_draws(maker):
    rng, specs = random.Random(0), []
    for number in range(60):
        op, size = rng.choice(
            [("randn", rng.randint(0, 15))] * 3 + [("rand", 40_000), ("randn", 17)]
        )
        dtype = rng.choice(["float32", "float64", "bfloat16"])
        specs.append({"name": str(number), "op": op, "shape": [size], "dtype": dtype})
    request = {"seed": 2, "tensors": specs}
    assert opened(read(plan_of(request))) == expected(request)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2fnuz"])
@pytest.mark.parametrize(
    "fields", [{"std": 1e-6}, {"std": 0.01}, {"std": 20}, {"low": -1e-2, "high": 0}]
)
def test_narrow_floats_round_as_torch_rounds_them(dtype, fields, maker):
    op = "randn" if "std" in fields else "rand"
    request = {"seed": 0, **one(op, shape=[200_000], dtype=dtype, **fields)}
    assert opened(read(plan_of(request))) == expected(request)


def test_rows_that_are_a_jump_apart_equal_plain_torch(maker):
    shard = {"indices": [2**23 + 5, 2**23 + 45], "dim": 1, "take": 1}
    request = {"seed": 0, **one("randn", shape=[3, 2**23 + 99], dtype="float32", split=shard)}
    assert opened(read(plan_of(request), threads=2, block_bytes=100)) == expected(request)


@pytest.mark.parametrize(
    ("op", "dtype", "fields"),
    [
        ("randn", "float32", {}),
        ("randn", "bfloat16", {}),
        ("randn", "complex64", {}),
        ("rand", "float64", {}),
        ("randint", "float16", {"low": -9, "high": 9}),
        ("randint", "int64", {"high": 2**40}),
    ],
)
def test_long_narrow_columns_equal_plain_torch(op, dtype, fields):
    split = {"lengths": [1, 3, 15, 7, 1], "dim": 1}
    request = {"seed": 0, **one(op, shape=[5003, 27], dtype=dtype, split=split, **fields)}
    assert opened(read(plan_of(request), threads=2, block_bytes=50_000)) == expected(request)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("float32", -(2**24), 2**24),
        ("float16", -2048, 2049),
        ("bfloat16", -256, 257),
        ("float8_e4m3fn", -16, 17),
        ("float8_e5m2fnuz", -8, 9),
        ("bfloat16", 2**40, 2**40 + 1),
    ],
)
@pytest.mark.filterwarnings("ignore:.* is out of bounds")
def test_integers_that_a_kernel_stores_as_floats_equal_plain_torch(dtype, low, high):
    request = {"seed": 0, **one("randint", shape=[20_000], dtype=dtype, low=low, high=high)}
    assert opened(read(plan_of(request))) == expected(request)


def test_thousands_of_column_parts_are_made_in_bands():
    spec = one("rand", shape=[4096, 3000], dtype="float32", seed=0, split={"size": 1, "dim": 1})
    plan = plan_of(spec)
    whole = torch.rand(4096, 3000, generator=torch.Generator().manual_seed(0))
    assert data_of(spec) == whole.T.contiguous().numpy().tobytes()
    assert Reader(plan, 0, plan.size).cost[1:] == (0, 16 * MIB)


def test_a_long_permutation_takes_the_words_that_torch_takes():
    generator, n = torch.Generator().manual_seed(0), layout.LONG_PERMUTATION
    specs = [{"name": str(k), "op": "randperm", "n": k} for k in (n - 1, n)]
    for spec in specs:  # With a stride of 0, torch does all the drawing in one element of memory.
        out = torch.empty(1, dtype=torch.int64).expand(spec["n"])
        torch.randperm(spec["n"], generator=generator, out=out)
    plan = plan_of({"seed": 0, "tensors": [*specs, {"name": "x", "op": "rand", "shape": [4]}]})
    assert read(plan, plan.size - 16) == torch.rand(4, generator=generator).numpy().tobytes()


def test_a_long_permutation_is_shuffled_inside_out(monkeypatch):
    n, generator = 300_000, torch.Generator().manual_seed(0)
    assert probes.has_kernel(plan_of(one("randperm", n=n)).request.tensors[0])
    words = torch.empty(n, dtype=torch.int64).random_(-(2**63), None, generator=generator)
    wanted = list(range(n))
    for place, word in enumerate(words.tolist()):
        other = word % 2**64 % (place + 1)
        wanted[place], wanted[other] = wanted[other], place
    monkeypatch.setattr(layout, "LONG_PERMUTATION", n)
    assert data_of(one("randperm", n=n, seed=0)) == torch.tensor(wanted).numpy().tobytes()


def cost_of(specs, start=0, stop=None):
    plan = plan_of({"seed": 0, "tensors": specs}, limits=Limits(max_generated_bytes=2**50))
    return Reader(plan, *slice(start, stop).indices(plan.size)[:2]).cost


def test_a_whole_file_drops_nothing_whatever_its_order():
    ragged = [{"name": str(n), "op": "randn", "shape": [n]} for n in (2**31 + 1, 4)]
    layers = [
        {"name": str(k), "op": "rand", "shape": [3 if k % 2 else 2**22]} for k in range(40_000)
    ]
    columns = one("randn", shape=[2**17, 2**17], split={"sections": 100, "dim": 1})["tensors"]
    assert [cost_of(specs).dropped for specs in (ragged, layers, columns)] == [0, 0, 0]


def test_the_end_of_a_huge_draw_costs_one_jump():
    specs = one("randn", shape=[2**32], dtype="bfloat16")["tensors"]
    assert cost_of(specs, -4 * MIB) == (JUMP_BYTES, 0, 0)


def test_two_bytes_astride_two_column_parts_cost_two_jumps_and_no_memory():
    specs = one("rand", shape=[16384, 16384], split={"sections": 2, "dim": 1})["tensors"]
    cost = cost_of(specs, -(2**29) - 1, -(2**29) + 1)
    assert (cost.extra <= 2 * JUMP_BYTES, cost.held) == (True, 0)


def test_a_column_shard_and_part_of_a_permutation_count_what_they_drop():
    shard = one("rand", shape=[10, 100], split={"sections": 4, "dim": 1, "take": 0})["tensors"]
    assert cost_of(shard) == (9 * 75 * 4, 9 * 75 * 4, 0)
    assert cost_of(one("randperm", n=1000)["tensors"], -80) == (7920, 7920, 8000)


def test_a_torch_that_uses_its_words_otherwise_draws_each_tensor_whole(monkeypatch, fresh_probes):
    monkeypatch.setattr(layout, "PAIR_WORDS", 6)
    assert probes.report()["short randn float32"] == "torch, whole"
    rng, short = random.Random(0), one("randn", shape=[3], dtype="float32")["tensors"]
    for _ in range(10):
        request = {"seed": 1, "tensors": [*(random_draw(rng, f"t{k}") for k in range(8)), *short]}
        plan = plan_of(request)
        file = read(plan, block_bytes=5000, threads=3)
        assert opened(file) == expected(request), request
        assert read(plan, start := rng.randrange(plan.size)) == file[start:]


def test_a_torch_that_hands_bernoulli_to_another_library_is_followed(monkeypatch, fresh_probes):
    def by_another_library(tensor, p, generator):
        # As torch's path through MKL does, this takes one seed from the generator and nothing more.
        seed = int(torch.randint(2**24, (), generator=generator))
        return tensor.copy_(torch.from_numpy(np.random.default_rng(seed).random(tensor.shape) < p))

    monkeypatch.setattr(torch.Tensor, "bernoulli_", by_another_library)
    mask = {"name": "mask", "op": "bernoulli", "p": 0.3, "shape": [200, 100], "dtype": "bool"}
    request = {"seed": 1, "tensors": [mask, *one("rand", shape=[9], dtype="float32")["tensors"]]}
    plan = plan_of(request)
    file = read(plan, block_bytes=5000, threads=3)
    assert opened(file) == expected(request)
    assert read(plan, plan.size - 777) == file[-777:]
    assert probes.report()["bernoulli"] == "torch, whole"
    assert not probes.draws_reference_stream(plan.request.tensors[0])


def test_a_kernel_that_gives_other_bytes_is_not_used(monkeypatch, fresh_probes, caplog):
    monkeypatch.setattr(kernels, "shuffle_forward", lambda *given: None)
    request = {"seed": 0, **one("randperm", n=50_000, dtype="int64")}
    assert probes.report()["randperm"] == "tensorwell"
    assert opened(read(plan_of(request))) == expected(request)
    assert (probes.report()["randperm"], "randperm is wrong" in caplog.text) == ("torch", True)


def test_every_kernel_is_used_where_torch_draws_the_reference_stream():
    capability = torch.backends.cpu.get_cpu_capability()
    is_reference = torch.__version__.startswith("2.16.") and capability.startswith("AVX")
    for kind, probe in probes.PROBES.items():
        assert probes._layout_holds(kind), kind
        assert probes._torch_agrees(kind) or not is_reference, kind
        assert probes._kernel_agrees(kind) == (probe.has_kernel and probes._torch_agrees(kind)), (
            kind
        )


def test_all_of_this_holds_for_a_torch_without_vector_instructions():
    chosen = "any_range or spare_number or narrow_floats or every_kernel"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", chosen]
    plain = environment(ATEN_CPU_CAPABILITY="default")
    run = subprocess.run(command, env=plain, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
