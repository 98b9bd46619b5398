"""Draws on a GPU beside whole ones by plain torch, on the pretend card and a real one."""

import gc
import random
from contextlib import suppress

import pytest
import torch

import tensorwell as tw
from tensorwell_app.engine import Engine, Reader
from tensorwell_app.engine.generators import torch_card
from tensorwell_app.engine.generators.cuda import launches
from tensorwell_app.engine.generators.portable import fused
from tensorwell_app.local import Local
from tensorwell_app.settings import Settings
from tensorwell_schemas.errors import TooLarge
from tests.support.command import tensorwell
from tests.support.files import GPU_HOST, one, opened, plan_of, read
from tests.support.oracle import expected
from tests.support.requests import random_request
from tests.support.server import eventually

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
DRAWS = [
    {"op": "rand", "dtype": "float32", "low": -1, "high": 3},
    {"op": "randn", "dtype": "bfloat16", "std": 0.02},
    {"op": "randn", "dtype": "float64"},
    {"op": "rand", "dtype": "complex64"},
    {"op": "randn", "dtype": "float8_e4m3fn"},
    {"op": "bernoulli", "dtype": "float64", "p": 0.3},
    {"op": "randint", "dtype": "int16", "high": 1000},
    {"op": "randint", "dtype": "int64", "high": 2**40},
]


def checked(**settings):
    engine = Engine(Settings(**settings))
    engine.host.resolve("cuda")
    return engine


@pytest.fixture
def engine(any_card):
    engine = checked()
    assert engine.devices.kernels["cuda:0"].torch == "from anywhere"
    return engine


def planned(engine, request):
    return plan_of({"seed": 7, **request, "device": "cuda"}, engine.host)


def test_random_requests_equal_plain_torch(engine):
    rng = random.Random(0)
    for _ in range(60):
        request = random_request(rng, device="cuda")
        file = read(planned(engine, request), block_bytes=rng.choice([0, 100, 4096]))
        assert opened(file) == expected(request, "cuda"), request


def test_ranges_and_shards_equal_slices_of_whole_draws(engine, monkeypatch):
    threads, rng = torch_card.threads_on(torch.device("cuda:0")), random.Random(0)
    monkeypatch.setattr(torch_card, "_WINDOW", 11 * threads)
    shape = [threads // 4 + 1, 101 if threads > 10_000 else 701]
    splits = [
        None,
        {"sections": 3, "dim": 1},
        {"size": 9, "dim": 1},
        {"size": 1, "dim": 1, "take": 5},
    ]
    specs = [{"name": "order", "op": "randperm", "dtype": "int64", "n": 1001}]
    for k, fields in enumerate(DRAWS):
        specs.append({"name": str(k), "shape": shape, "split": splits[k % 4], **fields})
    specs.append({"name": "own", "shape": shape, "seed": 2**64 - 1, **DRAWS[0]})
    request = {"seed": 7, "tensors": specs}
    plan = planned(engine, request)
    file = read(plan)
    assert opened(file) == expected(request, "cuda")
    for _ in range(60):
        start = rng.randrange(plan.size)
        stop = min(start + rng.choice([1, 100, 100_000]), plan.size)
        assert read(plan, start, stop) == file[start:stop], (start, stop)


def test_a_draw_of_four_launches_starts_anywhere_and_so_does_the_next(engine):
    count = launches.LAUNCH_BYTES // 4 * 2 + 12
    generator = torch.Generator("cuda").manual_seed(7)
    plan = planned(engine, {"tensors": [{"name": k, "op": "rand", "shape": [count]} for k in "ab"]})
    for entry, _, _ in plan.parts:
        whole = torch.rand(count, device="cuda", generator=generator)
        for first in (0, *(count * k // 4 - 50 for k in (1, 2, 3)), count - 100):
            start = len(plan.header) + entry.offset + 4 * first
            theirs = whole[first : first + 100].cpu().numpy().tobytes()
            assert engine.reader(plan, start, start + 400).read() == theirs
        del whole


@pytest.mark.parametrize(
    ("fault", "value", "verdict"),
    [
        ("offset_per_call", 8, "whole: a range of float64 rand differs"),
        ("skips_for_a_cut_draw", False, "whole past 2 GiB: a range of int64 randint differs"),
    ],
)
def test_a_card_that_fails_the_proof_makes_whole_draws(card, caplog, fault, value, verdict):
    setattr(card, fault, value)
    engine = checked()
    assert caplog.messages == [f"cuda:0 makes torch's draws {verdict}"]
    for shape in ([100, 300], [1000, 300]):
        first = {"name": "a", "op": "rand", "dtype": "float32", "shape": shape}
        second = {**first, "name": "b", "split": {"sections": 3, "dim": 1, "take": 1}}
        request = {"seed": 7, "tensors": [first, second]}
        assert opened(read(planned(engine, request))) == expected(request, "cuda")
    plan = planned(engine, one("rand", shape=[2**32]))
    with pytest.raises(TooLarge, match="max_gpu_memory_bytes"):
        engine.reader(plan, plan.size - 4, plan.size)


def test_a_file_that_an_earlier_release_drew_on_the_gpu_by_default_still_checks(card, tmp_path):
    request, path = one("rand", shape=[100]), tmp_path / "x.safetensors"
    tw.make({**request, "device": "cuda"}, path)
    assert tensorwell("check", path, "--against", "-", spec=request).returncode == 0


def test_a_failed_read_frees_its_tensor_at_once(card):
    local = Local()
    blocks = local.read(local.plan({"device": "cuda", **one("randperm", n=2**23)}))
    before = card.memory.allocated
    gc.disable()
    try:
        next(blocks), next(blocks)
        card.error = torch.OutOfMemoryError
        with suppress(tw.BusyError):
            list(blocks)
            pytest.fail("every block was made")
        eventually(lambda: card.memory.allocated == before, seconds=5)
    finally:
        gc.enable()


def test_the_proof_keeps_to_the_memory_limit(card, monkeypatch):
    monkeypatch.setattr(launches, "LAUNCH_BYTES", 2**31 - 1)
    kernels = checked(max_gpu_memory_bytes=2**30).devices.kernels["cuda:0"]
    assert kernels.torch.startswith("whole past 2 GiB: max_gpu_memory_bytes")
    assert card.memory.peak <= 2**30


SIDE = 2**12
QUANTISED = {"dtype": "qint8", "quantization": {"scale": 0.1}}
MANY_RANGES = [{"start": 9 * k, "stop": 9 * k + 1, "fill_value": 1} for k in range(20)]


@pytest.mark.parametrize(
    "specs",
    [
        [{"op": "zeros"}],
        [{"op": "zeros", "dtype": "uint8", "overwrite": MANY_RANGES}],
        [{"op": "triu", "dtype": "bool"}],
        [{"op": "arange", "end": SIDE**2 / 2**20, "step": 2**-20, **QUANTISED}],
        [{"op": "linspace", "start": 0, "end": 1, "steps": SIDE**2, "dtype": "float8_e5m2"}],
        [{"op": "logspace", "start": 0, "end": 1, "steps": SIDE**2}],
        [{"op": "rand", **QUANTISED}],
        [{"op": "randn", "dtype": "complex128", "split": {"size": 8, "dim": 1}}],
        [{"op": "randint", "high": 2**40, "dtype": "complex128"}],
        [{"op": "randn", "rng": "portable"}],
        [{"op": "randn", "dtype": "float4_e2m1fn_x2", "rng": "portable"}],
        [{"op": "randint", "high": 2**62 + 1, "rng": "portable", "fused": False}],
        [{"op": "randperm", "n": SIDE**2, "rng": "portable"}],
        [
            {"op": "ones", "dtype": "float64", "hidden": True},
            {"op": "copy", "of": "0", "dtype": "float8_e4m3fn", "shape": None},
        ],
    ],
    ids=lambda specs: " ".join(map(str, specs[-1].values()))[:50],
)
def test_a_block_takes_no_more_memory_than_its_reader_reserves(any_card, monkeypatch, specs):
    specs = [{"name": str(k), "shape": [SIDE, SIDE], **spec} for k, spec in enumerate(specs)]
    gpu, rng = torch.device("cuda:0"), specs[0].pop("rng", "torch")
    monkeypatch.setattr(torch_card, "proved", {gpu: True})
    monkeypatch.setattr(fused, "trusted", {gpu} if specs[0].pop("fused", True) else set())
    plan = plan_of({"seed": 7, "rng": rng, "device": "cuda", "tensors": specs}, GPU_HOST)
    reader = Reader(plan, len(plan.header), plan.size)
    before = 0 if any_card else torch.cuda.memory_allocated()
    if not any_card:
        torch.cuda.reset_peak_memory_stats()
    reader.block(next(reader.ranges()))
    peak = any_card.memory.peak if any_card else torch.cuda.max_memory_allocated()
    assert 0 < peak - before <= reader.memory + 2**21  # torch rounds each allocation up.
