"""A builder for each op, taking the arguments of torch's and torchoutil's function of that name."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack, cast, overload

from tensorwell.blueprints import Blueprint, Placement, plain, spelling_of

Size = int | Sequence[int]


class Options(Placement, total=False):
    """The keywords that every builder takes."""

    dtype: Any
    """Any spelling of a dtype, a `DType`, or torch's or NumPy's own."""
    split: Mapping[str, Any] | None
    """Such as `{"sections": 4, "dim": 1}`."""
    quantization: Mapping[str, float] | None
    """Such as `{"scale": 0.1, "zero_point": 3}`."""


def _blueprint(op: str, options: Options, **fields: Any) -> Blueprint:
    rest: dict[str, Any] = dict(options)
    if unknown := rest.keys() - Options.__annotations__.keys():
        raise TypeError(f"{op}() got an unexpected keyword argument {min(unknown)!r}")
    if (dtype := rest.pop("dtype", None)) is not None:
        fields["dtype"] = spelling_of(dtype)
    for key in ("split", "quantization"):
        if (group := rest.pop(key, None)) is not None:
            fields[key] = {name: _listed(value) for name, value in group.items()}
    listed = {name: _listed(value) for name, value in fields.items()}
    return Blueprint({"op": op, **listed}, cast(Placement, rest))


def _listed(value: Any) -> Any:
    value = plain(value)
    return [plain(item) for item in value] if isinstance(value, list | tuple | range) else value


def _shape(dims: tuple[Size, ...], size: Size | None = None) -> list[Any]:
    """From one sequence, separate integers or the keyword `size`."""
    if dims and size is not None:
        raise TypeError("give the size once")
    given = _listed(dims[0] if len(dims) == 1 else dims if size is None else size)
    return given if isinstance(given, list) else [given]


def _seed(generator: object) -> object:
    if hasattr(generator, "manual_seed"):
        raise TypeError("a generator's state stays in this process; pass an integer seed instead")
    return None if generator == "default" else generator


def zeros(*dims: Size, size: Size | None = None, **options: Unpack[Options]) -> Blueprint:
    """Every element is 0."""
    return _blueprint("zeros", options, shape=_shape(dims, size))


def ones(*dims: Size, size: Size | None = None, **options: Unpack[Options]) -> Blueprint:
    """Every element is 1."""
    return _blueprint("ones", options, shape=_shape(dims, size))


def empty(*dims: Size, size: Size | None = None, **options: Unpack[Options]) -> Blueprint:
    """Zeros: the server never sends uninitialised memory."""
    return _blueprint("empty", options, shape=_shape(dims, size))


def full(size: Size, fill_value: complex, **options: Unpack[Options]) -> Blueprint:
    """Every element is `fill_value`."""
    return _blueprint("full", options, shape=_shape((size,)), fill_value=fill_value)


def values(
    data: Any, *, shape: Sequence[int] | None = None, **options: Unpack[Options]
) -> Blueprint:
    """A number, nested lists or an array, in its own shape unless `shape` gives another."""
    flat, dims = [_listed(data)], []
    while flat and all(isinstance(row, list) for row in flat):
        dims.append(len(flat[0]))
        if any(len(row) != dims[-1] for row in flat):
            raise ValueError(f"the rows of dimension {len(dims) - 1} differ in length")
        flat = [_listed(item) for row in flat for item in row]
    if options.get("dtype") is None:
        options["dtype"] = getattr(data, "dtype", None)
    own = getattr(data, "shape", dims)
    return _blueprint("values", options, values=flat, shape=own if shape is None else shape)


def arange(
    start: float | None = None,
    end: float | None = None,
    step: float = 1,
    *,
    shape: Sequence[int] | None = None,
    **options: Unpack[Options],
) -> Blueprint:
    """`arange(end)` or `arange(start, end, step)`."""
    if end is None:
        start, end = 0, start
    return _blueprint("arange", options, start=start, end=end, step=step, shape=shape)


def linspace(
    start: float,
    end: float,
    steps: int,
    *,
    shape: Sequence[int] | None = None,
    **options: Unpack[Options],
) -> Blueprint:
    """`steps` evenly spaced values, both ends included."""
    return _blueprint("linspace", options, start=start, end=end, steps=steps, shape=shape)


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Blueprint:
    """Ones on the diagonal."""
    return _blueprint("eye", options, n=n, m=m)


def tril(
    *dims: Size,
    size: Size | None = None,
    diagonal: int = 0,
    fill_value: complex = 1,
    **options: Unpack[Options],
) -> Blueprint:
    """`fill_value` on and below a diagonal."""
    shape = _shape(dims, size)
    return _blueprint("tril", options, shape=shape, diagonal=diagonal, fill_value=fill_value)


def triu(
    *dims: Size,
    size: Size | None = None,
    diagonal: int = 0,
    fill_value: complex = 1,
    **options: Unpack[Options],
) -> Blueprint:
    """`fill_value` on and above a diagonal."""
    shape = _shape(dims, size)
    return _blueprint("triu", options, shape=shape, diagonal=diagonal, fill_value=fill_value)


def rand(
    *dims: Size,
    size: Size | None = None,
    low: float = 0,
    high: float = 1,
    generator: int | None = None,
    **options: Unpack[Options],
) -> Blueprint:
    """Uniform from `low` up to `high`. `generator` is this tensor's own seed."""
    shape = _shape(dims, size)
    return _blueprint("rand", options, shape=shape, low=low, high=high, seed=_seed(generator))


def randn(
    *dims: Size,
    size: Size | None = None,
    mean: float = 0,
    std: float = 1,
    generator: int | None = None,
    **options: Unpack[Options],
) -> Blueprint:
    """Normally distributed. `generator` is this tensor's own seed."""
    shape = _shape(dims, size)
    return _blueprint("randn", options, shape=shape, mean=mean, std=std, seed=_seed(generator))


@overload
def randint(
    high: int, size: Size, *, generator: int | None = None, **options: Unpack[Options]
) -> Blueprint: ...
@overload
def randint(
    low: int, high: int, size: Size, *, generator: int | None = None, **options: Unpack[Options]
) -> Blueprint: ...
def randint(*given: Any, generator: int | None = None, **options: Any) -> Blueprint:
    """`randint(high, size)` or `randint(low, high, size)`."""
    named = {key: options.pop(key) for key in ("low", "high", "size") if key in options}
    wanted = ("low", "high", "size") if len(given) + len(named) == 3 else ("high", "size")
    unnamed = [key for key in wanted if key not in named]
    if len(unnamed) != len(given):
        raise TypeError("randint() takes (high, size) or (low, high, size)")
    fields: dict[str, Any] = dict([*named.items(), *zip(unnamed, given, strict=True)])
    shape = _shape((fields.pop("size"),))
    return _blueprint(
        "randint", cast(Options, options), shape=shape, seed=_seed(generator), **fields
    )


def randperm(
    n: int,
    *,
    shape: Sequence[int] | None = None,
    generator: int | None = None,
    **options: Unpack[Options],
) -> Blueprint:
    """The integers below `n`, in random order. `generator` is this tensor's own seed."""
    return _blueprint("randperm", options, n=n, shape=shape, seed=_seed(generator))
