"""Tensors that take several of torch's calls: truncated draws, joins, and several generators."""

import inspect
import json
import math

import pytest
import torch
from diffusers.utils.torch_utils import randn_tensor
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

FLOATS = [torch.float32, torch.float64, torch.bfloat16, torch.float16]


def seeded(seed):
    return torch.Generator().manual_seed(seed)


def has_no_values(specs):
    return not any("data" in spec or "overwrite" in spec for spec in specs.values())


def by_erfinv(tensor, mean, std, a, b):
    """The calls that timm and torch 2.11 make. test_timm.py runs timm itself."""
    low, high = ((1 + math.erf((end - mean) / std / math.sqrt(2))) / 2 for end in (a, b))
    tensor.uniform_(2 * low - 1, 2 * high - 1).erfinv_()
    return tensor.mul_(std * math.sqrt(2)).add_(mean).clamp_(min=a, max=b)


def test_a_large_draw_truncated_at_2_sigma_is_one_spec(recorded):
    def build():
        return nn.init.trunc_normal_(torch.empty(3072, 768), std=0.02, a=-0.04, b=0.04)

    [spec] = recorded(build).values()
    assert ("rounds" in spec) == ("erfinv" not in inspect.getsource(nn.init))
    spec.pop("rounds", None)
    assert spec == {
        **{"name": "output", "op": "trunc_normal", "shape": [3072, 768], "dtype": "float32"},
        **{"mean": 0, "std": 0.02, "low": -0.04, "high": 0.04},
    }


@pytest.mark.parametrize("truncate", [nn.init.trunc_normal_, by_erfinv])
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("length", [7, 1003])
@pytest.mark.parametrize(
    "arguments", [(0, 1, -1, 1), (0.3, 0.7, -0.1, 1.9), (0, 768**-0.5, 0, math.inf), (0, 1, -3, 3)]
)
def test_a_truncated_draw_needs_no_values_and_later_draws_keep_their_place(
    recorded, truncate, dtype, length, arguments
):
    def build():
        first, x = torch.randn(1), truncate(torch.empty(length, dtype=dtype), *arguments)
        return first, x, torch.randn(5), torch.rand(20)

    assert has_no_values(recorded(build))


@pytest.mark.parametrize("truncate", [nn.init.trunc_normal_, by_erfinv])
def test_a_truncated_draw_can_be_cast_and_overwritten(recorded, truncate):
    def build():
        table = truncate(torch.empty(900, 64), 0, 1, -3.5, 3.5).bfloat16()
        table[1] = 0
        return table

    drawn, cast = recorded(build).values()
    assert drawn["op"] == "trunc_normal"
    assert cast["overwrite"] == [{"start": 64, "stop": 128, "fill_value": 0}]


def test_a_generator_for_each_of_4_images_over_9_steps_is_a_small_request(recorded):
    def build():
        generators = [seeded(image) for image in range(4)]
        return {f"step{k}": randn_tensor((4, 16, 64, 64), generators) for k in range(9)}

    specs = recorded(build)
    assert [spec["op"] for spec in specs.values()] == (["randn"] * 4 + ["cat"]) * 9
    assert [spec["seed"] for spec in specs.values() if "seed" in spec] == [0, 1, 2, 3]
    assert len(json.dumps([*specs.values()])) < 6000


def noise():
    return randn_tensor((3, 2, 8, 8), [seeded(image) for image in (7, 8, 2**63 + 9)])


JOINS = {
    "scaled": lambda: noise() * 14.6,
    "drawn in bfloat16": lambda: randn_tensor((2, 99), [seeded(1)] * 2, dtype=torch.bfloat16),
    "cast": lambda: noise().half(),
    "doubled for guidance": lambda: torch.cat([noise()] * 2),
    "stacked": lambda: torch.stack([noise(), noise() * 2]),
    "reshaped": lambda: noise().view(2, -1),
    "uneven": lambda: torch.cat([torch.rand(3, 20), torch.empty(0), torch.randn(5, 20)]),
    "after a leading 1": lambda: torch.cat([torch.zeros(1, 1, 32), torch.randn(1, 9, 32)], dim=1),
    "integers": lambda: torch.cat([torch.arange(40), torch.randperm(40), torch.randint(9, (40,))]),
    "in inference mode": torch.inference_mode()(lambda: torch.vstack([noise(), noise()]).half()),
}


@pytest.mark.parametrize("join", JOINS)
def test_joined_draws_are_a_cat(recorded, join):
    specs = recorded(lambda: {"x": JOINS[join](), "_part_0": torch.randn(5)})
    assert has_no_values(specs)
    assert [spec["op"] for spec in specs.values()].count("cat") == 1


def test_a_part_may_be_returned_too(recorded):
    def build():
        first, second = torch.randn(32), torch.randn(32)
        return torch.cat([second, first]), first, second.half()

    assert has_no_values(recorded(build))


@pytest.mark.parametrize(
    "build",
    [
        lambda: torch.cat([torch.randn(9, 9), torch.randn(9, 9)], dim=1),
        lambda: torch.cat([torch.randn(40), torch.rand(40).sqrt()]),
        lambda: torch.stack([torch.randn(()) for _ in range(40)]),
    ],
)
def test_a_join_that_no_short_cat_can_say_is_literal(recorded, build):
    assert [spec["op"] for spec in recorded(build).values()] == ["bytes"]


def test_later_draws_from_a_generator_go_on_after_the_earlier_ones(recorded):
    def build():
        other = seeded(1)
        a, _, b = (torch.rand(9, generator=other) for _ in range(3))
        return {"a": a, "shared": torch.rand(5), "b": b}

    links = {name: spec.get("seed", spec.get("after")) for name, spec in recorded(build).items()}
    assert links == {"a": 1, "shared": None, "_skip_0": "a", "b": "_skip_0"}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 2),
            st.sampled_from([torch.randn, torch.rand]),
            st.sampled_from([1, 2, 3, 17]),
            st.sampled_from(["keep", "keep", "discard", "rewind"]),
        )
    )
)
def test_any_run_of_draws_from_several_generators_needs_no_values(recorded, steps):
    def build():
        generators, kept = [None, seeded(0), seeded(1)], [torch.ones(1)]
        for number, draw, length, fate in steps:
            generator = generators[number] or torch.default_generator
            state, drawn = generator.get_state(), draw(length, generator=generators[number])
            kept += [drawn] * (fate != "discard")
            if fate == "rewind":
                generator.set_state(state)
        return kept

    assert has_no_values(recorded(build))
