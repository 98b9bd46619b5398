"""Right and faulty ports of real architectures, checked with the default options."""

import numpy as np
import pytest
import torch
import transformers

import tensorwell as tw
from benchmarks.ports import trials
from tests.support import ports
from tests.support.architectures import built
from tests.support.command import tensorwell


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    """Two blocks with distilgpt2's eps, attention and layout, and their trace."""
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=2, n_embd=96, n_head=4, n_positions=32)
    model, inputs = transformers.GPT2Model(config).eval(), {"input_ids": torch.arange(24)[None]}
    tw.trace(model, inputs, trace := tmp_path_factory.mktemp("gpt2") / "trace.safetensors")
    return model, inputs, trace


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_a_right_port_has_no_difference(gpt2, dtype, attention):
    model, inputs, trace = gpt2
    assert model.config._attn_implementation == "sdpa"
    report = ports.verdict(ports.outputs_of(ports.in_dtype(model, dtype, attention), inputs), trace)
    assert report.differences == []
    assert report.compared > 23


def test_a_missing_transpose_is_named_in_bfloat16(gpt2):
    model, inputs, trace = gpt2
    port = ports.in_dtype(model, torch.bfloat16)
    ports.FAULTS["a weight transposed"].plant(port.h[1].attn.c_proj)
    assert ports.verdict(ports.outputs_of(port, inputs), trace).first == "h.1.attn.c_proj"


def test_a_wrong_eps_is_named_at_the_norm(gpt2):
    model, inputs, trace = gpt2
    port = ports.in_dtype(model, torch.float32)
    port.h[1].ln_1.eps = 1e-6
    assert ports.verdict(ports.outputs_of(port, inputs), trace).first == "h.1.ln_1"


def test_the_trace_has_every_layer_that_runs(gpt2):
    model, _, trace = gpt2
    layers = {name for name, _ in model.named_modules() if name not in ("", "h")}
    # sdpa applies the attention's dropout itself.
    assert layers - tw.load(trace).keys() == {"h.0.attn.attn_dropout", "h.1.attn.attn_dropout"}


def test_a_port_with_some_layers_and_no_batch_gets_a_verdict_on_them(gpt2, tmp_path):
    model, inputs, trace = gpt2
    outputs = ports.outputs_of(model, inputs)
    some = {name: outputs[name][0] for name in ("h.0", "h.1", "ln_f")}
    run = tensorwell("check", ports.saved(some, tmp_path / "port"), "--against", trace)
    assert run.returncode == 0
    assert "no difference in the values of 3 tensors" in run.stdout
    assert f"left out {len(tw.load(trace)) - 3} " in run.stdout
    assert ports.verdict(some | {"h.1": some["h.0"]}, trace).first == "h.1"


@pytest.mark.parametrize("architecture", ["ViT", "Mixtral", "Whisper", "ResNet"])
def test_right_ports_pass_and_faults_are_named(architecture, tmp_path):
    results = list(trials(architecture, tmp_path / "trace.safetensors"))
    assert len(results) > 12
    for trial in results:
        if not trial.fault_at or trial.dtype is torch.float32 or ports.FAULTS[trial.port].is_gross:
            assert trial.report.first == trial.fault_at, trial[:3]


@pytest.mark.parametrize("rows", [1, 16])
def test_a_long_sum_may_be_made_term_by_term(rows, tmp_path):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(14336, 64, bias=False), torch.randn(rows, 14336)
    tw.trace(layer, x, trace := tmp_path / "trace")
    sums = [np.cumsum(row * layer.weight.detach().numpy(), axis=1)[:, -1] for row in x.numpy()]
    report = ports.verdict({"output": torch.from_numpy(np.stack(sums))}, trace)
    assert report.ok


def test_rotary_angles_may_be_more_precise_than_torchs(tmp_path):
    model, _ = built("Llama")
    rotary, positions = model.model.rotary_emb, torch.arange(4096)[None]
    tw.trace(rotary, (torch.zeros(1), positions), trace := tmp_path / "trace")
    angles = (positions[0, :, None] * rotary.inv_freq.double()).repeat(1, 2)
    assert ports.verdict({"output": angles.cos(), "output:1": angles.sin()}, trace).ok


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("is_causal", [False, True])
def test_plain_attention_passes_where_scores_are_large(dtype, is_causal, tmp_path):
    class Fused(torch.nn.Module):
        def forward(self, q, k, v):
            attention = torch.nn.functional.scaled_dot_product_attention
            return attention(q, k, v, is_causal=is_causal, enable_gqa=True)

    torch.manual_seed(0)
    q, k, v = (torch.randn(1, heads, 600, 64).to(dtype) for heads in (2, 1, 1))
    tw.trace(Fused(), (q := q / 4 + 2, k := k + 2, v), trace := tmp_path / "trace")
    hidden = torch.full((600, 600), -torch.inf, dtype=dtype).triu(1 if is_causal else 600)
    weights = (q @ k.mT / 8 + hidden).softmax(-1)
    assert ports.verdict({"output": weights @ v}, trace).ok
    assert not ports.verdict({"output": weights.mT @ v}, trace).ok
