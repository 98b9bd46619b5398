"""Refusals as RFC 9457 problems."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NoReturn

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from tensorwell_schemas.errors import InvalidRequest, NotFound, Refusal
from tensorwell_schemas.responses import Problem, ProblemFault

MEDIA_TYPE = "application/problem+json"
STATUSES = {
    "malformed_json": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "request_timeout": 408,
    "file_changed": 409,
    "precondition_failed": 412,
    "too_large": 413,
    "range_not_satisfiable": 416,
    "invalid_request": 422,
    "device_unavailable": 422,
    "internal": 500,
    "busy": 503,
}
_HEADERS = {
    "busy": {"Retry-After": "1"},
    "unauthorized": {"WWW-Authenticate": "Bearer"},
    "request_timeout": {"Connection": "close"},
}


class HttpRefusal(Refusal):
    """A refusal that means something only in HTTP."""

    def __init__(self, code: str, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.code, self.headers = code, headers or {}


def internal_error() -> Refusal:
    return HttpRefusal("internal", "the server failed; give the operator this problem's request_id")


def problem(refusal: Refusal, request_id: str, status: int | None = None) -> Response:
    code, status = refusal.code, status or STATUSES[refusal.code]
    body = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=refusal.detail,
        errors=[ProblemFault(pointer=at, detail=detail) for at, detail in refusal.faults] or None,
        request_id=request_id,
    )
    own = refusal.headers if isinstance(refusal, HttpRefusal) else {}
    headers = {**_HEADERS.get(code, {}), **own}
    return Response(body.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def documented(*codes: str) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI responses of a route that can refuse with these codes."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    by_status: dict[int, list[str]] = {}
    for code, status in STATUSES.items():
        if code in (*codes, "internal"):
            by_status.setdefault(status, []).append(f"`{code}`")
    return {
        status: {"description": " or ".join(names), "content": content}
        for status, names in by_status.items()
    }


async def _as_refusal(request: Request, error: Exception) -> NoReturn:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        raise InvalidRequest(f"parameter {first['loc'][-1]!r}: {first['msg'].lower()}")
    if isinstance(error, HTTPException) and error.status_code == 405:
        detail = "this route does not take that method; see /docs"
        raise HttpRefusal("method_not_allowed", detail, error.headers)
    raise NotFound("there is no such route; see /docs")


def raise_refusals(app: FastAPI) -> None:
    """Have FastAPI raise its own errors as refusals, so that they are answered like all others."""
    for kind in (RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _as_refusal)
