"""Builders that follow a calling convention of torch's which their op's fields do not show."""

from collections.abc import Sequence
from typing import Any, Unpack, cast, overload

from tensorwell._requests.arguments import Options, Size, blueprint, listed, seed_of, shape_of
from tensorwell._requests.blueprints import Blueprint

__all__ = ["arange", "randint", "values"]


def values(
    data: Any, *, shape: Sequence[int] | None = None, **options: Unpack[Options]
) -> Blueprint:
    """A number, nested lists or an array, in its own shape unless `shape` gives another."""
    flat, dims = [listed(data)], []
    while flat and all(isinstance(row, list) for row in flat):
        dims.append(len(flat[0]))
        if any(len(row) != dims[-1] for row in flat):
            raise ValueError(f"the rows of dimension {len(dims) - 1} differ in length")
        flat = [listed(item) for row in flat for item in row]
    if options.get("dtype") is None:
        options["dtype"] = getattr(data, "dtype", None)
    own = getattr(data, "shape", dims)
    return blueprint("values", options, values=flat, shape=own if shape is None else shape)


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
    return blueprint("arange", options, start=start, end=end, step=step, shape=shape)


@overload
def randint(
    high: int,
    size: Size,
    *,
    generator: int | None = None,
    after: str | None = None,
    **options: Unpack[Options],
) -> Blueprint: ...
@overload
def randint(
    low: int,
    high: int,
    size: Size,
    *,
    generator: int | None = None,
    after: str | None = None,
    **options: Unpack[Options],
) -> Blueprint: ...
def randint(
    *given: Any, generator: int | None = None, after: str | None = None, **options: Any
) -> Blueprint:
    """`randint(high, size)` or `randint(low, high, size)`."""
    named = {key: options.pop(key) for key in ("low", "high", "size") if key in options}
    wanted = ("low", "high", "size") if len(given) + len(named) == 3 else ("high", "size")
    unnamed = [key for key in wanted if key not in named]
    if len(unnamed) != len(given):
        raise TypeError("randint() takes (high, size) or (low, high, size)")
    fields: dict[str, Any] = dict([*named.items(), *zip(unnamed, given, strict=True)])
    shape = shape_of((fields.pop("size"),))
    return blueprint(
        "randint",
        cast(Options, options),
        shape=shape,
        seed=seed_of(generator),
        after=after,
        **fields,
    )
