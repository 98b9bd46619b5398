"""What a check finds, and the differences that headers alone can show."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field

from tensorwell._check.operands import Operand
from tensorwell._storage.traces import Precision

_NUMBER = re.compile("0*([0-9]+)")


class Difference(BaseModel):
    """One way in which a tensor differs. The fields from `mismatches` on are about its data."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    name: str
    kind: Literal["missing", "extra", "shape", "dtype", "values", "bounds", "unjudged"]
    actual: str | None = None
    """Its shape or dtype or else the element at `index`."""
    expected: str | None = None
    hint: str | None = None
    mismatches: int | None = None
    elements: int | None = None
    largest_error: float | None = None
    """Absolute, among the mismatches. Infinite for NaN against a number, or for no number."""
    index: tuple[int, ...] | None = None
    relative_error: float | None = None
    """The L2 norm of the difference over that of the expected tensor."""
    pattern: str | None = None
    """What is plainly wrong, such as `a constant factor of 2` or `only rows 4 to 7`."""


class Deviation(BaseModel):
    """How far one tensor of a port is from its trace, and how far it may be."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    name: str
    error: float
    """The relative L2 error, without the excused rows."""
    limit: float
    """0 for integers and bools."""
    worst_row: float
    row_limit: float
    precision: Precision | None
    """The dtype whose rounding error set the limits."""
    excused_rows: int
    """Those that differ after a near tie in routing."""


class Report(BaseModel):
    compared: int
    """Tensors that both sides have."""
    differences: list[Difference]
    """In the order of a request or a trace, or else in natural order: `h.2` before `h.10`."""
    hints: list[str]
    left_out: int | None = None
    """Against a trace, its tensors that the port lacks."""
    errors: list[Deviation] | None = None
    """Against a trace, those of each tensor that was measured, in the order of the run."""
    dims: dict[str, int] | None = None
    """Against a signature, each length that was found."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.differences

    @computed_field  # type: ignore[prop-decorator]
    @property
    def first(self) -> str | None:
        """The name of the first tensor that differs."""
        return self.differences[0].name if self.differences else None

    def __bool__(self) -> bool:
        return self.ok


def layout_differences(
    actual: Mapping[str, Operand], expected: Mapping[str, Operand], any_dtype: bool
) -> Iterator[Difference]:
    for name, theirs in expected.items():
        if (ours := actual.get(name)) is None:
            yield Difference(name=name, kind="missing", expected=_summary(theirs))
            continue
        found, wanted = ours.type_name, theirs.type_name
        across = any_dtype and found != wanted and ours.is_numeric and theirs.is_numeric
        shape, due = (
            (ours.value_shape, theirs.value_shape) if across else (ours.shape, theirs.shape)
        )
        if shape != due:
            hint = _shape_hint(shape, due)
            yield Difference(
                name=name, kind="shape", actual=str([*shape]), expected=str([*due]), hint=hint
            )
        if found != wanted and not across:
            yield Difference(name=name, kind="dtype", actual=found, expected=wanted)
    for name, ours in actual.items():
        if name not in expected:
            yield Difference(name=name, kind="extra", actual=_summary(ours))


def name_order(names: Sequence[str]) -> Callable[[str], tuple[int, str, str]]:
    """A key that sorts `names` into that order, and then all others into natural order."""
    places = {name: place for place, name in enumerate(names)}

    def key(name: str) -> tuple[int, str, str]:
        if name in places:
            return places[name], "", name
        # With its length before it, a number sorts as text just as it does as a number.
        return len(places), _NUMBER.sub(lambda n: f"{len(n[1]):09}{n[1]}", name), name

    return key


def prefix_hints(differences: Sequence[Difference]) -> list[str]:
    """A hint if most of the missing names are there under another prefix."""
    extra, missing = ([d.name for d in differences if d.kind == k] for k in ("extra", "missing"))
    prefixes = {rest: prefix for name in reversed(extra) for prefix, rest in _cuts(name)}
    swaps = Counter(
        next(((prefixes[rest], prefix) for prefix, rest in _cuts(name) if rest in prefixes), None)
        for name in missing
    )
    for swap, count in swaps.most_common(2):
        # One pair of names that merely end alike, as any two weights do, shows nothing.
        if swap and 2 * count > min(len(extra), len(missing)) and (count > 1 or not all(swap)):
            ours, theirs = (f"the prefix {prefix!r}" if prefix else "no prefix" for prefix in swap)
            return [
                f"{count} of the missing names are there with {ours}, where {theirs} is expected"
            ]
    return []


def _cuts(name: str) -> Iterator[tuple[str, str]]:
    """The name as a prefix and the rest, the shortest prefix first."""
    yield "", name
    for at, char in enumerate(name[:256], 1):
        if char in "./":
            yield name[:at], name[at:]


def _summary(operand: Operand) -> str:
    return f"{operand.dtype} {[*operand.shape]}"


def _shape_hint(ours: tuple[int, ...], theirs: tuple[int, ...]) -> str | None:
    if sorted(ours) == sorted(theirs):
        return "transposed?"
    return "reshaped?" if math.prod(ours) == math.prod(theirs) else None
