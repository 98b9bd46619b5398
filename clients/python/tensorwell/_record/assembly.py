"""Writing recipes as a request, in the tensors' own order as far as their draws allow."""

import base64
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from torch import Tensor

from tensorwell._record.draws import DrawCall, Fields
from tensorwell._record.elements import bytes_of, dtype_name
from tensorwell._record.recipes import Literal, Pattern, Random, Recipe, Repeat
from tensorwell._record.schedule import Schedule

Namer = Callable[[str], str]
"""Takes a word for a hidden spec's purpose, and gives an unused name for it."""


def assemble(
    tensors: Mapping[str, Tensor], recipes: Mapping[str, Recipe], schedule: Schedule
) -> dict[str, Any]:
    writer = _Writer(tensors, recipes, schedule)
    for name in tensors:
        writer.write(name)
    return {"seed": schedule.seed, "rng": "torch", "device": "cpu", "tensors": writer.specs}


def pattern_specs(name: str, tensor: Tensor, pattern: Pattern, namer: Namer) -> list[Fields]:
    spec, shape = pattern.spec, [*tensor.shape]
    if "shape" in spec or len(shape) == 2:
        return [{"name": name, **spec}]
    # `eye` takes no shape, so a copy adds the other dimensions.
    matrix = {"name": namer("matrix"), **spec, "hidden": True}
    return [matrix, {"name": name, "op": "copy", "of": matrix["name"], "shape": shape}]


def copies_of(
    original: Fields, name: str, tensor: Tensor, recipe: Random, namer: Namer
) -> list[Fields]:
    """The copies that lead from a draw's spec to a tensor: one for each cast, and one at least."""
    casts = [dtype_name(dtype) for dtype in recipe.drawn.casts]
    copies, of = [], original["name"]
    for dtype in casts[:-1]:
        copies.append(
            {"name": namer(f"as_{dtype}"), "op": "copy", "of": of, "dtype": dtype, "hidden": True}
        )
        of = copies[-1]["name"]
    last: Fields = {"name": name, "op": "copy", "of": of}
    if original["shape"] != [*tensor.shape]:
        last["shape"] = [*tensor.shape]
    if casts:
        last["dtype"] = casts[-1]
    return [*copies, _overwritten(last, recipe)]


def _overwritten(spec: Fields, recipe: Random) -> Fields:
    return {**spec, "overwrite": recipe.overwrite} if recipe.overwrite else spec


class _Writer:
    def __init__(
        self, tensors: Mapping[str, Tensor], recipes: Mapping[str, Recipe], schedule: Schedule
    ) -> None:
        self._tensors, self._recipes, self._schedule = tensors, recipes, schedule
        self._turns, self._numbers = iter(schedule.shared.items()), count()
        self._written: set[DrawCall] = set()
        self.specs: list[Fields] = []

    def write(self, name: str) -> None:
        tensor, shape = self._tensors[name], [*self._tensors[name].shape]
        match recipe := self._recipes[name]:
            case Pattern():
                self.specs += pattern_specs(name, tensor, recipe, self._unused_name)
            case Repeat(of):
                reshape = {} if tensor.shape == self._tensors[of].shape else {"shape": shape}
                self.specs.append({"name": name, "op": "copy", "of": of, **reshape})
            case Literal():
                data = base64.b64encode(bytes_of(tensor).data).decode()
                layout = {"shape": shape, "dtype": dtype_name(tensor.dtype)}
                self.specs.append({"name": name, "op": "bytes", **layout, "data": data})
            case Random(drawn):
                self._write_up_to(drawn.draw)

    def _unused_name(self, purpose: str) -> str:
        names = (f"_{purpose}_{number}" for number in self._numbers)
        return next(name for name in names if name not in self._tensors)

    def _write_up_to(self, draw: DrawCall) -> None:
        """Write this draw, after every draw that comes before it at the shared generator."""
        if draw not in self._schedule.shared and draw not in self._written:
            self._write_draw(draw, {"seed": draw.start.seed})
        while draw not in self._written:
            earlier, skips = next(self._turns)
            self.specs += [{"name": self._unused_name("skip"), **s, "hidden": True} for s in skips]
            self._write_draw(earlier, {})

    def _write_draw(self, draw: DrawCall, seed: Fields) -> None:
        self._written.add(draw)
        recipes = ((name, self._recipes[name]) for name in self._schedule.users[draw])
        users = {name: recipe for name, recipe in recipes if isinstance(recipe, Random)}
        # A tensor's spec can be the draw itself if it has no cast, and no overwrite that the draw's
        # other users would inherit.
        direct = [
            name
            for name, recipe in users.items()
            if not recipe.drawn.casts and (len(users) == 1 or not recipe.overwrite)
        ]
        first = direct[0] if direct else next(iter(users))
        fields = {**users[first].drawn.spec([*self._tensors[first].shape]), **seed}
        if direct:
            original = _overwritten({"name": first, **fields}, users.pop(first))
        else:
            original = {"name": self._unused_name("drawn"), **fields, "hidden": True}
        self.specs.append(original)
        for name, recipe in users.items():
            self.specs += copies_of(original, name, self._tensors[name], recipe, self._unused_name)
