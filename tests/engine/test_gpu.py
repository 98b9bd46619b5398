"""`pytest -m gpu`. These need torch and pydantic, but no server."""

import random

import pytest
import torch

from tensorwell_app.engine import Engine, Pipeline, Reader, reader
from tensorwell_app.engine.generators import portable
from tensorwell_app.engine.generators.portable import fused
from tensorwell_app.settings import Settings
from tensorwell_schemas.errors import Busy
from tests.support.files import GPU_HOST, one, opened, plan_of, read
from tests.support.oracle import expected
from tests.support.requests import random_request

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental"),
]
SHAPE = [2003, 3001]
COUNT = SHAPE[0] * SHAPE[1]
COLUMNS = {"sections": 3, "dim": 1}


@pytest.fixture(autouse=True)
def small_tensors_on_the_gpu(monkeypatch):
    """Or most of these tests would compare the CPU with itself."""
    monkeypatch.setattr(reader, "_LEAST_FOR_A_GPU", 0)
    monkeypatch.setattr(portable, "is_worth_a_kernel", lambda elements: True)


@pytest.fixture(params=["fused", "torch operations"])
def kernels(request, monkeypatch):
    trusted = {torch.device("cuda:0")} if request.param == "fused" else set()
    monkeypatch.setattr(fused, "trusted", trusted)


def on(device, request, block_bytes=0):
    return read(plan_of({**request, "device": device}, GPU_HOST), block_bytes=block_bytes)


@pytest.mark.parametrize("seed", range(10))
def test_random_requests_equal_plain_torch_on_cuda(seed):
    rng = random.Random(seed)
    for _ in range(20):
        request = random_request(rng, device="cuda")
        file = on("cuda", request, rng.choice([0, 100, 4096]))
        assert opened(file) == expected(request, "cuda"), request


@pytest.mark.parametrize(
    "fields",
    [
        {"op": "rand", "dtype": "float32"},
        {"op": "randn", "dtype": "bfloat16", "std": 0.02},
        {"op": "randint", "dtype": "int32", "high": 2**30},
        {"op": "randperm", "dtype": "int64", "n": COUNT},
    ],
    ids=lambda fields: fields["op"],
)
def test_large_draws_equal_plain_torch_on_cuda(fields):
    first = {"name": "a", "shape": SHAPE, **fields}
    request = {"seed": 42, "tensors": [first, {**first, "name": "b", "split": COLUMNS}]}
    assert opened(on("cuda", request)) == expected(request, "cuda")


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float8_e4m3fn", "qint8"])
@pytest.mark.parametrize(
    "fields",
    [
        {"op": "full", "fill_value": 0.3},
        {"op": "triu", "diagonal": 3},
        {"op": "linspace", "start": -7, "end": 11.1, "steps": COUNT},
        {"op": "arange", "end": (COUNT - 0.5) * 1e-5, "step": 1e-5},
    ],
    ids=lambda fields: fields["op"],
)
def test_computed_ops_are_the_same_as_on_the_cpu(fields, dtype):
    rule = {"scale": 0.1} if dtype == "qint8" else None
    request = one(shape=SHAPE, dtype=dtype, quantization=rule, split=COLUMNS, **fields)
    assert on("cuda", request) == on("cpu", request)


@pytest.mark.parametrize("seed", range(10))
def test_random_portable_requests_are_the_same_as_on_the_cpu(seed, kernels):
    rng = random.Random(seed)
    for _ in range(10):
        request = random_request(rng, rng="portable")
        assert on("cuda", request) == on("cpu", request), request


@pytest.mark.parametrize(
    "fields",
    [
        *({"op": "rand", "low": -3, "high": 0.7, "dtype": d} for d in ("f32", "f64", "bf16")),
        *({"op": "randn", "mean": 1, "std": 0.02, "dtype": d} for d in ("f32", "f64", "f16")),
        {"op": "randn", "std": 1e-39},
        {"op": "bernoulli", "p": 0.3},
        {"op": "randint", "high": 200, "dtype": "uint8"},
        {"op": "randint", "high": 50257},
        {"op": "randint", "low": -5, "high": 2**63},
        {"op": "randperm", "n": COUNT},
    ],
    ids=str,
)
def test_large_portable_draws_are_the_same_as_on_the_cpu(fields, kernels):
    request = {"rng": "portable", "seed": 7, **one(shape=SHAPE, split=COLUMNS, **fields)}
    assert on("cuda", request) == on("cpu", request)


def test_the_card_passes_its_check_with_the_best_kernels():
    engine = Engine(Settings())
    assert engine.host.resolve("cuda") == "cuda:0"
    assert engine.devices.kernels["cuda:0"] == ("fused", "from anywhere")


def test_a_portable_shard_past_element_2_to_the_32_is_the_same_as_on_the_cpu(kernels):
    shard = {"indices": [77, 80], "dim": 1, "take": 1}
    request = {"rng": "portable", "seed": 7, **one("randn", shape=[2**17, 100_003], split=shard)}
    assert on("cuda", request) == on("cpu", request)


def test_a_server_holds_torchs_allocator_to_its_limit():
    engine = Engine(Settings(max_gpu_memory_bytes=2**32))
    try:
        engine.prepare_to_serve()
        for gibibytes in (1, 2, 3):
            torch.empty(gibibytes * 2**30, dtype=torch.uint8, device="cuda")
        assert torch.cuda.memory_reserved() <= 2**32
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_the_work_is_done_on_the_gpu():
    torch.cuda.reset_peak_memory_stats()
    on("cuda", one("arange", end=COUNT))
    assert torch.cuda.max_memory_allocated() >= 8 * 2**20


def test_held_blocks_outlast_the_pinned_pool():
    request = one("arange", end=2**25)
    plan = plan_of({**request, "device": "cuda"}, GPU_HOST)
    assert b"".join(list(Pipeline(Reader(plan, 0, plan.size), 1))) == on("cpu", request)


def test_running_out_of_gpu_memory_is_busy_and_leaves_the_device_usable():
    everything = torch.cuda.get_device_properties(0).total_memory
    plan = plan_of({**one("randperm", n=everything // 8), "device": "cuda"}, GPU_HOST)
    with pytest.raises(Busy):
        Reader(plan, 0, plan.size).claim()
    assert on("cuda", one("ones", shape=[4])) == on("cpu", one("ones", shape=[4]))
