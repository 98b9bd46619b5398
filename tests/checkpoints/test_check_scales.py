"""FP8 and int8 weights are compared decoded. Their own libraries quantise them here."""

import pytest
import torch

from tensorwell._check import blocks

FP8 = torch.float8_e4m3fn
REAL = (torch.randn(192, 256, generator=torch.Generator().manual_seed(0)) * 0.02).bfloat16()
REAL *= torch.linspace(1, 8, 192)[:, None] * torch.linspace(1, 4, 256)
PLAIN = {"fc.weight": REAL}


def per_tensor(real=REAL):
    scale = real.float().abs().max() / 448
    return {"fc.weight": (real / scale[None]).to(FP8), "fc.weight_scale": scale}


def compressed(**settings):
    from compressed_tensors.quantization import QuantizationArgs
    from compressed_tensors.quantization.lifecycle.forward import quantize
    from compressed_tensors.quantization.utils import calculate_qparams

    args, real = QuantizationArgs(num_bits=8, **settings), REAL.float()
    if block := args.block_structure:
        padded = torch.nn.functional.pad(real, (0, 0, 0, -len(real) % block[0]))
        tiles, over = padded.unflatten(1, (-1, block[1])).unflatten(0, (-1, block[0])), (1, 3)
    else:
        tiles, over = real.unflatten(1, (-1, args.group_size or 256)), 2
    scale, zero = calculate_qparams(tiles.amin(over), tiles.amax(over), args)
    codes = quantize(real, scale, zero, args, dtype=args.pytorch_dtype()).contiguous()
    zeros = {} if args.symmetric else {"fc.weight_zero_point": zero}
    return {"fc.weight": codes, "fc.weight_scale": scale, **zeros}


def test_a_faithful_fp8_weight_matches_and_one_that_ignores_its_scale_does_not(checked):
    faithful = per_tensor()
    careless = faithful | {"fc.weight": REAL.to(FP8)}
    for tensors, first in (faithful, None), (careless, "fc.weight"):
        assert checked(tensors, PLAIN, any_dtype=True).first == first
        assert checked(PLAIN, tensors, any_dtype=True).first == first
    assert [d.kind for d in checked(faithful, PLAIN, values=True).differences] == ["dtype", "extra"]


@pytest.mark.parametrize(
    "settings",
    [
        {"type": "float", "strategy": "channel"},
        {"type": "float", "strategy": "block", "block_structure": [128, 128]},
        {"type": "int", "strategy": "channel"},
        {"type": "int", "strategy": "group", "group_size": 32, "symmetric": False},
    ],
)
def test_each_layout_of_scales_is_decoded(checked, monkeypatch, settings):
    monkeypatch.setattr(blocks, "_ELEMENTS", 5000)
    tensors = compressed(**settings)
    assert checked(tensors, PLAIN, any_dtype=True).ok
    assert checked(tensors, per_tensor(), any_dtype=True).ok
    assert checked(tensors, {"fc.weight": REAL.T.contiguous()}, any_dtype=True, transpose="fc").ok
    tensors["fc.weight_scale"][-1] *= 1.5
    [found] = checked(tensors, PLAIN, any_dtype=True).differences
    assert found.pattern == (
        "only rows 128 to 191" if "block_structure" in settings else "only row 191"
    )


def test_bitsandbytes_int8_is_decoded(checked):
    from bitsandbytes.functional import int8_vectorwise_quant

    codes, largest, _ = int8_vectorwise_quant(REAL.half())
    tensors = {"fc.weight": codes, "fc.SCB": largest, "fc.weight_format": torch.tensor(0).byte()}
    assert checked(tensors, PLAIN, any_dtype=True).ok


def test_fused_experts_have_a_scale_each(checked):
    real = REAL.reshape(3, 64, 256)
    scales = real.float().abs().amax((1, 2)) / 448
    tensors = {"up": (real / scales[:, None, None]).to(FP8), "up_scale_inv": scales}
    assert checked(tensors, {"up": real}, any_dtype=True).ok
    assert checked(
        tensors, {"up": real.mT.contiguous()}, any_dtype=True, permute={"up": (0, 2, 1)}
    ).ok


def test_two_quantised_weights_are_held_to_their_scales(checked):
    tensors = per_tensor()
    doubled = tensors | {"fc.weight_scale": tensors["fc.weight_scale"] * 2}
    [found] = checked(doubled, tensors, any_dtype=True).differences
    assert (found.name, found.pattern) == ("fc.weight", "a constant factor of 2")
    assert not checked({"fc.weight": tensors["fc.weight"]}, tensors, any_dtype=True).ok
    codes = tensors["fc.weight"].clone()
    codes.view(torch.uint8)[5, 6] ^= 1
    [found] = checked(tensors | {"fc.weight": codes}, tensors, any_dtype=True).differences
    assert found.index == (5, 6)


@pytest.mark.parametrize("scale", [10.0, torch.inf, torch.nan])
def test_a_scale_that_leaves_nothing_of_the_weight_does_not_pass(checked, scale):
    tensors = {"fc.weight": torch.zeros(192, 256).char(), "fc.weight_scale": torch.tensor(scale)}
    assert checked(tensors, PLAIN, any_dtype=True).first == "fc.weight"


def test_a_scale_that_does_not_fit_is_not_applied(checked, caplog):
    report = checked(per_tensor() | {"fc.weight_scale": torch.ones(7)}, PLAIN, any_dtype=True)
    assert [d.kind for d in report.differences] == ["values", "extra"]
    assert "'fc.weight_scale' does not fit 'fc.weight'" in caplog.text
