"""torch's random calls as Tensorwell's ops, and what scaling or casting then makes of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from tensorwell._record.elements import dtype_name
from tensorwell._record.positions import Position, State, generator_in
from tensorwell_schemas.ops.draws import before_erfinv

Fields = dict[str, Any]
"""Some or all of a spec."""

_SHORTEST_LONG_NORMAL = 16
_CONTINUOUS = ("rand", "randn", "trunc_normal")
_DEFAULTS = {"rand": {"low": 0, "high": 1}, "randn": {"mean": 0, "std": 1}, "randint": {"low": 0}}
# Each row has the names of torch's calls, the op for them, and for each of the op's fields, the
# name and default of torch's argument.
_OPS: list[tuple[str, str, dict[str, tuple[str, float | None]]]] = [
    ("rand rand_like uniform uniform_", "rand", {"low": ("from", 0), "high": ("to", 1)}),
    ("randn randn_like normal normal_", "randn", {"mean": ("mean", 0), "std": ("std", 1)}),
    ("randint randint_like", "randint", {"low": ("low", 0), "high": ("high", None)}),
    ("random random_", "randint", {"low": ("from", 0), "high": ("to", None)}),
    ("randperm", "randperm", {"n": ("n", None)}),
    ("bernoulli bernoulli_", "bernoulli", {"p": ("p", None)}),
]
_CALLS = {call: (op, sources) for calls, op, sources in _OPS for call in calls.split()}


def fields_of(call: str, arguments: Mapping[str, Any]) -> Fields | None:
    """The op and fields for a torch call, or None if no op can express it."""
    if call not in _CALLS:
        return None
    op, sources = _CALLS[call]
    fields = {field: arguments.get(*source) for field, source in sources.items()}
    is_plain = all(isinstance(value, int | float) for value in fields.values())
    return {"op": op, **fields} if is_plain else None


def takes_pairs(fields: Fields, result: Tensor) -> bool:
    """Whether the draw is a short `normal_`, which may use a spare number and leave one."""
    numbers = result.numel() * (2 if result.is_complex() else 1)
    return fields["op"] == "randn" and numbers < _SHORTEST_LONG_NORMAL


def uniform_bounds(fields: Fields) -> tuple[float, float]:
    """The bounds of the `uniform_` with which a `trunc_normal` without `rounds` begins."""
    return before_erfinv(fields["mean"], fields["std"], fields["low"], fields["high"])


def _truncated(blank: Tensor, fields: Fields, generator: torch.Generator) -> Tensor:
    mean, std, low, high = (fields[key] for key in ("mean", "std", "low", "high"))
    if "rounds" not in fields:
        blank.uniform_(*uniform_bounds(fields), generator=generator).erfinv_()
        return blank.mul_(std * math.sqrt(2)).add_(mean).clamp_(low, high)
    made = blank.normal_(mean, std, generator=generator).clone()
    for _ in range(1, fields["rounds"]):
        fresh = blank.normal_(mean, std, generator=generator)
        torch.where((made < low) | (made > high), fresh, made, out=made)
    return made


@dataclass(frozen=True, eq=False)
class DrawCall:
    """One random call of the recorded code, and the generator's place before and after it."""

    state: State
    start: Position
    stop: Position
    in_pairs: bool
    by_default_generator: bool


@dataclass(frozen=True, eq=False)
class Drawn:
    """A candidate for a tensor: a spec in the place of `draw`, cast to each of `casts` in turn."""

    draw: DrawCall
    fields: Fields
    length: int
    dtype: torch.dtype
    casts: tuple[torch.dtype, ...] = ()

    @property
    def is_continuous(self) -> bool:
        return self.fields["op"] in _CONTINUOUS

    @property
    def rounds(self) -> int:
        return int(self.fields.get("rounds", 1))

    def spec(self, shape: list[int]) -> Fields:
        """The draw's spec, without a name and without the fields that have their defaults."""
        defaults = _DEFAULTS.get(self.fields["op"], {})
        given = {key: value for key, value in self.fields.items() if value != defaults.get(key)}
        return {**given, "shape": shape, "dtype": dtype_name(self.dtype)}

    def instead(self, **changes: Any) -> "Drawn":
        """Another spec for the same words. It is a draw of its own, since both may be needed."""
        return replace(self, draw=replace(self.draw), **changes)

    def cast(self, dtype: torch.dtype) -> "Drawn":
        if self.is_continuous:
            return replace(self, casts=(*self.casts, dtype))
        return self.instead(dtype=dtype)

    def mapped(self, scale: float, shift: float) -> "Drawn | None":
        """The spec nearest to this one times `scale` plus `shift`. It may round differently."""
        if self.casts or not self.is_continuous or not 0 < scale < math.inf:
            return None
        fields = {
            key: value * scale + (0 if key == "std" else shift)
            for key, value in self.fields.items()
            if key not in ("op", "rounds")
        }
        return self.instead(fields={**self.fields, **fields})

    def replay(self) -> Tensor:
        """The tensor that the spec gives, drawn again so that no draw has to be kept in memory."""
        fields, generator = self.fields, generator_in(self.draw.state)

        def blank(dtype: torch.dtype) -> Tensor:
            return torch.empty(self.length, dtype=dtype, device="cpu")

        match fields["op"]:
            case "rand":
                made = blank(self.dtype).uniform_(
                    fields["low"], fields["high"], generator=generator
                )
            case "randn":
                made = blank(self.dtype).normal_(fields["mean"], fields["std"], generator=generator)
            case "trunc_normal":
                made = _truncated(blank(self.dtype), fields, generator)
            case "randint":
                made = blank(torch.int64).random_(
                    fields["low"], fields["high"], generator=generator
                )
            case "randperm":
                made = torch.randperm(self.length, generator=generator, device="cpu")
            case _:
                made = blank(torch.float64).uniform_(generator=generator) < fields["p"]
        for dtype in (self.dtype, *self.casts):
            made = made.to(dtype)
        return made
