"""Reading a builder's arguments as torch's functions read theirs."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

from tensorwell._requests.blueprints import Blueprint, plain, spelling_of
from tensorwell._requests.placement import Placement

Size = int | Sequence[int]


class Options(Placement, total=False):
    """The keywords that every builder takes."""

    dtype: Any
    """Any spelling of a dtype, a `DType`, or torch's or NumPy's own."""
    split: Mapping[str, Any] | None
    """Such as `{"sections": 4, "dim": 1}`."""
    quantization: Mapping[str, float] | None
    """Such as `{"scale": 0.1, "zero_point": 3}`."""
    hidden: bool
    """Leave it out of the file. It still draws, and can be copied."""
    overwrite: Sequence[Mapping[str, Any]] | None
    """Such as `[{"start": 0, "stop": 768, "fill_value": 0}]`."""


def blueprint(op: str, options: Options, **fields: Any) -> Blueprint:
    rest: dict[str, Any] = dict(options)
    if unknown := rest.keys() - Options.__annotations__.keys():
        raise TypeError(f"{op}() got an unexpected keyword argument {min(unknown)!r}")
    if (dtype := rest.pop("dtype", None)) is not None:
        fields["dtype"] = spelling_of(dtype)
    for key in ("split", "quantization", "hidden", "overwrite"):
        if (given := rest.pop(key, None)) is not None:
            fields[key] = given
    return Blueprint({"op": op, **listed(fields)}, cast(Placement, rest))


def listed(value: Any) -> Any:
    """As the dicts, lists and numbers of JSON."""
    value = plain(value)
    if isinstance(value, Mapping):
        return {key: listed(item) for key, item in value.items()}
    return [listed(item) for item in value] if isinstance(value, list | tuple | range) else value


def shape_of(dims: tuple[Size, ...], size: Size | None = None) -> list[Any]:
    """From one sequence, separate integers or the keyword `size`."""
    if dims and size is not None:
        raise TypeError("give the size once")
    given = listed(dims[0] if len(dims) == 1 else dims if size is None else size)
    return given if isinstance(given, list) else [given]


def seed_of(generator: object) -> object:
    if hasattr(generator, "manual_seed"):
        raise TypeError("a generator's state stays in this process; pass an integer seed instead")
    return None if generator == "default" else generator
