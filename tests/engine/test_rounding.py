"""Casts, literal values and ramps beside plain torch, where rounding is hardest."""

import math
import random

import pytest
import torch

from tensorwell_schemas.etags import revision_of
from tests.support.files import data_of, one, opened, plan_of, read
from tests.support.oracle import expected

NARROW = [
    "float16",
    "bfloat16",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
]
TIE = 1.0004882812509095
rounds_once = pytest.mark.skipif(
    torch.tensor(TIE, dtype=torch.float64).half() == 1, reason="this torch rounds through float32"
)
fuses = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs torch's AVX2"
)


def near_ties(name, rng):
    """Values at, just below and just above the midpoints between neighbouring floats."""
    dtype = getattr(torch, name)
    words = torch.arange(256**dtype.itemsize).to(
        torch.uint8 if dtype.itemsize == 1 else torch.int16
    )
    every = words.view(dtype).double()
    every = every[every.isfinite()].unique()
    ties = ((every[1:] + every[:-1]) / 2).tolist()
    smallest = sorted(ties, key=abs)[:20]
    chosen = [*smallest, *rng.sample(ties, 200)]
    return [tie * (1 + nudge) for tie in chosen for nudge in (0, 2**-52, -(2**-52), 2**-30, -0.1)]


def assert_equals_torch(*specs, **options):
    request = {"seed": 0, "tensors": list(specs)}
    assert opened(read(plan_of(request), **options)) == expected(request)


@rounds_once
@pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
@pytest.mark.parametrize("dtype", [*NARROW, "float8_e8m0fnu", "complex32"])
def test_a_literal_is_rounded_once(dtype):
    values = near_ties(dtype.replace("complex32", "float16"), random.Random(dtype))
    assert_equals_torch({"name": "x", "op": "values", "values": values, "dtype": dtype})


@rounds_once
@pytest.mark.parametrize("op", ["full", "tril", "triu"])
def test_so_is_a_fill_value_and_an_overwrite(op):
    ranges = [{"start": 1, "stop": 2, "fill_value": -TIE}]
    fields = {"shape": [2, 2], "fill_value": TIE, "overwrite": ranges, "dtype": "float16"}
    assert_equals_torch({"name": "x", "op": op, **fields})


@rounds_once
@pytest.mark.parametrize("dtype", NARROW)
def test_a_cast_from_float64_is_rounded_once(dtype):
    values = [*near_ties(dtype, random.Random(dtype)), 0.0, -0.0, 5e-324]
    assert_equals_torch(
        {"name": "ties", "op": "values", "values": values, "dtype": "float64"},
        {"name": "drawn", "op": "randn", "shape": [200_000], "dtype": "float64", "hidden": True},
        *(
            {"name": f"{of} cast", "op": "copy", "of": of, "dtype": dtype}
            for of in ("ties", "drawn")
        ),
    )


@fuses
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_linspace_is_torchs(dtype):
    rng = random.Random(dtype)
    for _ in range(150):
        start, end = (rng.uniform(-1, 1) * 10 ** rng.randint(-8, 12) for _ in "se")
        if dtype == "int64" or rng.random() < 0.2:
            start, end = round(start), round(end)
        rows, columns = rng.choice([1, 2, 3, 40]), rng.choice([0, 1, 2, 7, 33, 1500])
        line = {"start": start, "end": end, "steps": rows * columns, "shape": [rows, columns]}
        split = rng.choice([None, {"sections": 3, "dim": 1}])
        spec = {"name": "x", "op": "linspace", "dtype": dtype, "split": split, **line}
        assert_equals_torch(spec, block_bytes=rng.choice([0, 5000]))


@fuses
def test_an_index_past_2_to_the_24_is_rounded_as_torch_rounds_it():
    steps = 2**25 + 12345
    made = data_of(one("linspace", start=1e-4, end=0.02, steps=steps))
    assert made == torch.linspace(1e-4, 0.02, steps).numpy().tobytes()


def test_a_step_that_overflows_float32_still_gives_finite_values():
    made = data_of(one("linspace", start=-3e38, end=3e38, steps=3))
    assert made == torch.tensor([-3e38, 0, 3e38]).numpy().tobytes()


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16", "int64"])
def test_a_far_part_of_a_huge_ramp_has_its_own_indices(dtype, maker):
    start = 2**40 + 2**30 - 64
    split = {"indices": [start, start + 128], "take": 1}
    made = data_of(one("arange", end=2**41, dtype=dtype, split=split))
    whole = torch.arange(start, start + 128).to(getattr(torch, dtype))
    assert made == whole.view(torch.uint8).numpy().tobytes()


WIDE = {"name": "wide", "op": "randn", "shape": [2], "dtype": "float64", "seed": 0}
CAST = {"name": "cast", "op": "copy", "of": "wide"}
LINE = {"name": "x", "op": "linspace", "start": 0, "end": 1, "steps": 9}
FULL = {"name": "x", "op": "full", "shape": [2], "dtype": "float16"}


@pytest.mark.parametrize(
    ("specs", "is_new"),
    [
        ([LINE], True),
        ([{**LINE, "dtype": "bfloat16"}], False),
        ([{**LINE, "op": "logspace"}], False),
        ([WIDE, {**CAST, "dtype": "float16"}], True),
        ([WIDE, {**CAST, "dtype": "float32"}], False),
        ([{**WIDE, "dtype": "float32"}, {**CAST, "dtype": "float16"}], False),
        ([{**FULL, "fill_value": TIE}], True),
        (
            [{**FULL, "fill_value": 0, "overwrite": [{"start": 0, "stop": 1, "fill_value": TIE}]}],
            True,
        ),
        ([{**FULL, "fill_value": math.pi}], False),
        ([{**FULL, "fill_value": "nan"}], False),
    ],
)
def test_only_a_corrected_request_has_a_new_etag(specs, is_new):
    plan = plan_of({"tensors": specs})
    assert (revision_of(plan.etag, plan.request, plan.host) is None) == is_new
