"""Tensors that hold structure and not weights. A twin needs the source's own values for these."""

import base64
import math
import re
from collections.abc import Container

from tensorwell._twin.model import Fill, SourceModel, TensorInfo, module_of, owner_and_leaf
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.formats import FloatFormat

MOST_BYTES = 8 * 2**20
_SAMPLE_BYTES = 2**12
_FLOAT_TABLE = re.compile(
    r"(\w+_)?(quant_map|codebooks?|inv_freq|freqs(_cis)?|mask|coords_table|mel_filters|window)"
    r"|masked_bias"
)
_INTEGER_TABLE = re.compile(
    r"(\w+_)?position_ids|relative_position_index|attention_bias_idxs|tid2eid|d2t|t2d"
    r"|(weight_)?g_idx|weight_(shape|format)|q_(inv)?perm|q_groups|bitsandbytes__(nf4|fp4)"
)
# HQQ stores these beside each weight. The names are too common to trust anywhere else.
_QUANTISATION_SETTING = re.compile(
    r"n?bits|axis|shape|group_size|packing|channel_wise|round_zero|optimize|offload_meta"
    r"|quant_(scale|zero)|(compute|unpack_view)_dtype|view_as_float|encoded_state_dict"
    r"|stores_quant_config"
)


def is_structure(model: SourceModel, entry: TensorInfo, quantised: Container[str]) -> bool:
    """`quantised` holds the modules that have packed weights."""
    leaf = owner_and_leaf(entry.name)[1]
    if _may_be_causal_mask(entry):
        return _is_lower_triangle(model, entry) or _has_two_values(model, entry)
    if not entry.dtype.is_integral:
        return bool(_FLOAT_TABLE.fullmatch(leaf)) and entry.length <= MOST_BYTES
    is_setting = module_of(entry.name) in quantised and _QUANTISATION_SETTING.fullmatch(leaf)
    return bool(is_setting or _INTEGER_TABLE.fullmatch(leaf))


def copied(model: SourceModel, entry: TensorInfo) -> Fill | None:
    """The source's values, or None if they cannot be read or are too many."""
    if _may_be_causal_mask(entry) and _is_lower_triangle(model, entry):
        return {"op": "tril"}
    data = model.data(entry) if entry.length <= MOST_BYTES else None
    if data is None:
        is_ramp = entry.name.endswith("position_ids") and entry.dtype is DType.INT64
        return {"op": "arange", "end": math.prod(entry.shape)} if is_ramp else None
    return exactly(entry, data)


def exactly(entry: TensorInfo, data: bytes) -> Fill:
    if entry.dtype is DType.BOOL:  # Any other byte is true as well, and a spec takes only 1.
        data = data.translate(b"\0" + b"\1" * 255)
    return literal(data) if data.strip(b"\0") else {"op": "zeros"}


def literal(data: bytes) -> Fill:
    return {"op": "bytes", "data": base64.b64encode(data).decode()}


def random_integers(low: int, high: int) -> Fill:
    """Both ends are included. JSON's numbers are exact only up to 2^53."""
    ends = {"low": low, "high": high + 1}
    return {"op": "randint", **{k: v if abs(v) < 2**53 else str(v) for k, v in ends.items()}}


def scrambled(model: SourceModel, entry: TensorInfo) -> Fill:
    """For integers that may be someone's data. Within a sample's range, they are valid indices."""
    width, is_signed = entry.dtype.byte_length, entry.dtype.number.min < 0
    # The range of one value would be that value.
    data = model.data(entry, 0, min(entry.length, _SAMPLE_BYTES)) if entry.length > width else None
    if not data:
        return {"op": "zeros"}
    starts = range(0, len(data), width)
    sample = [int.from_bytes(data[at : at + width], "little", signed=is_signed) for at in starts]
    if entry.dtype is DType.BOOL:
        sample = [min(value, 1) for value in sample]
    return random_integers(min(sample), max(sample))


def _may_be_causal_mask(entry: TensorInfo) -> bool:
    shape = entry.shape
    is_square = len(shape) == 4 and shape[:2] == (1, 1) and shape[2] == shape[3] > 1
    return is_square and entry.name.endswith(("bias", "mask"))


def _has_two_values(model: SourceModel, entry: TensorInfo) -> bool:
    """Tells a mask, such as a sliding window's, from a learnt bias of the same shape."""
    if entry.length > MOST_BYTES or (data := model.data(entry)) is None:
        return entry.dtype.is_integral
    width = entry.dtype.byte_length
    return len({data[at : at + width] for at in range(0, len(data), width)}) <= 2


def _is_lower_triangle(model: SourceModel, entry: TensorInfo) -> bool:
    """Whether it has ones on and below the diagonal, and zeros above.

    A mask can be over 1% of a model, so a remote one is judged by three rows.
    """
    size, width, number = entry.shape[-1], entry.dtype.byte_length, entry.dtype.number
    if not (entry.dtype.is_integral or entry.dtype.is_signed_float):
        return False
    bits = number.bias << number.mantissa_bits if isinstance(number, FloatFormat) else 1
    one = bits.to_bytes(width, "little")
    return all(
        model.data(entry, row * size * width, size * width)
        in (None, (one * (row + 1)).ljust(size * width, b"\0"))
        for row in ((0, size // 2, size - 1) if model.is_remote else range(size))
    )
