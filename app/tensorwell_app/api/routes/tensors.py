"""The routes that plan and send files."""

from operator import attrgetter
from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Request, Response

from tensorwell_app.api.admission import lease_of
from tensorwell_app.api.handlers.sending import file_headers
from tensorwell_app.api.handlers.streaming import OneBlock
from tensorwell_app.api.http.lean_route import LeanRoute
from tensorwell_app.api.http.problems import documented
from tensorwell_app.api.http.ranges import Conditions, select_by_query
from tensorwell_app.api.openapi.exact import FILE, REQUEST_BODY, RESUME_PARAMETERS, json_response
from tensorwell_app.api.service import service_of

_PLANNING = (
    "malformed_json",
    "request_timeout",
    "too_large",
    "invalid_request",
    "device_unavailable",
    "busy",
)

_LINK = "/files/{token:path}.safetensors"
_LINK_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: FILE,
    206: {**FILE, "description": "One range of the file"},
    304: {"description": "If-None-Match matched"},
    **documented(
        *_PLANNING, "not_found", "file_changed", "precondition_failed", "range_not_satisfiable"
    ),
}

router = APIRouter(
    prefix="/v1", route_class=LeanRoute, generate_unique_id_function=attrgetter("name")
)


@router.post(
    "/tensors",
    tags=["tensors"],
    response_class=Response,
    responses={200: FILE, **documented(*_PLANNING, "file_changed", "range_not_satisfiable")},
    openapi_extra={**REQUEST_BODY, **RESUME_PARAMETERS},
)
async def make_tensors(request: Request) -> Response:
    """Make the tensors, and stream them as one safetensors file."""
    service, lease = service_of(request), lease_of(request)
    plan = await service.planner.plan_upload(request, lease)
    query = dict(request.query_params) if request.scope["query_string"] else {}
    if "etag" in query:
        plan = await service.planner.resumed(plan, query["etag"], lease)
    return await service.sender.send(plan, select_by_query(plan, query), lease)


@router.post(
    "/plan",
    tags=["tensors"],
    response_class=Response,
    responses={200: json_response("FilePlan"), **documented(*_PLANNING)},
    openapi_extra=REQUEST_BODY,
)
async def plan_tensors(request: Request) -> Response:
    """Say what the file would hold, without making anything."""
    service, lease = service_of(request), lease_of(request)
    plan = await service.planner.plan_upload(request, lease)
    return OneBlock(await service.planner.describe(plan, lease), media_type="application/json")


@router.head(
    _LINK, name="head_file", tags=["files"], response_class=Response, responses=_LINK_RESPONSES
)
@router.get(_LINK, tags=["files"], response_class=Response, responses=_LINK_RESPONSES)
async def get_file(
    request: Request,
    token: Annotated[str, Path(description="From a plan's `url`.")],
    conditions: Annotated[Conditions, Header()],
) -> Response:
    """The file that a plan's `url` names, or one range of it."""
    service, lease = service_of(request), lease_of(request)
    plan = await service.planner.plan_link(token, lease)
    status, span, headers = selection = conditions.select(plan, ranges=request.method == "GET")
    if status == 304:
        return Response(None, status, headers)
    if request.method == "HEAD":
        return Response(None, status, {**headers, **file_headers(plan, span)})
    return await service.sender.send(plan, selection, lease)
