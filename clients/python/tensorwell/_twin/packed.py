"""Fills for quantised weights: random codes, and scales that bring them to an ordinary size.

A format is a function that recognises a weight, and gives fills for it and for its companions.
"""

import json
import math
import struct
from collections.abc import Callable
from contextlib import suppress

from tensorwell._twin.model import Fill, SourceModel, TensorInfo, module_of, owner_and_leaf
from tensorwell._twin.structure import literal, random_integers
from tensorwell._twin.weights import Weights, rounded
from tensorwell_schemas.dtypes import DType, Kind
from tensorwell_schemas.formats import FloatFormat

Fills = dict[str, Fill]

# The root mean square of the 16 values that four bits stand for.
_E2M1_RMS = 2.93
_NF4_RMS = 0.53
_HOLD_FLOAT4 = (DType.UINT8, DType.INT8, DType.UINT32)
_EXPONENTS = (DType.UINT8, DType.FLOAT8_E8M0FNU)


def packed_fills(weights: Weights) -> Fills:
    fills: Fills = {}
    for entry in weights.model.entries.values():
        if entry.shape and entry.length and entry.name not in fills:
            fills |= known_codes(weights, entry) or unknown_codes(entry) or {}
    return fills


def known_codes(weights: Weights, entry: TensorInfo) -> Fills | None:
    return next(filter(None, (each(weights, entry) for each in FORMATS)), None)


def unknown_codes(entry: TensorInfo) -> Fills | None:
    if entry.dtype.kind is not Kind.INTEGER or len(entry.shape) < 2:
        return None
    is_weight = owner_and_leaf(entry.name)[1].endswith(("weight", "_packed", "w_q", "codes"))
    return {entry.name: _random_bits(entry)} if is_weight else None


def _beside(model: SourceModel, entry: TensorInfo, *leaves: str) -> TensorInfo | None:
    module, dot, _ = entry.name.rpartition(".")
    return model.first(*(module + dot + leaf for leaf in leaves))


def _scale_of(model: SourceModel, entry: TensorInfo) -> TensorInfo | None:
    leaf = entry.name.rpartition(".")[2]
    leaves = [f"{leaf}_scale", f"{leaf}_scale_inv", leaf.removesuffix("blocks") + "scales"]
    if leaf in ("weight", "weight_packed", "qweight"):
        leaves += ["weight_scale", "scales", "scale", "scale_weight"]
    scale = _beside(model, entry, *leaves)
    return scale if scale and (scale.dtype.is_signed_float or scale.dtype in _EXPONENTS) else None


def _random_bits(entry: TensorInfo) -> Fill:
    if entry.dtype.kind is not Kind.INTEGER:  # bitsandbytes can keep its codes in a float tensor.
        return {"op": "randn"}
    return random_integers(int(entry.dtype.number.min), int(entry.dtype.number.max))


def _positive_scale(entry: TensorInfo, size: float) -> Fill:
    """Scales differ from block to block, so that a loader that misplaces them is found out."""
    exponent = round(math.log2(size))
    if entry.dtype is DType.FLOAT8_E8M0FNU:
        return {"op": "full", "fill_value": 2.0**exponent}
    if entry.dtype is DType.UINT8:  # The same powers of two, as their biased exponents.
        return {"op": "full", "fill_value": 127 + exponent}
    if not isinstance(number := entry.dtype.number, FloatFormat):
        return {"op": "ones"}
    size = max(size, number.value_of(2))  # Any less, and half of it would round to 0.
    return {"op": "rand", "low": rounded(size / 2), "high": rounded(size * 1.5)}


def _signed_scale(entry: TensorInfo, size: float, centre: float = 0) -> Fill:
    """For codes whose mean is not 0, as that of -8 to 7 is not.

    With positive scales, a wide matrix would multiply its input's mean several times over, and
    after a few layers nothing else would be left. Quantisers write negative scales too.
    """
    if not entry.dtype.is_signed_float:
        return _positive_scale(entry, size)
    reach = rounded(size * math.sqrt(3))
    return {"op": "rand", "low": centre - reach, "high": centre + reach}


def _in_int32(
    weights: Weights, entry: TensorInfo, scale: TensorInfo, bits: int, fan_in: int
) -> Fills:
    size = weights.std(entry, fan_in) / (2**bits / math.sqrt(12))
    return {entry.name: _random_bits(entry), scale.name: _signed_scale(scale, size)}


def _zero_points(entry: TensorInfo | None, bits: int, code: int) -> Fills:
    if entry is None:
        return {}
    if entry.dtype is not DType.INT32:
        return {entry.name: {"op": "zeros"}}
    if 32 % bits:  # The codes straddle words, so no one word repeats.
        return {entry.name: _random_bits(entry)}
    word = sum(code << shift for shift in range(0, 32, bits))
    return {entry.name: {"op": "full", "fill_value": word - (word >> 31 << 32)}}


def _gptq_or_awq(weights: Weights, entry: TensorInfo) -> Fills | None:
    model = weights.model
    if entry.dtype is not DType.INT32 or not entry.name.endswith("qweight"):
        return None
    scale, zeros = _scale_of(model, entry), _beside(model, entry, "qzeros")
    if not (scale and scale.length and len(scale.shape) == len(entry.shape) == 2):
        return None
    (rows, columns), (groups, outputs) = entry.shape, scale.shape
    bits = 32 * zeros.shape[-1] // outputs if zeros and zeros.shape else 4
    bits = bits if 1 <= bits <= 8 else 4
    is_gptq = columns == outputs  # It packs along the inputs, and AWQ along the outputs.
    fan_in = rows * 32 // bits if is_gptq else rows
    stores_one_less = is_gptq and model.quantization("checkpoint_format") != "gptq_v2"
    fills = _in_int32(weights, entry, scale, bits, fan_in)
    fills |= _zero_points(zeros, bits, 2 ** (bits - 1) - stores_one_less)
    # AutoGPTQ wrote zeros for a layer with no bias. Some loaders add them, and some skip them.
    bias = _beside(model, entry, "bias")
    if bias and (data := model.data(bias, 0, min(bias.length, 256))) and not any(data):
        fills[bias.name] = {"op": "zeros"}
    order = _beside(model, entry, "g_idx")
    if order and order.dtype is DType.INT32 and model.data(order, 0, 0) is None:
        count = order.length // 4
        in_order = struct.pack(f"<{count}i", *(k * groups // count for k in range(count)))
        fills[order.name] = literal(in_order)
    return fills


def _compressed_tensors_integers(weights: Weights, entry: TensorInfo) -> Fills | None:
    model = weights.model
    if entry.dtype is not DType.INT32 or not entry.name.endswith("weight_packed"):
        return None
    if not (scale := _scale_of(model, entry)):
        return None
    fills, bits, row_bits = {}, 4, 32 * entry.shape[-1]
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        group, *_ = model.quantization("config_groups").values()
        bits = int(group["weights"]["num_bits"]) or 4
    if (shape := _beside(model, entry, "weight_shape")) and shape.shape == (len(entry.shape),):
        width = shape.dtype.byte_length
        if data := model.data(shape):
            bits = row_bits // max(int.from_bytes(data[-width:], "little"), 1)
        else:
            fills[shape.name] = {"op": "values", "values": [*entry.shape[:-1], row_bits // bits]}
    bits = min(max(bits, 1), 8)
    fills |= _zero_points(_beside(model, entry, "weight_zero_point"), bits, 2 ** (bits - 1))
    return fills | _in_int32(weights, entry, scale, bits, row_bits // bits)


def _bitsandbytes_4bit(weights: Weights, entry: TensorInfo) -> Fills | None:
    model, name = weights.model, entry.name
    if not (absmax := model.first(f"{name}.absmax")):
        return None
    state = model.first(*(f"{name}.quant_state.bitsandbytes__{kind}" for kind in ("nf4", "fp4")))
    fan_in, offset = math.isqrt(2 * entry.length), 0.0
    with suppress(LookupError, TypeError, ValueError):
        settings = json.loads((state and model.data(state)) or b"")
        fan_in, offset = int(settings["shape"][-1]), float(settings.get("nested_offset", 0))
    size, fills = weights.std(entry, fan_in) / _NF4_RMS, {name: _random_bits(entry)}
    if not (nested := model.first(f"{name}.nested_absmax")):
        return fills | {absmax.name: _signed_scale(absmax, size)}
    # Each scale is then itself a code, of which 255 means 1, times a nested scale, plus the offset.
    fills[absmax.name] = {"op": "full", "fill_value": 255}
    return fills | {nested.name: _signed_scale(nested, size, -offset)}


def _mlx_affine(weights: Weights, entry: TensorInfo) -> Fills | None:
    """A weight is its code times its group's scale, plus its group's bias."""
    model = weights.model
    scale, bias = _beside(model, entry, "scales"), _beside(model, entry, "biases")
    if entry.dtype is not DType.UINT32 or not (scale and bias):
        return None
    bits = 4
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        settings = model.config["quantization"]
        own = settings.get(module_of(entry.name))
        bits = min(max(int((own if isinstance(own, dict) else settings)["bits"]), 1), 8)
    size = weights.std(entry, 32 * entry.shape[-1] // bits) / (2**bits / math.sqrt(12))
    middle = size * (2**bits - 1) / 2
    # The two are drawn apart, so they keep close to the values at which a group's mean is 0.
    return {
        entry.name: _random_bits(entry),
        scale.name: {"op": "randn", "mean": rounded(size, 5), "std": rounded(size / 10)},
        bias.name: {"op": "randn", "mean": rounded(-middle, 5), "std": rounded(middle / 20)},
    }


def _float4(weights: Weights, entry: TensorInfo) -> Fills | None:
    """MXFP4 and NVFP4, as bytes, as MLX's words or in the dtype itself."""
    model, is_native = weights.model, entry.dtype is DType.FLOAT4_E2M1FN_X2
    if not (is_native or entry.dtype in _HOLD_FLOAT4):
        return None
    scale = _scale_of(model, entry)
    if not (is_native or (scale and scale.dtype.byte_length == 1)):
        return None
    fills = {entry.name: {"op": "randn", "std": 2} if is_native else _random_bits(entry)}
    if scale is None:
        return fills
    row = entry.shape[-2 if entry.name.endswith("blocks") else -1 :]
    fan_in = 2 * entry.dtype.byte_length * math.prod(row)
    size = weights.std(entry, fan_in) / (2 if is_native else _E2M1_RMS)
    # NVFP4 has one more scale for the whole tensor, so that the blocks' can use FP8's range.
    if times := _beside(model, entry, "weight_scale_2") or model.first(f"{scale.name}_2"):
        fills[times.name], size = {"op": "full", "fill_value": rounded(size / 64)}, 64
    elif over := _beside(model, entry, "weight_global_scale"):
        size, divisor = (64, 64 / size) if over.dtype is not DType.FLOAT16 else (4, 4 / size)
        fills[over.name] = {"op": "full", "fill_value": rounded(divisor)}
    return fills | {scale.name: _positive_scale(scale, size)}


def _float8(weights: Weights, entry: TensorInfo) -> Fills | None:
    if not (entry.dtype.is_signed_float and entry.dtype.byte_length == 1):
        return None
    if not (scale := _scale_of(weights.model, entry)):
        return None
    std = min(entry.dtype.number.max // 10, 44)  # More would underflow a float16 scale.
    size = weights.std(entry) / std
    scales = _positive_scale(scale, size)
    # Some loaders round such scales to powers of two, whatever their dtype, and some do not.
    if weights.model.quantization("scale_fmt") == "ue8m0" and scale.dtype.is_signed_float:
        scales = {"op": "full", "fill_value": (power := 2.0 ** math.ceil(math.log2(size)))}
        std = rounded(std * size / power)
    return {entry.name: {"op": "randn", "std": std}, scale.name: scales}


def _int8(weights: Weights, entry: TensorInfo) -> Fills | None:
    model = weights.model
    if entry.dtype is not DType.INT8 or owner_and_leaf(entry.name)[1] != "weight":
        return None
    # bitsandbytes stores each row's largest value, which the code 127 stands for.
    largest = _beside(model, entry, "SCB")
    if not (scale := largest or _scale_of(model, entry)):
        return None
    size = weights.std(entry) / (255 / math.sqrt(12)) * (127 if largest else 1)
    fills = {entry.name: {"op": "randint", "low": -127, "high": 128}}
    for leaf in ("weight_zero_point", "input_zero_point"):
        if zeros := _beside(model, entry, leaf):
            fills[zeros.name] = {"op": "zeros"}
    if inputs := _beside(model, entry, "input_scale"):
        fills[inputs.name] = _positive_scale(inputs, 1 / 16)
    return fills | {scale.name: _positive_scale(scale, size)}


FORMATS: tuple[Callable[[Weights, TensorInfo], Fills | None], ...] = (
    _bitsandbytes_4bit,
    _gptq_or_awq,
    _compressed_tensors_integers,
    _mlx_affine,
    _float4,
    _float8,
    _int8,
)
"""The first that recognises a weight decides."""
