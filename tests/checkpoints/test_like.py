import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.files import framed
from tests.support.models import assert_speaks, language_model, loaded


def by_name(request):
    return {spec["name"]: spec for spec in request["tensors"]}


def test_what_like_prints_makes_a_model_that_runs(tmp_path):
    language_model().save_pretrained(tmp_path / "real", max_shard_size="900KB")
    spec = json.loads(tensorwell("like", tmp_path / "real", "--seed", 3).stdout)
    made = tensorwell("make", "-", "-o", tmp_path / "twin", "--max-shard-size", "1MB", spec=spec)
    assert (made.returncode, spec["seed"], spec["rng"]) == (0, 3, "portable")
    shutil.copy(tmp_path / "real/config.json", tmp_path / "twin")
    assert tw.check(tmp_path / "twin", tmp_path / "real").ok
    assert_speaks(loaded(tmp_path / "twin"))


def test_the_fill_follows_the_name():
    fills = {
        "fc.weight": ((2, 2), "randn"),
        "norm1.linear.weight": ((2, 2), "randn"),
        "cls_token": ((1, 1, 2), "randn"),
        "mask_token": ((1, 1, 2), "randn"),
        "ln_f.weight": ((2,), "rand"),
        "q_norm.weight": ((2, 2), "rand"),
        "LayerNorm.gamma": ((2,), "rand"),
        "bn.running_var": ((2,), "rand"),
        "fc.weight_scale_inv": ((2, 2), "ones"),
        "bn.running_mean": ((2,), "randn"),
        "fc.bias": ((2,), "randn"),
        "lstm.bias_ih_l0": ((2,), "randn"),
    }
    specs = by_name(tw.like({name: torch.ones(shape) for name, (shape, _) in fills.items()}))
    assert {name: (tuple(s["shape"]), s["op"]) for name, s in specs.items()} == fills


def test_a_weights_size_follows_its_inputs():
    stds = {
        "embed_tokens.weight": ((50, 16), 1),
        "lm_head.weight": ((50, 16), 1 / 4),
        "conv.weight": ((8, 4, 5, 5), 1 / 10),
        "patch_embed.weight": ((8, 16), 1 / 4),
        "transposed.weight": ((25, 100), 1 / 5),
        "layers.0.experts.up_proj": ((64, 8, 16), 1 / 4),
        "layers.1.o_proj.weight": ((8, 25), 0.141),  # Two layers add up: 1 / sqrt(2 * 25).
        "layers.1.q_proj.weight": ((8, 25), 3 / 5),
    }
    tensors = {name: torch.empty(shape) for name, (shape, _) in stds.items()}
    biases = {"transposed.bias": torch.empty(100), "patch_embed.bias": torch.empty(8)}
    specs = by_name(tw.like(tensors | biases))
    assert {name: specs[name]["std"] for name in stds} == {k: v for k, (_, v) in stds.items()}


def test_only_ordinary_floats_are_cast():
    kept = {
        "a.weight": torch.ones(2, 2, dtype=torch.float8_e4m3fn),
        "a.weight_scale": torch.ones(2, 1),
        "a.input_scale": torch.ones(1),
        "rotary.inv_freq": torch.ones(2),
        "steps": torch.tensor(1),
    }
    specs = by_name(tw.like({**kept, "b.weight": torch.ones(2, 2)}, dtype=torch.bfloat16))
    assert specs.pop("b.weight")["dtype"] == "bfloat16"
    assert [f"torch.{s['dtype']}" for s in specs.values()] == [str(t.dtype) for t in kept.values()]
    with pytest.raises(tw.InvalidRequestError, match="cannot be cast to int8"):
        tw.like(kept, dtype="int8")


CAUSAL = torch.ones(1, 1, 32, 32).tril()
STRUCTURE = {
    "fc.weight_shape": torch.tensor([4, 64]),
    "a.g_idx": torch.arange(1024, dtype=torch.int32).flip(0) // 128,
    "b.g_idx": torch.arange(1024, dtype=torch.int32).flip(0) // 128,
    "embeddings.position_ids": torch.arange(512)[None],
    "rotary.inv_freq": 10000 ** -torch.linspace(0, 1, 8),
    "h.0.attn.bias": CAUSAL,
    "h.1.attn.bias": CAUSAL.bfloat16(),
    "h.2.attn.bias": CAUSAL.triu(-4).bool(),
    "h.0.attn.masked_bias": torch.tensor(-1e4),
    "never_set": torch.zeros(3, dtype=torch.int16),
}


@pytest.mark.parametrize("from_a_file", [True, False])
def test_structure_keeps_its_values(local, tmp_path, from_a_file):
    save_file(STRUCTURE, tmp_path / "real.safetensors")
    request = tw.like(tmp_path if from_a_file else STRUCTURE)
    tw.make(request, tmp_path / "twin", using=local)
    torch.testing.assert_close(load_file(tmp_path / "twin"), STRUCTURE, rtol=0, atol=0)
    ops = [by_name(request)[name]["op"] for name in ("a.g_idx", "b.g_idx", "h.1.attn.bias")]
    assert ops == ["bytes", "copy", "tril"]


def test_headers_only_guesses_what_it_can_and_warns_of_the_rest(tmp_path):
    save_file(STRUCTURE, tmp_path / "real.safetensors")
    result = tensorwell("like", tmp_path, "--headers-only")
    ops = {name: spec["op"] for name, spec in by_name(json.loads(result.stdout)).items()}
    assert (ops["embeddings.position_ids"], ops["h.2.attn.bias"]) == ("arange", "tril")
    assert (ops["rotary.inv_freq"], ops["a.g_idx"]) == ("zeros", "zeros")
    assert "5 tensors that hold structure" in result.stderr


@pytest.mark.parametrize("as_state_dict", [True, False])
def test_a_model_on_the_meta_device_gets_weights_with_its_ties(local, tmp_path, as_state_dict):
    with torch.device("meta"):
        model = language_model(tie_word_embeddings=True)
    request = tw.like(model.state_dict() if as_state_dict else model)
    tw.make(request, tmp_path / "model.safetensors", using=local)
    model.config.save_pretrained(tmp_path)
    made = load_file(tmp_path / "model.safetensors")
    if as_state_dict:
        assert torch.equal(made["lm_head.weight"], made["model.embed_tokens.weight"])
    else:
        assert "lm_head.weight" not in made
    assert_speaks(loaded(tmp_path))


def test_what_can_have_no_twin_is_named(tmp_path):
    header = {"x": {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [0, 3]}}
    (tmp_path / "model.safetensors").write_bytes(framed(header, b"123"))
    with pytest.raises(tw.InvalidRequestError, match="'x' is float6_e2m3fn, which torch lacks"):
        tw.like(tmp_path)
    with pytest.raises(tw.InvalidRequestError, match=r"'notes'.* only dense tensors"):
        tw.like({"notes": "text"})
    with pytest.raises(TypeError, match="a module or a state dict, not int"):
        tw.like(3)


def test_every_dtype_has_a_twin_that_can_be_made(local, tmp_path):
    rules = {dtype: {"scale": 0.5} if dtype.is_quantized else None for dtype in tw.DType}
    names = ["{}", "{}.weight", "{}.bias", "{}.weight_scale", "{}_norm.weight"]
    tensors = {
        name.format(dtype): tw.empty(3, 2, dtype=dtype, quantization=rule)
        for dtype, rule in rules.items()
        for name in names
    }
    tw.make(tw.Request(tensors), tmp_path / "real", using=local)
    tw.make(tw.like(tmp_path / "real"), tmp_path / "twin", using=local)
    assert tw.check(tmp_path / "twin", tmp_path / "real").ok
