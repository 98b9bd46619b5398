"""Gathering what a check's page shows. That takes more than the verdict did: every error."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from urllib.parse import urlsplit

from tensorwell._check.blocks import errors
from tensorwell._check.differences import Difference, Report, name_order
from tensorwell._check.heat import HeatMap, heat_map
from tensorwell._check.operands import Operand
from tensorwell._check.page import Row, page
from tensorwell._check.pairing import Operands
from tensorwell._check.patterns import relative_error
from tensorwell._check.row_errors import RowErrors
from tensorwell._check.wording import described, scope, summary
from tensorwell._storage.traces import row_width

_LONGEST_TITLE = 80


def page_of(
    report: Report,
    sources: tuple[object, object],
    actual: Operands,
    expected: Operands,
    order: Sequence[str],
) -> str:
    differences = defaultdict(list)
    for difference in report.differences:
        differences[difference.name].append(difference)
    if report.errors is None:
        rows = _measured(actual, expected, differences)
    else:
        rows = _traced(report, expected, differences)
    heat = None
    if first := next((d for d in report.differences if d.relative_error is not None), None):
        name = first.name
        heat = rows[name], _heat_map(report, name, actual[name], expected[name])
    return page(
        (_title(sources[0]), _title(sources[1])),
        summary(report, "values"),
        [*report.hints, *scope(report)],
        [rows[name] for name in sorted(rows, key=name_order(order))],
        heat,
    )


def _measured(
    actual: Operands, expected: Operands, differences: dict[str, list[Difference]]
) -> dict[str, Row]:
    rows = {}
    for name in expected | actual:  # This is the order that is quickest to read.
        if found := differences.get(name):
            rows[name] = Row(name, True, _remarks(found), found[0].relative_error)
        elif expected[name].is_numeric:
            rows[name] = Row(name, False, ["matches"], relative_error(actual[name], expected[name]))
        else:
            rows[name] = Row(name, False, ["matches"])
    return rows


def _traced(
    report: Report, expected: Operands, differences: dict[str, list[Difference]]
) -> dict[str, Row]:
    rows, deviations = {}, {each.name: each for each in report.errors or ()}
    for name in expected:
        remarks = _remarks(found := differences.get(name, []))
        if not (measured := deviations.get(name)):
            rows[name] = Row(name, bool(found), remarks or ["not measured"])
            continue
        remarks = remarks or ["within rounding" if measured.limit else "matches"]
        if measured.excused_rows:
            remarks.append(f"excused {measured.excused_rows:,} rows after a near tie in routing")
        rows[name] = Row(name, bool(found), remarks, measured.error, measured.limit)
    return rows


def _remarks(differences: list[Difference]) -> list[str]:
    return [f"{difference.kind}: {described(difference)}" for difference in differences]


def _heat_map(report: Report, name: str, actual: Operand, expected: Operand) -> HeatMap:
    if report.errors is None:
        return heat_map(actual, expected, lambda ours, theirs: errors(ours.values, theirs.values))
    # A trace's masks are equal in any dtype, so its own measure of an error is the one to draw.
    [measured] = (each for each in report.errors if each.name == name)
    precision = measured.precision or "float32"
    rows = RowErrors(row_width(expected.shape), 0, precision, is_unordered=False)
    return heat_map(actual, expected, lambda ours, theirs: rows.errors(ours, theirs)[0])


def _title(source: object) -> str:
    """Only the last step of a path, since a page is passed around and a URL may hold a token."""
    if not isinstance(source, str | os.PathLike):
        return "a request"
    path = urlsplit(text).path if "://" in (text := os.fspath(source)) else text
    return (PurePath(path).name or path)[:_LONGEST_TITLE]
