"""`cat`, against plain torch."""

import random

import pytest
import torch

from tensorwell_app.engine import Reader
from tests.support import portable_reference
from tests.support.files import data_of, opened, plan_of, read
from tests.support.oracle import expected
from tests.support.requests import WAYS, random_split


def cat(name, *of, **fields):
    return {"name": name, "op": "cat", "of": of, **fields}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("generator", ["torch", "portable"])
def test_cats_of_draws_copies_and_cats_are_right_in_any_split_and_range(way, generator, maker):
    rng, plain = random.Random(way), {"dtype": "float32", "hidden": True}
    zeroed = [{"start": 100, "stop": 400, "fill_value": 0}]
    specs = [
        {"name": "a", "op": "randn", "shape": [7, 36], "dtype": "float32"}
        | {"split": {"size": 1, "dim": 1}},
        {"name": "b", "op": "randperm", "n": 180, "shape": [5, 36], **plain},
        {"name": "none", "op": "rand", "shape": [0, 36], **plain},
        {"name": "c", "op": "arange", "end": 72, "shape": [2, 36], **plain},
        cat("inner", "b", "none", "b", "a", "c", shape=[36, 19], overwrite=zeroed, hidden=True),
        {"name": "folded", "op": "copy", "of": "inner", "shape": [19, 36], "hidden": True},
        cat("outer", "a", "folded", "b", split=random_split(rng, [31, 36], way)),
        {"name": "half", "op": "copy", "of": "outer", "dtype": "float16"}
        | {"split": {"sections": 12, "dim": 1}},
    ]
    request = {"seed": 1, "rng": generator, "tensors": specs}
    plan = plan_of(request)
    file = read(plan, block_bytes=rng.choice([0, 300]), threads=rng.randint(1, 3))
    oracle = expected if generator == "torch" else portable_reference.expected
    assert opened(file) == oracle(request)
    for start in (rng.randrange(plan.size) for _ in range(10)):
        assert read(plan, start, stop := min(start + 500, plan.size)) == file[start:stop]


def test_a_batch_with_a_generator_for_each_image_equals_torchs():
    generators = [torch.Generator().manual_seed(seed) for seed in range(4)]
    specs, theirs = [], []
    for step in range(3):
        for image in range(4):
            source = {"after": f"{step - 1} {image}"} if step else {"seed": image}
            draw = {"op": "randn", "shape": [1, 4, 8, 8], "hidden": True, **source}
            specs.append({"name": f"{step} {image}", **draw})
        specs.append(cat(f"noise {step}", *(f"{step} {image}" for image in range(4))))
        theirs += [torch.randn(1, 4, 8, 8, generator=each) for each in generators]
    assert data_of({"tensors": specs}) == torch.cat(theirs).numpy().tobytes()


def test_a_range_costs_only_the_pieces_that_it_touches():
    specs = [
        {"name": "order", "op": "randperm", "n": 1000, "seed": 0, "hidden": True},
        {"name": "huge", "op": "randint", "high": 9, "shape": [2**35], "seed": 0, "hidden": True},
        cat("x", "order", "huge"),
    ]
    plan = plan_of({"tensors": specs})
    assert Reader(plan, 0, len(plan.header) + 80).cost[1:] == (7920, 8000)
    end = Reader(plan, plan.size - 80, plan.size)
    assert (end.cost.held, end.cost.extra, len(end.read())) == (0, 2**20, 80)
