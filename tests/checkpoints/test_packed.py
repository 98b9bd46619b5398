"""A quantised twin, decoded by the format's own library, is as large as an unquantised one."""

import json
from types import SimpleNamespace

import bitsandbytes as bnb
import pytest
import torch
import transformers
from compressed_tensors.compressors import compress_module, decompress_module
from compressed_tensors.quantization import (
    initialize_module_for_quantization,
    preset_name_to_scheme,
)
from safetensors.torch import load_file, save_file
from transformers.integrations.finegrained_fp8 import Fp8Dequantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

import tensorwell as tw
from tests.support.models import assert_speaks, language_model, loaded

OUTPUTS, INPUTS = 256, 4096
FP8 = torch.float8_e4m3fn


@pytest.fixture
def twinned(local, tmp_path):
    def made(tensors, **options):
        named = {f"fc.{name}": tensor for name, tensor in tensors.items()}
        tw.make(tw.like(named, **options), tmp_path / "twin", using=local)
        return {name[3:]: tensor for name, tensor in load_file(tmp_path / "twin").items()}

    return made


def assert_ordinary(weight):
    """Its size is 1/sqrt(inputs), and it does not magnify the mean of its input."""
    weight = weight.float()
    assert weight.shape == (OUTPUTS, INPUTS)
    assert 1 / 1.5 < weight.std() * INPUTS**0.5 < 1.5
    assert abs(weight.mean()) * INPUTS < 2


def empty(*shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype)


@pytest.mark.hub
@pytest.mark.parametrize("bits", [2, 3, 4, 8])
def test_gptq(twinned, from_wheel, bits):
    linear = from_wheel("auto_gptq/nn_modules/qlinear/qlinear_cuda.py").QuantLinear
    layer = linear(bits, 128, INPUTS, OUTPUTS, bias=False)
    in_order = layer.g_idx.clone()
    layer.load_state_dict(twinned(layer.state_dict(), headers_only=True))
    assert torch.equal(layer.g_idx, in_order)
    assert_ordinary(layer.float()(torch.eye(INPUTS)).T)


@pytest.mark.hub
def test_awq(twinned, from_wheel):
    layer = {
        "qweight": empty(INPUTS, OUTPUTS // 8, dtype=torch.int32),
        "qzeros": empty(INPUTS // 128, OUTPUTS // 8, dtype=torch.int32),
        "scales": empty(INPUTS // 128, OUTPUTS, dtype=torch.float16),
    }
    decode = from_wheel("awq/utils/packing_utils.py").dequantize_gemm
    assert_ordinary(decode(**twinned(layer), bits=4, group_size=128).T)


@pytest.mark.parametrize(
    "preset",
    ["W4A16", "W4A16_ASYM", "W8A16", "W8A8", "FP8", "FP8_BLOCK", "MXFP8", "NVFP4", "MXFP4"],
)
def test_compressed_tensors(twinned, preset):
    layer = torch.nn.Linear(INPUTS, OUTPUTS, bias=False, dtype=torch.bfloat16)
    initialize_module_for_quantization(layer, preset_name_to_scheme(preset, ["Linear"]))
    for name, tensor in layer.state_dict().items():
        tensor.fill_("scale" in name)
    compress_module(layer)
    layer.load_state_dict(twinned(layer.state_dict(), dtype="float16"))
    decompress_module(layer)
    assert_ordinary(layer.weight)


@pytest.mark.parametrize("kind", ["nf4", "fp4"])
@pytest.mark.parametrize("nested", [False, True])
def test_bitsandbytes_4bit(twinned, kind, nested):
    real = torch.randn(OUTPUTS, INPUTS) / 5
    codes, state = bnb.functional.quantize_4bit(real, quant_type=kind, compress_statistics=nested)
    notes = {f"weight.{key}": value for key, value in state.as_dict(packed=True).items()}
    made = twinned({"weight": codes, **notes})
    codes = made.pop("weight")
    state = bnb.functional.QuantState.from_dict(made, "cpu")
    assert_ordinary(bnb.functional.dequantize_4bit(codes, state))


def test_bitsandbytes_8bit(twinned):
    made = twinned({"weight": empty(OUTPUTS, INPUTS, dtype=torch.int8), "SCB": empty(OUTPUTS)})
    assert_ordinary(bnb.functional.int8_vectorwise_dequant(made["weight"], made["SCB"]))


def test_mxfp4_experts(twinned):
    blocks = empty(2, OUTPUTS, INPUTS // 32, 16, dtype=torch.uint8)
    made = twinned({"up_proj_blocks": blocks, "up_proj_scales": blocks[..., 0]})
    assert_ordinary(convert_moe_packed_tensors(made["up_proj_blocks"], made["up_proj_scales"])[1].T)


@pytest.mark.parametrize(
    ("dtype", "columns", "scales"),
    [
        (FP8, INPUTS, empty(OUTPUTS // 128, INPUTS // 128)),
        (torch.int8, INPUTS // 2, empty(OUTPUTS, INPUTS // 32, dtype=torch.float8_e8m0fnu)),
        (torch.float4_e2m1fn_x2, INPUTS // 2, empty(OUTPUTS, INPUTS // 16, dtype=FP8)),
    ],
)
def test_block_scaled_floats(twinned, dtype, columns, scales):
    weight = empty(OUTPUTS, columns, dtype=torch.uint8).view(dtype)
    made = twinned({"weight": weight, "weight_scale_inv": scales})
    assert_ordinary(Fp8Dequantize(SimpleNamespace()).convert(made)["weight"])
    if dtype is FP8:
        assert (made["weight"].float().abs() < torch.finfo(FP8).tiny).float().mean() < 0.001


def test_ue8m0_scales_are_powers_of_two_even_in_float32(local, tmp_path):
    layer = {
        "fc.weight": empty(OUTPUTS, INPUTS, dtype=FP8),
        "fc.weight_scale_inv": empty(OUTPUTS // 128, INPUTS // 128),
    }
    save_file(layer, tmp_path / "model.safetensors")
    settings = {"quant_method": "fp8", "scale_fmt": "ue8m0"}
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": settings}))
    tw.make(tw.like(tmp_path), tmp_path / "twin", using=local)
    codes, scales = map(load_file(tmp_path / "twin").get, layer)
    assert torch.equal(scales.to(torch.float8_e8m0fnu).float(), scales)
    decode = Fp8Dequantize(SimpleNamespace()).convert
    assert_ordinary(decode({"weight": codes, "weight_scale_inv": scales})["weight"])


def test_nvfp4_whose_second_scale_multiplies(twinned):
    weight = empty(OUTPUTS, INPUTS // 2, dtype=torch.uint8)
    scales = {"weight_scale": empty(OUTPUTS, INPUTS // 16, dtype=FP8), "weight_scale_2": empty()}
    made = twinned({"weight": weight, **scales})
    codes = {"weight": made["weight"].view(torch.int8), "weight_scale_inv": made["weight_scale"]}
    decoded = Fp8Dequantize(SimpleNamespace()).convert(codes)["weight"]
    assert_ordinary(decoded * made["weight_scale_2"])


def test_the_twin_of_an_nf4_llama_loads_and_runs(local, tmp_path):
    language_model().save_pretrained(tmp_path / "plain")
    nf4 = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True
    )
    real = loaded(tmp_path / "plain", quantization_config=nf4, device_map="cpu")
    real.save_pretrained(tmp_path / "real")
    tw.twin(tmp_path / "real", tmp_path / "twin", using=local)
    assert_speaks(loaded(tmp_path / "twin", device_map="cpu"))
