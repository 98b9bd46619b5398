"""A check's report as one page, with no script and nothing to fetch.

The page is built as a tree and then written out, so no name can become markup.
"""

import math
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from tensorwell._check.heat import HeatMap
from tensorwell._terminal.output import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_SHADES = 6
_MOST_DECADES = 12


class Row(NamedTuple):
    """One tensor."""

    name: str
    differs: bool
    remarks: Sequence[str]
    error: float | None = None
    limit: float | None = None


def page(
    sides: tuple[str, str],
    summary: str,
    notes: Sequence[str],
    rows: Sequence[Row],
    heat: tuple[Row, HeatMap] | None,
) -> str:
    root = Element("html", lang="en")
    head, body = SubElement(root, "head"), SubElement(root, "body")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY})
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", text=" against ".join(sides))
    SubElement(head, "style").text = files(__package__).joinpath("page.css").read_text()
    header = _add(body, "header")
    _add(header, "h1", "differs" * any(row.differs for row in rows), summary)
    for note in (f"tensorwell check: {sides[0]} against {sides[1]}", *notes):
        _add(header, "p", "quiet", note)
    if heat:
        _add_heat_map(_add(body, "section"), *heat)
    _add_table(_add(body, "section"), rows)
    return tostring(root, encoding="unicode", method="html")


def _add(parent: Element, tag: str, kind: str = "", text: str = "", **attributes: str) -> Element:
    child = SubElement(parent, tag, {"class": kind} if kind else {}, **attributes)
    child.text = printable(text)
    return child


def _add_table(section: Element, rows: Sequence[Row]) -> None:
    _add(section, "h2", text="Each tensor, in order")
    note = "The relative error is the L2 norm of the difference over that of the expected tensor."
    has_limits = any(row.limit for row in rows)
    _add(
        section, "p", "quiet", note + " A mark shows the most that rounding explains." * has_limits
    )
    scale, table = _LogScale(rows), _add(section, "table")
    headings = _add(_add(table, "thead"), "tr")
    for heading in "Tensor", "Relative error":
        _add(headings, "th", text=heading)
    ends = _add(_add(headings, "th"), "div", "ends")
    for label in f"1e{scale.low}", "log scale", f"1e{scale.high}":
        _add(ends, "span", text=label)
    _add(headings, "th", text="Verdict")
    lines = _add(table, "tbody")
    for row in rows:
        line = _add(lines, "tr", "differs" * row.differs)
        _add(_add(line, "td"), "code", text=row.name)
        _add(line, "td", text="" if row.error is None else f"{row.error:.3g}")
        drawing, verdict = _add(line, "td"), _add(line, "td", "" if row.differs else "quiet")
        if row.error is not None:
            track = _add(drawing, "div", "track")
            _add(track, "div", "bar", style=f"width:{scale.share(row.error):.1%}")
            if row.limit:
                place = f"left:{scale.share(row.limit):.1%}"
                _add(track, "div", "limit", style=place, title=f"limit {row.limit:.3g}")
        for remark in row.remarks:
            _add(verdict, "div", text=remark)


class _LogScale:
    """Whole decades that hold the errors and the limits."""

    def __init__(self, rows: Sequence[Row]) -> None:
        numbers = (number for row in rows for number in (row.error, row.limit))
        powers = [math.log10(number) for number in numbers if number and math.isfinite(number)]
        self.high = math.ceil(max([0, *powers]))
        self.low = max(math.ceil(min([-2, *powers])) - 1, min(self.high - _MOST_DECADES, -8))

    def share(self, number: float) -> float:
        """Anything above 0 stays in sight."""
        if not number:
            return 0
        return min(max((math.log10(number) - self.low) / (self.high - self.low), 0.01), 1)


def _add_heat_map(section: Element, row: Row, heat: HeatMap) -> None:
    _add(_add(section, "h2", text="The first values that differ: "), "code", text=row.name)
    for remark in row.remarks:
        _add(section, "p", text=remark)
    layout = f"Its shape is {[*heat.shape]}"
    layout += ", drawn with all but the last dimension as rows" * (len(heat.shape) > 2)
    cell = "the absolute error of one value"
    if heat.step != (1, 1):
        cell = f"the largest absolute error among {heat.step[0]:,} by {heat.step[1]:,} values"
    _add(section, "p", "quiet", f"{layout}. A cell shows {cell}.")
    figure, (height, width) = _add(section, "figure"), heat.cells.shape
    _add_ends(figure, "down", "row", heat.size[0])
    drawing = _add(
        figure,
        "svg",
        role="img",
        height=str(min(32 * height, 336)),
        viewBox=f"0 0 {width} {height}",
        preserveAspectRatio="none",
    )
    drawing.attrib |= {"aria-label": "Heat map of the errors", "shape-rendering": "crispEdges"}
    _add_ends(figure, "across", "column", heat.size[1])
    largest = float(heat.cells[np.isfinite(heat.cells)].max(initial=0))
    for y, x in zip(*map(np.ndarray.tolist, np.nonzero(heat.cells)), strict=True):
        error = float(heat.cells[y, x])
        rect = _add(drawing, "rect", x=str(x), y=str(y), width="1", height="1")
        if math.isinf(error):
            rect.set("class", "infinite")
        else:
            rect.set("opacity", _opacity(int(math.log2(largest) - math.log2(error))))
        where = _span("row", heat.covered(0, y)), _span("column", heat.covered(1, x))
        _add(rect, "title", text=f"{', '.join(where)}: {error:.3g}")
    legend = _add(section, "div", "legend")
    for halvings in reversed(range(_SHADES if largest else 0)):
        swatch = _add(_add(legend, "span"), "i", style=f"opacity:{_opacity(halvings)}")
        swatch.tail = f"up to {largest / 2**halvings:.2g}"
    if np.isinf(heat.cells).any():
        _add(_add(legend, "span"), "i", "infinite").tail = "NaN or infinite"


def _add_ends(figure: Element, direction: str, noun: str, count: int) -> None:
    ends = _add(figure, "div", f"ends {direction}")
    for index in sorted({0, count - 1}):
        _add(ends, "span", text=f"{noun} {index:,}")


def _opacity(halvings: int) -> str:
    """For an error that is so many halvings below the largest."""
    return f"{0.62 ** min(halvings, _SHADES - 1):.2f}"


def _span(noun: str, indices: range) -> str:
    return f"{noun}s {indices[0]} to {indices[-1]}" if len(indices) > 1 else f"{noun} {indices[0]}"
