"""A request for tensors that fit a signature."""

from typing import Any

from tensorwell_schemas.errors import Fault, FieldError, InvalidRequest, pointer, shown
from tensorwell_schemas.formats import FloatFormat, IntFormat
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.limits import Limits
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.plan import measure
from tensorwell_schemas.request import TensorRequest
from tensorwell_schemas.signatures.model import (
    SignatureSampling,
    TensorSignature,
    refuse_unknown_lengths,
)

_MOST_LISTED = 20
_QUANTISED = {"int8": (2**-5, 0), "uint8": (2**-5, 128), "int32": (2**-16, 0)}
"""A scale and a zero point under which each holds four deviations of `randn`."""


def sample(asked: SignatureSampling, limits: Limits) -> TensorRequest:
    lengths = _lengths(asked)
    specs = [
        {
            "name": tensor.name,
            "dtype": tensor.dtype.value,
            "shape": [lengths[each] if isinstance(each, str) else each for each in tensor.lengths],
            **_fill(tensor),
        }
        for tensor in interruptible(asked.signature.tensors)
    ]
    # torch's generator has no 4-bit floats, and no integers up to 2^63.
    is_beyond_torch = any(tensor.dtype.is_packed for tensor in asked.signature.tensors) or any(
        spec["op"] == "randint" and spec["high"] >= 2**63 for spec in specs
    )
    settings = {"seed": asked.seed, "rng": "portable" if is_beyond_torch else "torch"}
    request = validate_request({**settings, "tensors": specs}, read_only=True)
    measure(request, limits)
    return request


def _lengths(asked: SignatureSampling) -> dict[str, int]:
    given, ranges = asked.dims or {}, asked.signature.length_ranges()
    try:
        refuse_unknown_lengths(given, ranges)
    except FieldError as error:
        raise InvalidRequest.of(Fault(pointer(*error.path), str(error))) from None
    faults = [
        Fault(pointer("dims", name), f"must be {ranges[name]}, not {shown(length)}")
        for name, length in given.items()
        if length not in ranges[name]
    ]
    if missing := [name for name in ranges if name not in given]:
        more = f" and {len(missing) - _MOST_LISTED:,} more" if missing[_MOST_LISTED:] else ""
        names = ", ".join(map(shown, missing[:_MOST_LISTED]))
        faults.insert(0, Fault("/dims", f"give a length for {names}{more}"))
    if faults:
        raise InvalidRequest.of(*faults)
    return given


def _fill(tensor: TensorSignature) -> dict[str, Any]:
    dtype, number = tensor.dtype, tensor.dtype.number
    if dtype.is_quantized:
        scale, zero_point = _QUANTISED[dtype.component.value]
        return {"op": "randn", "quantization": {"scale": scale, "zero_point": zero_point}}
    low, high = _window(tensor.min, tensor.max, number)
    if isinstance(number, IntFormat):
        return {"op": "randint", "low": int(low), "high": int(high) + 1}
    if not number.has_sign:  # It holds only powers of two, and no op draws those.
        return {"op": "full", "fill_value": min(max(1, low), high)}
    if not tensor.is_bounded:
        return {"op": "randn"}
    low, high = number.nearest(low), number.nearest(high)
    if high - low > number.max:
        low, high = low / 2, high / 2
    return (
        {"op": "rand", "low": low, "high": high}
        if low < high
        else {"op": "full", "fill_value": low}
    )


def _window(
    least: float | None, greatest: float | None, number: IntFormat | FloatFormat
) -> tuple[float, float]:
    """The bounds. One that is missing is 0 or 1 if that leaves room, and else near the other."""
    step: Any = (lambda _: 1) if isinstance(number, IntFormat) else (lambda x: max(abs(x), 1))
    if least is None:
        least = (
            0 if greatest is None or greatest > 0 else max(greatest - step(greatest), number.min)
        )
    if greatest is None:
        greatest = 1 if least < 1 else min(least + step(least), number.max)
    return least, greatest
