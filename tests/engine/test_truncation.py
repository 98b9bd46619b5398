"""`trunc_normal` and `after`, against plain torch."""

import random

import pytest
import torch

from tensorwell_app.engine import Reader
from tensorwell_app.engine.generators.torch_cpu import probes
from tests.support.files import data_of, one, opened, plan_of, read
from tests.support.oracle import expected
from tests.support.requests import random_request

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")
FLOATS = ["float16", "bfloat16", "float32", "float64"]


def bytes_of(tensor):
    return tensor.view(torch.uint8).numpy().tobytes()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [[7], [61, 331]])
def test_it_gives_what_this_torchs_own_function_gives(dtype, shape, maker, monkeypatch):
    rounds, normal = [], torch.Tensor.normal_

    def counted(*given, **named):
        rounds.append(None)
        return normal(*given, **named)

    generator = torch.Generator().manual_seed(3)
    theirs = torch.empty(shape, dtype=getattr(torch, dtype))
    with monkeypatch.context() as patched:
        patched.setattr(torch.Tensor, "normal_", counted)
        torch.nn.init.trunc_normal_(theirs, 0.01, 0.02, -0.01, 0.04, generator)
    following = torch.randn(3, generator=generator)

    fields = {"mean": 0.01, "std": 0.02, "low": -0.01, "high": 0.04, "rounds": len(rounds) or None}
    specs = one("trunc_normal", shape=shape, dtype=dtype, **fields)["tensors"]
    specs.append({"name": "next", "op": "randn", "shape": [3]})
    ours = opened(read(plan_of({"seed": 3, "tensors": specs})))
    assert ours["x"]["hex"] == bytes_of(theirs).hex()
    assert ours["next"]["hex"] == bytes_of(following).hex()


@pytest.mark.parametrize("rounds", [{}, {"rounds": 3}], ids=["by erfinv", "in rounds"])
@pytest.mark.parametrize(
    ("dtype", "split"),
    [
        ("float32", None),
        ("bfloat16", {"sections": 40, "dim": 1}),
        ("float16", {"sections": 3}),
        ("float64", {"sections": 3, "dim": 1, "take": 1}),
    ],
)
def test_any_split_and_range_equals_one_draw(rounds, dtype, split, maker):
    spec = {"op": "trunc_normal", "shape": [301, 1003], "dtype": dtype, "low": -0.3, **rounds}
    specs = [
        {"name": "first", **spec, "seed": 1, "hidden": True},
        {"name": "x", **spec, "after": "first", "split": split},
    ]
    plan, rng = plan_of({"tensors": specs}), random.Random(0)
    assert opened(file := read(plan, threads=2)) == expected({"tensors": specs})
    for start in (rng.randrange(plan.size) for _ in range(5)):
        assert read(plan, start, stop := min(start + 5000, plan.size)) == file[start:stop]


def test_the_end_of_a_huge_draw_needs_only_jumps():
    plan = plan_of(one("trunc_normal", shape=[2**32], rounds=9, seed=0))
    reader = Reader(plan, plan.size - 400, plan.size)
    assert reader.cost.held == 0
    assert reader.cost.extra < 2**25
    assert torch.frombuffer(bytearray(reader.read()), dtype=torch.float32).abs().max() < 2


def test_two_draws_after_the_same_one_start_alike_and_leave_the_shared_generator_alone():
    own = torch.Generator().manual_seed(5)
    torch.randn(3, generator=own)
    followed = bytes_of(torch.randn(4, generator=own))
    shared = bytes_of(torch.randn(4, generator=torch.Generator().manual_seed(1)))
    specs = [{"name": "a", "op": "randn", "shape": [3], "seed": 5, "hidden": True}]
    specs += [{"name": name, "op": "randn", "shape": [4], "after": "a"} for name in "bc"]
    assert plan_of({"tensors": specs}).seed is None
    specs.append({"name": "d", "op": "randn", "shape": [4]})
    assert data_of({"seed": 1, "tensors": specs}) == followed * 2 + shared


def test_a_long_line_of_draws_that_follow_each_other_drops_nothing():
    specs = [{"name": "0", "op": "rand", "shape": [2], "seed": 5}]
    specs += [
        {"name": str(k + 1), "op": "rand", "shape": [2], "after": str(k)} for k in range(1999)
    ]
    plan = plan_of({"tensors": specs})
    assert Reader(plan, 0, plan.size).cost.extra == 0
    theirs = torch.rand(4000, generator=torch.Generator().manual_seed(5))
    assert read(plan, len(plan.header)) == bytes_of(theirs)


def test_a_torch_that_we_cannot_enter_gives_the_same_by_whole_draws(monkeypatch):
    monkeypatch.setattr(probes, "can_jump", lambda spec: False)
    rng = random.Random(0)
    for _ in range(150):
        plan = plan_of(request := random_request(rng))
        assert opened(file := read(plan, block_bytes=100)) == expected(request), request
        assert read(plan, start := rng.randrange(plan.size)) == file[start:]


def test_a_torch_with_another_erfinv_does_not_claim_the_reference_stream(monkeypatch):
    [spec] = plan_of(one("trunc_normal", shape=[99])).request.tensors
    monkeypatch.setattr(torch.Tensor, "erfinv_", lambda x: x.copy_(x.erfinv().nextafter(x)))
    monkeypatch.setattr(probes, "_inversion_agrees", probes._inversion_agrees.__wrapped__)
    assert not probes.draws_reference_stream(spec)
