"""Whether a port's tensors are as close to a trace's as rounding allows."""

import math
from collections.abc import Callable

import numpy as np

from tensorwell._check.blocks import Array, Block
from tensorwell._check.differences import Deviation, Difference, layout_differences
from tensorwell._check.near_ties import NearTies
from tensorwell._check.operands import Operand
from tensorwell._check.pairing import Operands
from tensorwell._check.patterns import diagnosis
from tensorwell._check.row_errors import RowErrors
from tensorwell._storage.traces import EPS, Precision, Trace, Traced, row_width
from tensorwell_schemas.dtypes import DType, Kind

# How many times torch's own rounding error a port may have. In 16 bits that error comes from
# storing each result, which every port does alike. In float32 it depends on the order of the sums.
LIMITS: dict[Precision, float] = {"float32": 20, "bfloat16": 4, "float16": 4}
_MOST_ERROR = 0.5
"""Past this a port is too like a wrong one to pass, however large the limit."""
_FEW_VALUES = 32
_SPILL = 0.5
"""The share of the excused rows' error that the same tensor's other rows may have."""
_PRECISIONS: dict[object, Precision] = {
    DType.FLOAT64: "float32",
    DType.FLOAT32: "float32",
    DType.BFLOAT16: "bfloat16",
    DType.FLOAT16: "float16",
}


class Verdict:
    """Judges a port's tensors in the order of the run."""

    def __init__(self, precision: Precision | None) -> None:
        self._is_given = precision is not None
        self._precision: Precision = precision or "float32"
        self._ties, self._before = NearTies(), Traced(name="")
        self._routed: list[Difference] = []
        """An expert's, which stand only if the port then goes wrong or ends."""
        self.differences: list[Difference] = []
        self.errors: list[Deviation] = []

    def judge(
        self, actual: Operands, expected: Operands, trace: Trace, advance: Callable[[int], object]
    ) -> None:
        for traced in trace.tensors:
            self._ties.add(traced.choices)
            if traced.name in actual:
                self._note(traced, self._judged(traced, actual[traced.name], expected[traced.name]))
                advance(actual[traced.name].length)
            if traced.rounding:
                self._before = traced
        self.differences += self._routed

    def _note(self, traced: Traced, difference: Difference | None) -> None:
        # After another choice an expert is given other rows, so only its layer's output can tell.
        if traced.role == "routed" and self._ties.any_in(self._precision):
            self._routed += filter(None, [difference])
        elif difference:
            self.differences += [*self._routed, difference]
            self._routed = []
        else:
            names = {each.name for each in self._routed}
            self.errors = [each for each in self.errors if each.name not in names]
            self._routed = []

    def _judged(self, traced: Traced, ours: Operand, theirs: Operand) -> Difference | None:
        name, is_float = traced.name, _is_float(theirs)
        if not ours.is_numeric or (is_float and not _is_float(ours)):
            return Difference(
                name=name, kind="dtype", actual=ours.type_name, expected=theirs.type_name
            )
        stored = _PRECISIONS.get(_component(ours)) if is_float else "float32"
        if not stored:
            return _unjudged(name, f"a trace has no rounding error for {ours.type_name}")
        if not self._is_given:
            # What is computed from a 16-bit tensor has its error, whatever its own dtype.
            self._precision = max(self._precision, stored, key=EPS.__getitem__)
        if shape := next(layout_differences({name: ours}, {name: theirs}, True), None):
            return shape
        if not theirs.length:
            return None
        if not is_float:
            return self._compared(traced, ours, theirs, 0, 0)
        if self._precision not in traced.rounding.keys() & traced.worst_row.keys():
            reason = f"the trace has no rounding error in {self._precision} for it"
            return _unjudged(name, f"{reason}; try --precision, or --rtol and --atol")
        return self._compared(traced, ours, theirs, *self._limits(traced, theirs, stored))

    def _limits(self, traced: Traced, theirs: Operand, stored: Precision) -> tuple[float, float]:
        """For the whole tensor, and for one row."""
        precision = self._precision
        whole, row = traced.rounding[precision], traced.worst_row[precision]
        if math.prod(theirs.shape) < _FEW_VALUES:
            # torch's error in a few values may be small by luck, so other measures of it count.
            others = (error * EPS[precision] / EPS[each] for each, error in traced.rounding.items())
            whole = max(*others, self._before.rounding.get(precision, 0))
        storing = EPS[stored] / 2 if EPS[stored] > EPS[precision] else 0
        return LIMITS[precision] * whole + storing, LIMITS[precision] * max(whole, row) + storing

    def _compared(
        self, traced: Traced, ours: Operand, theirs: Operand, limit: float, row_limit: float
    ) -> Difference | None:
        ties, precision, shape = self._ties, self._precision, theirs.shape
        is_chosen = traced.role == "chosen" and precision != "float32"
        width = row_width(shape) if limit or is_chosen else 1

        def excuses(numbers: Array, errors: Array) -> Array:
            if traced.role == "routed" or not ties.any_in(precision):
                return np.zeros(len(numbers), bool)
            # Once a token has gone to another expert, any later choice may change.
            tied = ties.among(numbers, shape, width, precision) | (is_chosen and ties.was_tipped)
            return np.asarray(tied & (errors > row_limit))

        rows = RowErrors(width, traced.row_floor, precision, is_chosen)
        rows.add(ours, theirs, excuses)
        error, excused = rows.relative(rows.judged), rows.relative(rows.excused)
        spread = max(ties.spread, excused * _SPILL) if limit else 0
        row_spread = max(ties.row_spread, rows.excused.worst * _SPILL) if limit else 0
        measured = Deviation(
            name=traced.name,
            error=error,
            limit=limit + spread,
            worst_row=rows.judged.worst,
            row_limit=row_limit + row_spread,
            precision=precision if limit else None,
            excused_rows=rows.excused.count,
        )
        self.errors.append(measured)
        if not (error <= measured.limit and measured.worst_row <= measured.row_limit):
            return _differing(measured, ours, theirs, rows)
        if 2 * rows.excused.count > rows.count and math.hypot(error, excused) > limit + ties.spread:
            return _unjudged(
                traced.name,
                f"{rows.excused.count:,} of {rows.count:,} rows differ after near ties in routing; "
                "try more tokens, or float32",
            )
        if error > _MOST_ERROR:
            return _unjudged(traced.name, f"rounding in {precision} could hide any fault in it")
        if rows.excused.count:
            ties.was_tipped = True
            if limit:
                ties.saw(excused, rows.excused.worst)
        return None


def _differing(measured: Deviation, ours: Operand, theirs: Operand, rows: RowErrors) -> Difference:
    typical = measured.limit * rows.norm / math.sqrt(math.prod(theirs.shape))

    def blame(found: Block, wanted: Block) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(rows.errors(found, wanted)[0].ravel() ** 2 - typical**2)

    row = _row_name(rows.judged.worst_at, theirs.shape, rows.width)
    if not measured.precision:
        hint = f"integers and bools must match exactly; the worst is at {row}"
    elif math.isinf(measured.error):
        hint = f"NaN, infinities or a mask are in other places, first in row {row}"
    elif measured.error > measured.limit:
        hint = f"the limit in {measured.precision} is {measured.limit:.2g}"
    else:
        hint = (
            f"row {row} has an error of {measured.worst_row:.2g}, and a row's limit in "
            f"{measured.precision} is {measured.row_limit:.2g}"
        )
    return Difference(
        name=measured.name,
        kind="values",
        hint=hint,
        relative_error=measured.error,
        pattern=diagnosis(ours, theirs, blame).pattern,
    )


def _row_name(number: int, shape: tuple[int, ...], width: int) -> list[int]:
    dimensions = shape[:-1] if width > 1 else shape
    return [*map(int, np.unravel_index(number, dimensions))]


def _unjudged(name: str, reason: str) -> Difference:
    return Difference(name=name, kind="unjudged", hint=reason)


def _component(operand: Operand) -> object:
    return operand.dtype.component if isinstance(operand.dtype, DType) else operand.dtype


def _is_float(operand: Operand) -> bool:
    dtype = operand.dtype
    return not isinstance(dtype, DType) or dtype.is_complex or dtype.kind is Kind.FLOAT
