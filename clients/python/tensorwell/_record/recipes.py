"""The five ways in which a request can give a tensor."""

from typing import NamedTuple

from torch import Tensor

from tensorwell._record.draws import Drawn, Fields


class Pattern(NamedTuple):
    """An op that draws nothing: a constant, a ramp or a mask."""

    spec: Fields


class Random(NamedTuple):
    drawn: Drawn
    overwrite: list[Fields]


class Repeat(NamedTuple):
    """The same elements as an earlier tensor."""

    of: str


class Joined(NamedTuple):
    """Parts laid end to end: whole rows of the tensor, or else flat."""

    parts: list[tuple[Tensor, Pattern | Random]]


class Literal(NamedTuple):
    reason: str = ""
    """Why an op that seemed to match the tensor was not used, if there was one."""


Recipe = Pattern | Random | Repeat | Joined | Literal
