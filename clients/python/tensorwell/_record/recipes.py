"""The four ways in which a request can give a tensor."""

from typing import NamedTuple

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


class Literal(NamedTuple):
    reason: str = ""
    """Why an op that seemed to match the tensor was not used, if there was one."""


Recipe = Pattern | Random | Repeat | Literal
