"""A tensor's elements as bits, which tell -0.0 from 0.0 and match NaN, and as JSON numbers."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.formats import FloatFormat

SAMPLE_SIZE = 32
_DTYPES = {f"torch.{dtype}": dtype for dtype in DType}
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def obstacle_in(tensor: Tensor) -> str | None:
    """Why the tensor's elements cannot be read, as a sentence to follow its name, or None."""
    if torch.nn.parameter.is_lazy(tensor):
        return "belongs to a lazy module that has not run; call the module once"
    if tensor.is_meta:
        return "is on the meta device, so it has no values; build it on the CPU"
    if tensor.is_nested:
        return "is nested; return its parts"
    if tensor.layout != torch.strided:
        return f"has the layout {tensor.layout}; return its to_dense()"
    if tensor.is_quantized:
        return "is quantised; return its int_repr() or dequantize()"
    if torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python):
        return f"is a {type(tensor).__name__}, which wraps its data; return a plain tensor"
    if str(tensor.dtype) not in _DTYPES:
        return f"has the dtype {tensor.dtype}, which a request cannot hold; view it as another"
    if is_packed(tensor) and not tensor.dim():
        return f"is {tensor.dtype} with no dimension, which a file cannot hold; reshape it to [1]"
    return None


def readable(values: Iterable[object]) -> list[Tensor]:
    return [v for v in values if isinstance(v, Tensor) and v.is_cpu and not obstacle_in(v)]


def plain_number(value: object) -> float | None:
    """A call's argument as a real number, if it is one or a tensor of no dimension."""
    for tensor in readable([value]):
        value = None if tensor.dim() else tensor.item()
    return value if isinstance(value, int | float) else None


def is_packed(tensor: Tensor) -> bool:
    return _DTYPES[str(tensor.dtype)].is_packed


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _flat(tensor: Tensor) -> Tensor:
    whole = tensor.detach().resolve_conj().resolve_neg().contiguous()
    # A contiguous tensor of one element may have any stride, which a view as bytes refuses.
    return whole.as_strided((whole.numel(),), (1,))


def bytes_of(tensor: Tensor) -> NDArray[np.uint8]:
    """The tensor's bytes in row-major order. They share a contiguous tensor's memory."""
    return _flat(tensor).view(torch.uint8).numpy()


def bits_of(tensor: Tensor) -> NDArray[Any]:
    """The tensor's bits, as one array item for each element."""
    size = tensor.element_size()
    return bytes_of(tensor).view(f"u{size}" if size <= 8 else f"V{size}")


@lru_cache(maxsize=256)
def sampled_places(length: int) -> list[int]:
    """The indices to sample. An irrational step spreads them over any shape's rows and columns."""
    if length <= SAMPLE_SIZE:
        return list(range(length))
    return [int(k * _GOLDEN_RATIO % 1 * length) for k in range(1, SAMPLE_SIZE + 1)]


def sample_of(tensor: Tensor) -> tuple[bytes, ...]:
    """The bytes of a few elements, at places that depend only on how many there are."""
    rows = _flat(tensor).view(torch.uint8).view(-1, tensor.element_size())
    places = torch.tensor(sampled_places(len(rows)), dtype=torch.int64, device="cpu")
    return tuple(map(bytes, rows[places].tolist()))


def number_at(tensor: Tensor, place: int) -> Any:
    """An element as a request writes it."""
    value = _flat(tensor)[place].item()
    if isinstance(value, complex):
        part = tensor.dtype.to_real()
        return {"re": json_float(value.real, part), "im": json_float(value.imag, part)}
    return json_float(value, tensor.dtype) if isinstance(value, float) else int(value)


def json_float(value: float, dtype: torch.dtype) -> float | str:
    """A float for JSON, with the fewest digits that round to it in `dtype`.

    Non-finite values and -0.0 are strings: JSON has no NaN, and its readers may drop a zero's sign.
    """
    if not math.isfinite(value) or repr(value) == "-0.0":
        return repr(value)
    number = _DTYPES[str(dtype)].number
    if value.is_integer() or not isinstance(number, FloatFormat):
        return value
    shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    safe = (short for short in shorter if not number.is_moved_by_float32(short))
    return next((short for short in safe if number.nearest(short) == value), value)
