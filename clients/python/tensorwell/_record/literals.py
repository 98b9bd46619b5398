"""Telling the caller which tensors went in as `bytes`, and refusing too many."""

import sys
from collections.abc import Mapping

from torch import Tensor

from tensorwell._errors import TensorwellError
from tensorwell._record.history import History
from tensorwell._record.recipes import Literal, Recipe

MOST_BYTES = 8 * 2**20
_MOST_NAMED = 10


class Literals:
    def __init__(
        self, tensors: Mapping[str, Tensor], recipes: Mapping[str, Recipe], history: History
    ) -> None:
        found = {name: recipe for name, recipe in recipes.items() if isinstance(recipe, Literal)}
        largest_first = sorted(found, key=lambda name: -tensors[name].nbytes)
        self._size = sum(tensors[name].nbytes for name in found)
        self._total = sum(tensor.nbytes for tensor in tensors.values())
        self._lines = [_line(name, tensors[name], found[name], history) for name in largest_first]

    def check_size(self) -> None:
        if self._size > MOST_BYTES:
            others = len(self._lines) - _MOST_NAMED
            named = [*self._lines[:_MOST_NAMED], *([f"and {others:,} more"] if others > 0 else [])]
            raise TensorwellError(
                f"no op can say {self._size:,} bytes, which is past the limit of 8 MiB; "
                f"leave these tensors out, or initialise them otherwise: {'; '.join(named)}"
            )

    def report(self) -> None:
        if self._lines:
            heading = f"tensorwell: {self._size:,} of {self._total:,} bytes are given as `bytes`:"
            print(heading, *self._lines, sep="\n  ", file=sys.stderr)


def _line(name: str, tensor: Tensor, literal: Literal, history: History) -> str:
    calls = ", ".join(history.of(tensor)) or "data that no recorded torch call computed"
    reason = f" ({literal.reason})" if literal.reason else ""
    return f"{name!r}, {tensor.nbytes:,} bytes, from {calls}{reason}"
