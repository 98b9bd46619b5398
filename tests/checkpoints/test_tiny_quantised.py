"""A quantised twin keeps its format at another size, and decodes with that format's library."""

import importlib
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
from safetensors.torch import load_file, save_file

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.models import assert_speaks, language_model, loaded

WIDE = {
    "hidden_size": 512,
    "intermediate_size": 768,
    "num_attention_heads": 8,
    "head_dim": 64,
    "num_hidden_layers": 3,
}


@pytest.fixture
def real(tmp_path):
    return tmp_path / "real"


@pytest.fixture
def tiny(local, real, tmp_path):
    """The folder of the tiny twin of `real`."""

    def made():
        tw.twin(real, twin := tmp_path / "twin", tiny=True, using=local)
        before, after = (load_file(each / "model.safetensors") for each in (real, twin))
        assert {name: before[name].dtype for name in after} == {
            n: t.dtype for n, t in after.items()
        }
        assert sum(t.nbytes for t in after.values()) < sum(t.nbytes for t in before.values()) / 2
        return twin

    return made


def save_packed(folder, model, pack, ending="proj.weight", **settings):
    """`pack` gives the tensors that stand for one weight."""
    model.save_pretrained(folder)
    tensors = load_file(folder / "model.safetensors")
    for name in [name for name in tensors if name.endswith(ending)]:
        packed = pack(tensors.pop(name))
        tensors |= {name.removesuffix("weight") + leaf: each for leaf, each in packed.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | settings))


def decoded(folder, decode):
    """The plain model, where `decode` has each packed layer's tensors and plain shape."""
    config = transformers.AutoConfig.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    tensors = load_file(folder / "model.safetensors")
    for name, weight in model.state_dict().items():
        if (module := name.removesuffix("weight")) + "scales" in tensors:
            own = {key: tensors.pop(key) for key in [*tensors] if key.startswith(module)}
            own = {key.removeprefix(module): tensor for key, tensor in own.items()}
            tensors[name] = decode(own, *weight.shape)
    model.load_state_dict(tensors)
    return model.eval()


def in_fp8_blocks(weight):
    blocks = [-(-length // 128) for length in weight.shape]
    return {"weight": weight.to(torch.float8_e4m3fn), "weight_scale_inv": torch.ones(blocks)}


@pytest.mark.parametrize(
    ("family", "sizes"),
    [("llama", {}), ("qwen3_moe", {"num_experts": 16, "moe_intermediate_size": 384})],
)
def test_fp8(real, tiny, family, sizes):
    settings = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    model = language_model(family, **WIDE, **sizes)
    save_packed(real, model, in_fp8_blocks, quantization_config=settings)
    assert_speaks(loaded(tiny()))


@pytest.mark.parametrize(
    "settings",
    [
        {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4"},
        {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True},
        {"load_in_8bit": True},
    ],
)
def test_bitsandbytes(real, tiny, tmp_path, settings):
    language_model(**WIDE).save_pretrained(tmp_path / "plain")
    config = transformers.BitsAndBytesConfig(**settings)
    loaded(tmp_path / "plain", quantization_config=config, device_map="cpu").save_pretrained(real)
    assert_speaks(loaded(tiny(), device_map="cpu"))


@pytest.mark.parametrize("preset", ["W4A16", "W8A8", "FP8_BLOCK", "NVFP4A16"])
def test_compressed_tensors(real, tiny, preset):
    model = language_model(**WIDE).bfloat16()
    config = QuantizationConfig(config_groups={preset: ["Linear"]}, ignore=["lm_head"])
    apply_quantization_config(model, config)
    for name, tensor in model.state_dict().items():
        if name.endswith(("scale", "zero_point")):
            tensor.fill_("scale" in name)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(real)
    compressor.update_config(real)
    assert_speaks(loaded(tiny()))


def test_mxfp4_experts(real, tiny):
    def pack(weight):
        experts, inputs, outputs = weight.shape
        blocks = torch.zeros(experts, outputs, inputs // 32, 16, dtype=torch.uint8)
        return {"_blocks": blocks, "_scales": blocks[..., 0].clone()}

    model = language_model("gpt_oss", **WIDE, num_local_experts=6).bfloat16()
    save_packed(real, model, pack, "_proj", quantization_config={"quant_method": "mxfp4"})
    assert_speaks(loaded(tiny(), quantization_config=transformers.Mxfp4Config(dequantize=True)))


@pytest.mark.hub
@pytest.mark.parametrize(("bits", "group", "is_reordered"), [(4, 128, True), (3, -1, False)])
def test_gptq(real, tiny, from_wheel, bits, group, is_reordered):
    linear = from_wheel("auto_gptq/nn_modules/qlinear/qlinear_cuda.py").QuantLinear

    def pack(weight):
        layer = linear(bits, group, *weight.T.shape, bias=False)
        return layer.state_dict() | ({"g_idx": layer.g_idx.flip(0)} if is_reordered else {})

    def decode(tensors, outputs, inputs):
        layer = linear(bits, group, inputs, outputs, bias=False)
        assert torch.equal(tensors["g_idx"].sort().values, layer.g_idx)
        if layer.g_idx.any():
            assert torch.equal(tensors["g_idx"], layer.g_idx) != is_reordered
        layer.load_state_dict(tensors)
        return layer.float()(torch.eye(inputs)).T

    settings = {"quant_method": "gptq", "bits": bits, "group_size": group}
    save_packed(real, language_model(**WIDE), pack, quantization_config=settings)
    assert_speaks(decoded(tiny(), decode))


@pytest.mark.hub
def test_awq(real, tiny, from_wheel):
    def pack(weight):
        outputs, inputs = weight.shape
        return {
            "qweight": torch.zeros(inputs, outputs // 8, dtype=torch.int32),
            "qzeros": torch.zeros(inputs // 128, outputs // 8, dtype=torch.int32),
            "scales": torch.ones(inputs // 128, outputs, dtype=torch.float16),
        }

    decode = from_wheel("awq/utils/packing_utils.py").dequantize_gemm
    settings = {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm"}
    save_packed(real, language_model(**WIDE), pack, quantization_config=settings)
    assert_speaks(decoded(tiny(), lambda own, *_: decode(**own, bits=4, group_size=128).T))


@pytest.fixture(scope="module")
def mx(tmp_path_factory):
    """MLX is no dependency, since transformers imports it wherever it is installed."""
    folder = tmp_path_factory.mktemp("mlx")
    install = ["pip", "install", "--python", sys.executable, "--target", folder, "mlx[cpu]==0.32.5"]
    subprocess.run([sys.executable, "-m", "uv", *install], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("mlx.core")


@pytest.mark.hub
@pytest.mark.parametrize("is_tiny", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"group_size": 64, "bits": 4},
        {"group_size": 32, "bits": 6},
        {"group_size": 32, "bits": 4, "mode": "mxfp4"},
    ],
)
def test_mlx(real, tiny, local, tmp_path, mx, settings, is_tiny):
    leaves = ("weight", "scales", "biases")

    def pack(weight):
        arrays = mx.quantize(mx.array(weight.numpy()), **settings)
        return {leaf: torch.tensor(np.array(a)) for leaf, a in zip(leaves, arrays, strict=False)}

    def decode(tensors, outputs, inputs):
        arrays = [mx.array(tensors[leaf].numpy()) for leaf in leaves if leaf in tensors]
        weight = torch.tensor(np.array(mx.dequantize(*arrays, **settings).astype(mx.float32)))
        assert abs(weight.mean()) * inputs < 2
        return weight

    matrices = ("proj.weight", "embed_tokens.weight", "lm_head.weight")
    both = {"quantization": settings, "quantization_config": settings}
    save_packed(real, language_model(**WIDE), pack, matrices, **both)
    if not is_tiny:
        tw.twin(real, tmp_path / "twin", using=local)
    model = decoded(tiny() if is_tiny else tmp_path / "twin", decode)
    assert 1 / 1.5 < model.lm_head.weight.std() * model.config.hidden_size**0.5 < 1.5
    assert_speaks(model)


@pytest.mark.parametrize("is_tiny", [False, True])
def test_the_bias_that_gptq_stores_for_a_layer_with_none_stays_zero(real, local, tmp_path, is_tiny):
    def pack(weight):
        outputs, inputs = weight.shape
        return {
            "qweight": torch.zeros(inputs // 8, outputs, dtype=torch.int32),
            "scales": torch.ones(inputs // 128, outputs),
            "bias": torch.zeros(outputs),
        }

    model, settings = (
        language_model("qwen2"),
        {"quant_method": "gptq", "bits": 4, "group_size": 128},
    )
    save_packed(real, model, pack, quantization_config=settings)
    tensors = load_file(real / "model.safetensors")
    own = {name: torch.ones_like(t) for name, t in model.state_dict().items() if "bias" in name}
    save_file(tensors | own, real / "model.safetensors")
    tw.twin(real, tmp_path / "twin", tiny=is_tiny, using=local)
    made = load_file(tmp_path / "twin/model.safetensors")
    assert made["model.layers.0.self_attn.q_proj.bias"].any()
    assert not made["model.layers.0.self_attn.o_proj.bias"].any()


def test_the_scales_of_a_quantised_cache_are_kept(real, tiny):
    settings = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    save_packed(real, language_model(**WIDE), in_fp8_blocks, quantization_config=settings)
    scales = {f"model.layers.{k}.self_attn.k_scale": torch.tensor(0.5) for k in range(3)}
    save_file(load_file(real / "model.safetensors") | scales, real / "model.safetensors")
    assert "model.layers.1.self_attn.k_scale" in load_file(tiny() / "model.safetensors")


def test_layers_that_the_source_lacks_are_quantised_too(real, local, tmp_path):
    settings = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    model = language_model(num_hidden_layers=1, num_key_value_heads=4)
    save_packed(real, model, in_fp8_blocks, quantization_config=settings)
    tw.twin(real, tmp_path / "twin", set={"num_hidden_layers": 2}, using=local)
    made = load_file(tmp_path / "twin/model.safetensors")
    assert made["model.layers.1.mlp.up_proj.weight"].dtype is torch.float8_e4m3fn
    assert_speaks(loaded(tmp_path / "twin"))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"quant_method": "aqlm"}, "'aqlm'"),
        ({"quant_method": "awq", "version": "gemv"}, "'awq' with version 'gemv'"),
        (None, "_proj.codes'"),
    ],
)
def test_an_unknown_format_is_refused_unless_unchecked(real, tmp_path, settings, words):
    def pack(weight):
        return {"codes": weight.to(torch.int16)}

    save_packed(real, language_model(), pack, quantization_config=settings)
    refused = tensorwell("twin", real, "-o", tmp_path / "twin")
    assert refused.returncode == 1
    assert words in refused.stderr
    assert "--unchecked" in refused.stderr
    assert not (tmp_path / "twin").exists()
    assert tensorwell("twin", real, "-o", tmp_path / "twin", "--unchecked").returncode == 0
    assert tw.check(tmp_path / "twin", real).ok
