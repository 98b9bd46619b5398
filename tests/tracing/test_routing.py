"""A right port may choose another expert at a near tie, and nowhere else."""

import pytest
import torch

import tensorwell as tw
from tests.support import ports
from tests.support.architectures import built


class Experts(torch.nn.Module):
    """Each row's first four values are its scores, so a test can place a tie."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.experts = torch.nn.ModuleList(torch.nn.Linear(32, 32) for _ in range(4))

    def forward(self, x):
        chosen, result = x[:, :4].topk(1).indices[:, 0], torch.zeros_like(x)
        for number, expert in enumerate(self.experts):
            [rows] = torch.where(chosen == number)
            result[rows] = expert(x[rows])
        return result, chosen


def traced(tmp_path, ties):
    model, x = Experts(), torch.randn(32, 32)
    x[:, :4] = 2 * torch.eye(4).repeat(8, 1) + torch.rand(32, 4)
    x[:ties, :4] = torch.tensor([1, 1.001, 0, 0])  # bfloat16 cannot tell these apart.
    x[:ties:2, :2] = torch.tensor([1.001, 1])
    tw.trace(model, x, tmp_path / "trace")
    return model, x, tmp_path / "trace"


@torch.no_grad()
def port(model, x, tipped, dtype=torch.bfloat16):
    """Every tensor of a run that gives the rows in `tipped` to another expert."""
    model, x, outputs = ports.in_dtype(model, dtype), x.clone(), {}
    chosen = x[:, :4].argmax(1)
    chosen[tipped] ^= 1
    result = torch.zeros_like(x, dtype=dtype)
    for number, expert in enumerate(model.experts):
        rows = chosen == number
        result[rows] = outputs[f"experts.{number}"] = expert(x[rows].to(dtype))
    return outputs | {"output": result, "output:1": chosen}


def test_a_near_tie_is_excused_and_counted(tmp_path):
    model, x, trace = traced(tmp_path, ties=2)
    report = ports.verdict(port(model, x, [1]), trace)
    assert report.ok
    assert {e.name: e.excused_rows for e in report.errors if e.excused_rows} == {
        "output": 1,
        "output:1": 1,
    }


def test_another_expert_is_a_fault_without_a_near_tie(tmp_path):
    model, x, trace = traced(tmp_path, ties=2)
    assert not ports.verdict(port(model, x, [20]), trace).ok
    assert not ports.verdict(port(model, x, [1], torch.float32), trace).ok


def test_a_faulty_expert_is_named_beside_a_near_tie(tmp_path):
    model, x, trace = traced(tmp_path, ties=2)
    ports.FAULTS["a weight transposed"].plant(model.experts[3])
    assert ports.verdict(port(model, x, []), trace).first == "experts.3"
    assert not ports.verdict({"experts.3": port(model, x, [])["experts.3"]}, trace).ok


def test_near_ties_do_not_excuse_a_whole_tensor(tmp_path):
    *_, trace = traced(tmp_path, ties=32)
    report = ports.verdict({"output": torch.randn(32, 32).bfloat16()}, trace)
    assert [each.kind for each in report.differences] == ["unjudged"]


def test_a_near_tie_does_not_excuse_nan(tmp_path):
    model, x, trace = traced(tmp_path, ties=2)
    outputs = port(model, x, [1])
    outputs["output"][1, 5] = torch.nan
    assert not ports.verdict(outputs, trace).ok


@pytest.mark.parametrize("architecture", ["Mixtral", "Qwen3-MoE"])
def test_a_real_router_that_tips_passes_with_any_of_its_tensors(architecture, tmp_path):
    model, inputs = built(architecture)
    tw.trace(model, inputs, trace := tmp_path / "trace")
    model, routers = ports.in_dtype(model, torch.bfloat16), {}
    for name, part in model.named_modules():
        if name.endswith(".gate"):
            part.register_forward_hook(
                lambda _, __, out, name=name: routers.update(
                    {f"{name}:1": out[1], f"{name}:2": out[2]}
                )
            )
    outputs = ports.outputs_of(model, inputs) | routers
    report = ports.verdict(outputs, trace)
    assert report.differences == []
    assert sum(each.excused_rows for each in report.errors)
    for names in ["output"], [f"model.layers.{layer}" for layer in range(3)]:
        assert ports.verdict({name: outputs[name] for name in names}, trace).differences == []
