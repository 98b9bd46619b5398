"""From a whole model to a spec for each tensor, and from some of those to a request."""

import logging
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from tensorwell._errors import LOGGER, InvalidRequestError, UsageError, translated
from tensorwell._requests.blueprints import spelling_of
from tensorwell._twin.model import Fill, SourceModel, TensorInfo, module_of
from tensorwell._twin.packed import packed_fills
from tensorwell._twin.sharing import Sharing
from tensorwell._twin.structure import MOST_BYTES, copied, exactly, is_structure, scrambled
from tensorwell._twin.weights import Weights
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import shown
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.spellings import parse_dtype

Spec = dict[str, Any]

_ACTIVATION_SCALES = tuple(
    f".{what}_scale" for what in ("input", "input_global", "output", "activation", "q", "k", "v")
)
_WORTH_A_COPY = 2048
_log = logging.getLogger(LOGGER)


def float_dtype(dtype: object) -> DType | None:
    """The dtype to cast to, from any spelling."""
    if dtype is None:
        return None
    try:
        parsed = parse_dtype(spelling_of(dtype))
        if not parsed.is_signed_float:
            raise ValueError(f"floats cannot be cast to {parsed}; use one such as bfloat16")
    except ValueError as error:
        raise InvalidRequestError(str(error), "invalid_request") from None
    return parsed


def specs_of(
    model: SourceModel, seed: int, cast: DType | None, sharing: Sharing
) -> dict[str, Spec]:
    weights = Weights(model)
    packed, specs, unread = packed_fills(weights), {}, []
    quantised = {*map(module_of, packed)}
    for name, entry in model.entries.items():
        fill, dtype = packed.get(name), entry.dtype
        if not entry.length:
            fill = {"op": "zeros"}
        elif sharing.keeps(name):
            fill = _kept(model, entry)
            sharing.note("copied tensors", [name])
        elif fill is None and is_structure(model, entry, quantised):
            if (fill := copied(model, entry)) is None:
                unread.append(name)
            else:
                sharing.note("copied tensors", [name])
        elif fill is None and dtype.is_integral:
            fill = scrambled(model, entry)
            sharing.note("left out the values of", [name])
        elif fill is None:
            fill = weights.fill(entry)
            is_ordinary = dtype.is_signed_float and dtype.byte_length > 1
            if cast and is_ordinary and not name.endswith(_ACTIVATION_SCALES):
                dtype = cast
        specs[name] = _spec(entry, fill or {"op": "zeros"}, dtype)
    for name, original in weights.ties.items():
        is_drawn = specs[original]["op"] == specs[name]["op"] == "randn"
        if is_drawn and specs[original]["dtype"] == specs[name]["dtype"]:
            # A seed in common ties them even across files, where a copy could not.
            specs[original]["seed"] = str((seed + zlib.crc32(original.encode())) % 2**64)
            specs[name] = {**specs[original], "name": name}
    if unread:
        _log.warning(
            "%s tensors that hold structure, such as %s, were not read or are over %d MiB; "
            "they are zeros, which a loader may refuse",
            *(f"{len(unread):,}", shown(unread[0]), MOST_BYTES >> 20),
        )
    return specs


def _kept(model: SourceModel, entry: TensorInfo) -> Fill:
    if entry.length > MOST_BYTES:
        detail = f"is over {MOST_BYTES >> 20} MiB, the most that a request holds of one tensor"
    elif (data := model.read(entry, 0, entry.length)) is None:
        detail = "cannot be read, on the meta device or with headers only"
    else:
        return exactly(entry, data)
    raise UsageError(f"keep: {shown(entry.name)} {detail}; narrow the pattern")


def _spec(entry: TensorInfo, fill: Fill, dtype: DType) -> Spec:
    spec = {"name": entry.name, "op": None, "shape": [*entry.shape], "dtype": dtype.value, **fill}
    if dtype.is_quantized:
        spec["quantization"] = {"scale": entry.scale, "zero_point": entry.zero_point}
    return spec


def request_of(
    specs: Iterable[Spec], seed: int, metadata: Mapping[str, str] | None = None
) -> dict[str, Any]:
    request = {
        "rng": "portable",
        "seed": seed if abs(seed) < 2**53 else str(seed),
        **({"metadata": metadata} if metadata else {}),
        "tensors": _without_repeated_data(specs),
    }
    with translated():
        validate_request(request, read_only=True)
    return request


def _without_repeated_data(specs: Iterable[Spec]) -> list[Spec]:
    firsts: dict[object, str] = {}
    result = []
    for spec in specs:
        name = first = spec["name"]
        if len(spec.get("data", "")) > _WORTH_A_COPY:
            first = firsts.setdefault((spec["data"], spec["dtype"], *spec["shape"]), name)
        result.append(spec if first == name else {"name": name, "op": "copy", "of": first})
    return result
