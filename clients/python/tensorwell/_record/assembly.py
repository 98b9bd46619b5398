"""Writing recipes as a request, in the tensors' own order as far as their draws allow."""

import base64
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from torch import Tensor

from tensorwell._record.draws import DrawCall, Fields
from tensorwell._record.elements import bytes_of, dtype_name
from tensorwell._record.recipes import Joined, Literal, Pattern, Random, Recipe, Repeat
from tensorwell._record.schedule import Stream, schedule_of

Namer = Callable[[str], str]
"""Takes a word for a hidden spec's purpose, and gives an unused name for it."""


def assemble(
    tensors: Mapping[str, Tensor], recipes: Mapping[str, Recipe], seed: int
) -> dict[str, Any]:
    writer = _Writer(tensors, recipes, seed)
    for name in tensors:
        writer.write(name)
    specs = [spec if spec["name"] in tensors else {**spec, "hidden": True} for spec in writer.specs]
    return {"seed": writer.seed, "rng": "torch", "device": "cpu", "tensors": specs}


def pattern_specs(name: str, tensor: Tensor, pattern: Pattern, namer: Namer) -> list[Fields]:
    spec, shape = pattern.spec, [*tensor.shape]
    if "shape" in spec or len(shape) == 2:
        return [{"name": name, **spec}]
    # `eye` takes no shape, so a copy adds the other dimensions.
    matrix = {"name": namer("matrix"), **spec}
    return [matrix, {"name": name, "op": "copy", "of": matrix["name"], "shape": shape}]


def copies_of(
    original: Fields, name: str, tensor: Tensor, recipe: Random, namer: Namer
) -> list[Fields]:
    """The copies that lead from a draw's spec to a tensor: one for each cast, and one at least."""
    casts = [dtype_name(dtype) for dtype in recipe.drawn.casts]
    copies, of = [], original["name"]
    for dtype in casts[:-1]:
        copies.append({"name": namer(f"as_{dtype}"), "op": "copy", "of": of, "dtype": dtype})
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
        self, tensors: Mapping[str, Tensor], recipes: Mapping[str, Recipe], seed: int
    ) -> None:
        self._tensors, self._recipes, self._numbers = dict(tensors), dict(recipes), count()
        self._parts = {
            name: [self._add_part(*part) for part in recipe.parts]
            for name, recipe in recipes.items()
            if isinstance(recipe, Joined)
        }
        self._unwritten: dict[DrawCall, dict[str, Random]] = defaultdict(dict)
        """The tensors that come from each draw, until it is written."""
        for name, recipe in self._recipes.items():
            if isinstance(recipe, Random):
                self._unwritten[recipe.drawn.draw][name] = recipe
        schedule = schedule_of(self._unwritten, seed)
        self._streams = {draw: stream for stream in schedule.streams for draw in stream.turns}
        self._turns = {stream: iter(stream.turns.items()) for stream in schedule.streams}
        self._latest: dict[Stream, str] = {}
        self.seed = schedule.seed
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
            case Joined():
                self._write_join(name)

    def _add_part(self, tensor: Tensor, recipe: Recipe) -> str:
        name = self._unused_name("part")
        self._tensors[name], self._recipes[name] = tensor, recipe
        return name

    def _unused_name(self, purpose: str) -> str:
        names = (f"_{purpose}_{number}" for number in self._numbers)
        return next(name for name in names if name not in self._tensors)

    def _write_join(self, name: str) -> None:
        parts, shape = self._parts[name], self._tensors[name].shape
        for part in parts:
            self.write(part)
        reshape = {} if self._tensors[parts[0]].shape[1:] == shape[1:] else {"shape": [*shape]}
        self.specs.append({"name": name, "op": "cat", "of": parts, **reshape})

    def _write_up_to(self, draw: DrawCall) -> None:
        """Write this draw, after every draw that comes before it at its generator."""
        stream = self._streams[draw]
        while draw in self._unwritten:
            earlier, skips = next(self._turns[stream])
            for skip in skips:
                self._write_next(stream, {"name": self._unused_name("skip"), **skip})
            self._write_draw(stream, self._unwritten.pop(earlier))

    def _write_next(self, stream: Stream, spec: Fields) -> None:
        if stream in self._latest:
            spec = {**spec, "after": self._latest[stream]}
        elif stream.seed is not None:
            spec = {**spec, "seed": stream.seed}
        if stream.seed is not None:
            self._latest[stream] = spec["name"]
        self.specs.append(spec)

    def _write_draw(self, stream: Stream, users: dict[str, Random]) -> None:
        # A tensor's spec can be the draw itself if it has no cast, and no overwrite that the draw's
        # other users would inherit.
        direct = [
            name
            for name, recipe in users.items()
            if not recipe.drawn.casts and (len(users) == 1 or not recipe.overwrite)
        ]
        first = direct[0] if direct else next(iter(users))
        fields = users[first].drawn.spec([*self._tensors[first].shape])
        if direct:
            original = _overwritten({"name": first, **fields}, users.pop(first))
        else:
            original = {"name": self._unused_name("drawn"), **fields}
        self._write_next(stream, original)
        for name, recipe in users.items():
            self.specs += copies_of(original, name, self._tensors[name], recipe, self._unused_name)
