"""What `cat`, `after` and `trunc_normal` refuse, and how they count toward the limits."""

import pytest

from tensorwell_schemas.errors import InvalidRequest, TooLarge
from tensorwell_schemas.limits import Limits
from tests.support.files import GPU_HOST, one, plan_of

EARLIER = [
    {"name": "own", "op": "rand", "shape": [2, 3], "seed": 1, "high": 1e9},
    {"name": "shared", "op": "rand", "shape": [2, 4], "split": {"size": 1}},
    {"name": "half", "op": "ones", "shape": [2, 3], "dtype": "float16"},
    {"name": "scalar", "op": "ones", "shape": []},
    {"name": "ones", "op": "ones", "shape": [1, 3]},
    {"name": "both", "op": "cat", "of": ["ones", "own"]},
    {"name": "q", "op": "ones", "shape": [1], "dtype": "qint8", "quantization": {"scale": 1}},
    {"name": "r", "op": "ones", "shape": [1], "dtype": "qint8", "quantization": {"scale": 2}},
]
DRAW, TRUNCATED = {"op": "rand", "shape": [1]}, {"op": "trunc_normal", "shape": [1]}
REFUSED = [
    ({"op": "cat", "of": []}, "of", "at least one"),
    ({"op": "cat", "of": "own"}, "of", "expected a list"),
    ({"op": "cat", "of": ["own", "x"]}, "of/1", "must come before"),
    ({"op": "cat", "of": ["shared.0"]}, "of/0", "is a part"),
    ({"op": "cat", "of": ["own", "half"]}, "of/1", "one dtype"),
    ({"op": "cat", "of": ["own", "shared"]}, "of/1", "only the first dimension"),
    ({"op": "cat", "of": ["scalar"]}, "of/0", "is a scalar"),
    ({"op": "cat", "of": ["q", "r"]}, "of/1", "another quantization"),
    ({"op": "cat", "of": ["own"], "dtype": "float64"}, "dtype", "cast a copy"),
    ({"op": "cat", "of": ["own", "own"], "shape": [6]}, "shape", "12 elements"),
    ({"op": "copy", "of": "both", "dtype": "float16"}, "dtype", "could overflow"),
    ({**DRAW, "after": "onw"}, "after", "did you mean 'own'"),
    ({**DRAW, "after": "x"}, "after", "must come before"),
    ({**DRAW, "after": "shared"}, "after", "a seed of its own"),
    ({**DRAW, "after": "both"}, "after", "has no generator"),
    ({**DRAW, "after": "own", "seed": 1}, "after", "seed or after"),
    ({**TRUNCATED, "std": 0}, "std", "above 0"),
    ({**TRUNCATED, "low": 2}, "high", "above low"),
    ({**TRUNCATED, "low": 30, "high": 31}, "high", "too small"),
    ({**TRUNCATED, "low": -65505, "dtype": "float16"}, "low", "must fit"),
    ({**TRUNCATED, "rounds": 0}, "rounds", "1"),
    ({**TRUNCATED, "rounds": 129}, "rounds", "at most 128"),
]


@pytest.mark.parametrize(("spec", "field", "cause"), REFUSED)
def test_a_refusal_points_at_the_field_and_names_the_cause(spec, field, cause):
    with pytest.raises(InvalidRequest, match=cause) as refusal:
        plan_of({"tensors": [*EARLIER, {"name": "x", **spec}]})
    assert refusal.value.faults[0].pointer == f"/tensors/{len(EARLIER)}/{field}"


@pytest.mark.parametrize("spec", [TRUNCATED, {**DRAW, "after": "own"}])
@pytest.mark.parametrize(
    "where",
    [{"rng": "portable"}, {"rng": "cuda", "gpu": "t4"}, {"device": "cuda_if_available"}],
)
def test_another_generator_or_device_is_refused_with_the_reason(spec, where):
    specs = [EARLIER[0], {"name": "x", **spec}]
    assert plan_of({"tensors": specs}, GPU_HOST).request.device == "cpu"
    with pytest.raises(InvalidRequest, match="built only for torch's generator on the CPU"):
        plan_of({"tensors": specs, **where}, GPU_HOST)


def nested(depth, width, **fields):
    specs = [{"name": "0", "op": "ones", "shape": [1, 4], "hidden": True}]
    specs += [
        {"name": str(k + 1), "op": "cat", "of": [str(k)] * width, "hidden": True}
        for k in range(depth)
    ]
    return {"tensors": [*specs, {"name": "x", "op": "copy", "of": str(depth), **fields}]}


def test_every_piece_counts_as_a_tensor_however_it_is_nested():
    limits = Limits(max_tensors=300)
    assert plan_of(nested(8, 2), limits=limits).parts[0].entry.shape == (256, 4)
    for request in (nested(8, 20), nested(8, 2, split={"size": 2, "dim": 1}), nested(1, 301)):
        with pytest.raises(TooLarge, match="max_tensors"):
            plan_of(request, limits=limits)
    with pytest.raises(InvalidRequest, match="at most 8"):
        plan_of(nested(9, 1))


def test_every_round_counts_as_bytes_generated_even_in_a_shard_of_a_cat():
    specs = one("trunc_normal", shape=[100], rounds=5, hidden=True)["tensors"]
    specs.append({"name": "y", "op": "cat", "of": ["x", "x"], "split": {"size": 1, "take": 0}})
    plan_of({"tensors": specs}, limits=Limits(max_generated_bytes=4000))
    with pytest.raises(TooLarge, match="4,000 is past"):
        plan_of({"tensors": specs}, limits=Limits(max_generated_bytes=3999))
