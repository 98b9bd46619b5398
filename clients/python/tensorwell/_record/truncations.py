"""Recognising `trunc_normal_`, which reaches the tracer only as the calls that it is made of.

What this finds is a guess, and is compared with the tensor like any other.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from tensorwell._record.catalogue import Catalogue
from tensorwell._record.draws import Drawn, Fields, uniform_bounds
from tensorwell._record.elements import json_float, plain_number

_WITH_OPERANDS = ("mul", "add", "lt", "gt")


class Truncations:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._operands: dict[str, float] = {}
        """The plain number that each call was last given."""
        self._inverted: Drawn | None = None
        """The draw that `erfinv` was last given."""

    def follow(self, call: str, arguments: Mapping[str, Any]) -> Drawn | None:
        """The truncated draw that this call is about to give, if it gives one."""
        call = call.removesuffix("_")
        if call in _WITH_OPERANDS and (number := plain_number(arguments.get("other"))) is not None:
            self._operands[call] = number
        elif call == "erfinv":
            self._inverted, self._operands = self._catalogue.likeliest(arguments["self"]), {}
        elif call == "clamp":
            return self._clamped(*(plain_number(arguments.get(end)) for end in ("min", "max")))
        elif call == "where":
            kept, fresh = (self._catalogue.likeliest(arguments.get(a)) for a in ("other", "self"))
            return kept and fresh and self._redrawn(kept, fresh)
        return None

    def _clamped(self, low: float | None, high: float | None) -> Drawn | None:
        """timm's way, and torch 2.11's: `uniform_`, `erfinv_`, `mul_`, `add_` and `clamp_`."""
        uniform, self._inverted = self._inverted, None
        scale, mean = self._operands.get("mul", 1), self._operands.get("add", 0)
        if not uniform or uniform.fields["op"] != "rand" or uniform.casts:
            return None
        if low is None or high is None or not 0 < scale < math.inf:
            return None
        low, high = (_finite(end, uniform.dtype) for end in (low, high))
        # The code multiplied `std` by the root of 2, and dividing may miss it by the last bit.
        near = scale / math.sqrt(2)
        stds = sorted((near, math.nextafter(near, 0), math.nextafter(near, math.inf)), key=_digits)
        guesses = [_fields(mean, std, low, high) for std in stds if std * math.sqrt(2) == scale]
        drawn_between = uniform.fields["low"], uniform.fields["high"]
        fitting = (fields for fields in guesses if uniform_bounds(fields) == drawn_between)
        return uniform.instead(fields=next(fitting, _fields(mean, near, low, high)))

    def _redrawn(self, kept: Drawn, fresh: Drawn) -> Drawn | None:
        """torch 2.16's way: `where` takes the next `normal_` for each element out of bounds."""
        is_next = fresh.draw.start == kept.draw.stop and not (kept.casts or fresh.casts)
        normal = {"op": "randn", "mean": kept.fields.get("mean"), "std": kept.fields.get("std")}
        if not is_next or fresh.fields != normal or not {"lt", "gt"} <= self._operands.keys():
            return None
        low, high = (
            float(json_float(_finite(self._operands[call], kept.dtype), kept.dtype))
            for call in ("lt", "gt")
        )
        fields = _fields(fresh.fields["mean"], fresh.fields["std"], low, high)
        draw = replace(kept.draw, stop=fresh.draw.stop)
        return replace(kept, draw=draw, fields={**fields, "rounds": kept.rounds + 1})


def _fields(mean: float, std: float, low: float, high: float) -> Fields:
    return {"op": "trunc_normal", "mean": mean, "std": std, "low": low, "high": high}


def _finite(bound: float, dtype: torch.dtype) -> float:
    """The nearest bound that the dtype holds, which keeps the same elements."""
    most = torch.finfo(dtype).max
    return float(min(max(bound, -most), most))


def _digits(number: float) -> int:
    return len(repr(number))
