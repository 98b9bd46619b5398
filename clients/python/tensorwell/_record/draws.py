"""torch's random calls as Tensorwell's ops, and what scaling or casting then makes of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from tensorwell._record.elements import dtype_name
from tensorwell._record.positions import Position, State, generator_in

Fields = dict[str, Any]
"""Some or all of a spec."""

_SHORTEST_LONG_NORMAL = 16
_CONTINUOUS = ("rand", "randn")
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


@dataclass(frozen=True, eq=False)
class DrawCall:
    """One random call of the recorded code, and the generator's place before and after it."""

    state: State
    start: Position
    stop: Position
    in_pairs: bool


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

    def spec(self, shape: list[int]) -> Fields:
        """The draw's spec, without a name and without the fields that have their defaults."""
        defaults = {"low": 0, "mean": 0, "std": 1, "high": 1 if self.is_continuous else None}
        given = {key: value for key, value in self.fields.items() if value != defaults.get(key)}
        return {**given, "shape": shape, "dtype": dtype_name(self.dtype)}

    def cast(self, dtype: torch.dtype) -> "Drawn":
        if self.is_continuous:
            return replace(self, casts=(*self.casts, dtype))
        return replace(self, dtype=dtype)

    def mapped(self, scale: float, shift: float) -> "Drawn | None":
        """The spec nearest to this one times `scale` plus `shift`. It may round differently."""
        if self.casts or not self.is_continuous or not 0 < scale < math.inf:
            return None
        fields = {
            key: value * scale + (0 if key == "std" else shift)
            for key, value in self.fields.items()
            if key != "op"
        }
        return replace(self, fields={"op": self.fields["op"], **fields})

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
