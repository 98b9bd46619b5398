"""Choosing a recipe for each tensor."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

import numpy as np
from torch import Tensor

from tensorwell._record.assembly import copies_of, pattern_specs
from tensorwell._record.catalogue import Catalogue
from tensorwell._record.draws import Fields
from tensorwell._record.elements import bits_of, dtype_name, is_packed, sample_of
from tensorwell._record.overwrites import overwrites
from tensorwell._record.patterns import constant, guesses
from tensorwell._record.recipes import Joined, Literal, Pattern, Random, Recipe, Repeat
from tensorwell_schemas.errors import Refusal
from tensorwell_schemas.parsing import validate_request

# A part's spec is about as long in JSON as this many elements are in base64.
_ELEMENTS_PER_PART = 16


def describe(tensors: Mapping[str, Tensor], catalogue: Catalogue) -> dict[str, Recipe]:
    describer = _Describer(catalogue)
    return {name: describer.recipe_for(name, tensor) for name, tensor in tensors.items()}


def _is_allowed(specs: list[Fields]) -> bool:
    """Whether a request accepts the specs.

    It refuses some things that torch allows, such as a cast that could overflow.
    """
    try:
        validate_request({"tensors": specs})
    except Refusal:
        return False
    return True


def _pattern(tensor: Tensor, fields: Fields, overwrite: list[Fields]) -> Pattern | None:
    spec = {**fields, "dtype": dtype_name(tensor.dtype)}
    pattern = Pattern({**spec, "overwrite": overwrite} if overwrite else spec)
    return pattern if _is_allowed(pattern_specs("x", tensor, pattern, "y{}".format)) else None


class _Describer:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._earlier: dict[Hashable, dict[str, Tensor]] = defaultdict(dict)

    def recipe_for(self, name: str, tensor: Tensor) -> Recipe:
        return (
            self._constant(tensor)
            or self._repeat(name, tensor)
            or self._random(tensor)
            or self._joined(tensor)
            or self._guessed(tensor)
            or Literal()
        )

    def _constant(self, tensor: Tensor) -> Pattern | None:
        if not tensor.numel() or is_packed(tensor):
            zeros = {"op": "zeros", "shape": [*tensor.shape]}
            return None if bits_of(tensor).any() else _pattern(tensor, zeros, [])
        bits = bits_of(tensor)
        is_constant = bits[0] == bits[-1] and (bits == bits[0]).all()
        return _pattern(tensor, constant(tensor, 0), []) if is_constant else None

    def _repeat(self, name: str, tensor: Tensor) -> Repeat | None:
        alike = self._earlier[tensor.numel(), tensor.dtype, sample_of(tensor)]
        for original, other in alike.items():
            if np.array_equal(bits_of(other), bits_of(tensor)):
                return Repeat(original)
        alike[name] = tensor
        return None

    def _random(self, tensor: Tensor) -> Random | None:
        for drawn in self._catalogue.matches(tensor):
            original = {"name": "drawn", **drawn.spec([*tensor.shape])}
            copies = copies_of(original, "x", tensor, Random(drawn, []), "y{}".format)
            if not _is_allowed([original, *copies]):
                continue
            overwrite = overwrites(drawn.replay(), tensor)
            if overwrite is not None:
                return Random(drawn, overwrite)
        return None

    def _joined(self, tensor: Tensor) -> Joined | None:
        parts, row = self._catalogue.parts_of(tensor), tensor.shape[1:]
        if not 2 <= len(parts) <= tensor.numel() // _ELEMENTS_PER_PART:
            return None
        if all(len(part) % row.numel() == 0 for part in parts):
            parts = [part.view(-1, *row) for part in parts]
        described = []
        for part in parts:
            if not (recipe := self._constant(part) or self._random(part) or self._guessed(part)):
                return None
            described.append((part, recipe))
        return Joined(described)

    def _guessed(self, tensor: Tensor) -> Pattern | None:
        if tensor.numel() < 2 or is_packed(tensor):
            return None
        found: list[tuple[int, Pattern]] = []
        for fields, elements in guesses(tensor, self._catalogue.ramps.get(tensor.numel(), ())):
            overwrite = overwrites(elements, tensor)
            if overwrite is not None and (pattern := _pattern(tensor, fields, overwrite)):
                if not overwrite:
                    return pattern
                found.append((len(overwrite), pattern))
        return min(found, key=lambda each: each[0])[1] if found else None
