"""Finding the scale beside an FP8 or int8 weight, so that the weight can be compared decoded."""

import logging
import math
from collections.abc import Mapping

from tensorwell._check.operands import Operand, Scaling
from tensorwell._errors import LOGGER
from tensorwell_schemas.dtypes import DType, Kind
from tensorwell_schemas.errors import shown

Operands = dict[str, Operand]

# Every one of these multiplies the codes, `_scale_inv` included.
_SUFFIXES = ("_scale", "_scale_inv")
_BESIDE_A_WEIGHT = ("scale_weight", "scales", "scale", "SCB")

_log = logging.getLogger(LOGGER)


def decoded(actual: Operands, expected: Operands) -> tuple[Operands, Operands]:
    """Both sides, with each scale joined to its weight.

    A scale is then no tensor of its own, unless the other side has it as one.
    """
    (ours, our_parts), (theirs, their_parts) = _joined(actual), _joined(expected)
    plain = (ours.keys() - our_parts) | (theirs.keys() - their_parts)
    return (
        {name: operand for name, operand in ours.items() if name in plain},
        {name: operand for name, operand in theirs.items() if name in plain},
    )


def _joined(operands: Operands) -> tuple[Operands, set[str]]:
    """The operands, and the names of those that became part of another."""
    result, parts = dict(operands), set[str]()
    for name, weight in operands.items():
        if not (_holds_codes(weight) and (scale := _scale_of(name, operands))):
            continue
        zero = f"{name}_zero_point"
        if scaling := _scaling(weight, operands[scale], operands.get(zero)):
            parts |= {scale, zero}
            # bitsandbytes stores each row's largest value, which the code 127 stands for.
            if scale.rpartition(".")[2] == "SCB":
                scaling = scaling._replace(divisor=127)
                parts.add(f"{name}_format")
            result[name] = weight._replace(scaling=scaling)
        else:
            _log.warning(
                "%s does not fit %s, which is compared as stored", *map(shown, (scale, name))
            )
    return result, parts


def _holds_codes(operand: Operand) -> bool:
    dtype = operand.dtype
    if not (isinstance(dtype, DType) and operand.shape and operand.length) or dtype.is_packed:
        return False
    return dtype is DType.INT8 or (dtype.is_signed_float and dtype.byte_length == 1)


def _scale_of(name: str, operands: Mapping[str, Operand]) -> str | None:
    names = [name + suffix for suffix in _SUFFIXES]
    if name.rpartition(".")[2] == "weight":
        names += [name.removesuffix("weight") + leaf for leaf in _BESIDE_A_WEIGHT]
    return next((each for each in names if each in operands), None)


def _scaling(weight: Operand, scales: Operand, zeros: Operand | None) -> Scaling | None:
    """None unless the scales, and any zero points, divide the weight into groups."""
    if scales.dtype is DType.UINT8:  # MXFP8 checkpoints store their exponents as plain bytes.
        scales = scales._replace(dtype=DType.FLOAT8_E8M0FNU)
    is_float = (
        _is_real(scales) and isinstance(scales.dtype, DType) and scales.dtype.kind is Kind.FLOAT
    )
    if not is_float or (zeros and not (_is_real(zeros) and zeros.shape == scales.shape)):
        return None
    counts, rank = scales.shape, len(weight.shape)
    if math.prod(counts) == 1:
        counts = (1,) * rank
    elif len(counts) == 1 and counts[0] != weight.shape[0] and counts[0] == weight.shape[-1]:
        counts = (1,) * (rank - 1) + counts
    else:
        counts += (1,) * (rank - len(counts))
    if len(counts) != rank:
        return None
    is_tiled = len(scales.shape) == rank
    group = tuple(_group(*each, is_tiled) for each in zip(weight.shape, counts, strict=True))
    if not all(group):
        return None
    return Scaling(_shaped(scales, counts), zeros and _shaped(zeros, counts), group)


def _is_real(operand: Operand) -> bool:
    dtype = operand.dtype
    return (
        isinstance(dtype, DType)
        and not (dtype.is_complex or dtype.is_packed)
        and operand.length > 0
    )


def _group(length: int, count: int, is_tiled: bool) -> int:
    """How many of `length` values share each of `count` scales, or 0 if no number fits.

    Tiles are a power of two long, and the last may be cut short: 192 rows are 128 and 64.
    """
    even = -(-length // count)
    tile = 1 << (even - 1).bit_length()
    if is_tiled and -(-length // tile) == count:
        return tile
    return 0 if length % count else even


def _shaped(table: Operand, shape: tuple[int, ...]) -> Operand:
    """With dimensions of 1 added or dropped."""
    order = table.stored_order if len(table.shape) > 1 and math.prod(shape) > 1 else ()
    return table._replace(
        shape=shape, stored_order=order and (*order, *range(len(order), len(shape)))
    )
