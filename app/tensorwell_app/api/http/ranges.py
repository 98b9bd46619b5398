"""Which bytes of a file a request asks for: RFC 9110's ranges and conditions, or an offset."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from pydantic import BaseModel

from tensorwell_app.api.http.problems import HttpRefusal
from tensorwell_schemas.errors import InvalidRequest, shown
from tensorwell_schemas.plan import ResolvedPlan

_RANGE = re.compile(r"bytes=[ \t]*([0-9]*)-([0-9]*)", re.IGNORECASE | re.ASCII)
_DIGITS = 30  # Enough for any file's size. int() refuses a text of thousands of digits.


class Versioned(Protocol):
    @property
    def etag(self) -> str: ...
    @property
    def size(self) -> int: ...


class Selection(NamedTuple):
    status: int
    span: range
    headers: dict[str, str]


class Conditions(BaseModel):
    range: str | None = None
    if_range: str | None = None
    if_match: list[str] | None = None
    if_none_match: list[str] | None = None

    def select(self, file: Versioned, ranges: bool) -> Selection:
        etag, size = f'"{file.etag}"', file.size
        headers = {"Accept-Ranges": "bytes", "ETag": etag}
        if self.if_match and not _tags(self.if_match) & {"*", etag}:
            detail = f"If-Match does not name this file's ETag, which is {etag}"
            raise HttpRefusal("precondition_failed", detail)
        if self.if_none_match and _tags(self.if_none_match) & {"*", etag, f"W/{etag}"}:
            return Selection(304, range(0), headers)
        ranged = ranges and self.range and self.if_range in (None, etag)
        if not ranged or (span := parse_range(self.range or "", size)) is None:
            return Selection(200, range(size), headers)
        content_range = f"bytes {span.start}-{span.stop - 1}/{size}"
        return Selection(206, span, {**headers, "Content-Range": content_range})


def parse_range(header: str, size: int) -> range | None:
    """The bytes that a Range header asks for, or None if a server may ignore the header.

    It may ignore another unit, several ranges, or bad syntax.
    """
    match = _RANGE.fullmatch(header)
    if not match or not any(match.groups()):
        return None
    first, last = map(_position, match.groups())
    if not match[1]:
        span = range(max(size - last, 0), size)
    elif match[2] and last < first:
        return None
    else:
        span = range(first, min(last + 1, size) if match[2] else size)
    if not span:
        raise _past_the_end(size)
    return span


def select_by_query(plan: ResolvedPlan, query: Mapping[str, str]) -> Selection:
    """Select by `offset` and `length`. As with a Range, the file's end cuts a length short."""
    if "offset" in query and "etag" not in query:
        raise InvalidRequest("offset needs etag, so that a resumed file is never a mixture")
    offset, length = _count(query, "offset", 0), _count(query, "length", plan.size)
    if offset > plan.size:
        raise _past_the_end(plan.size)
    return Selection(200, range(offset, min(offset + length, plan.size)), {})


def _count(query: Mapping[str, str], name: str, default: int) -> int:
    if (digits := query.get(name)) is None:
        return default
    if not (digits.isascii() and digits.isdecimal()):
        raise InvalidRequest(f"{name} is a count of bytes, not {shown(digits)}")
    return _position(digits)


def _position(digits: str) -> int:
    return int(digits.lstrip("0")[:_DIGITS] or 0)


def _tags(lines: list[str]) -> set[str]:
    return {tag.strip() for line in lines for tag in line.split(",")}


def _past_the_end(size: int) -> HttpRefusal:
    detail = f"the file has {size:,} bytes; ask for a range inside it"
    return HttpRefusal("range_not_satisfiable", detail, {"Content-Range": f"bytes */{size}"})
