"""The routes. Each is a thin adapter over the Service."""

from operator import attrgetter
from typing import Annotated, Any

from fastapi import APIRouter, Header, Path, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest

from tensorwell_app.api.openapi import FILE, REQUEST_BODY, RESUME_PARAMETERS, json_response
from tensorwell_app.api.problems import documented
from tensorwell_app.api.ranges import Conditions, from_offset
from tensorwell_app.api.service import Service, file_headers, lease_of
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import NotFound
from tensorwell_schemas.request import request_schema
from tensorwell_schemas.responses import DTypeInfo, ServerInfo
from tensorwell_schemas.spellings import parse_dtype

_PLANNING = (
    "malformed_json",
    "request_timeout",
    "too_large",
    "invalid_request",
    "device_unavailable",
    "busy",
)

_LINK = "/files/{token}.safetensors"
_LINK_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: FILE,
    206: {**FILE, "description": "One range of the file"},
    304: {"description": "If-None-Match matched"},
    **documented(
        *_PLANNING, "not_found", "file_changed", "precondition_failed", "range_not_satisfiable"
    ),
}

v1 = APIRouter(prefix="/v1", generate_unique_id_function=attrgetter("name"))
probes = APIRouter(tags=["operation"], generate_unique_id_function=attrgetter("name"))


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


@v1.post(
    "/tensors",
    tags=["tensors"],
    response_class=Response,
    responses={200: FILE, **documented(*_PLANNING, "file_changed", "range_not_satisfiable")},
    openapi_extra={**REQUEST_BODY, **RESUME_PARAMETERS},
)
async def make_tensors(request: Request) -> Response:
    """Make the tensors, and stream them as one safetensors file."""
    service, lease = _service(request), lease_of(request)
    plan = await service.plan(await service.body(request), lease)
    return await service.send(plan, from_offset(plan, request.query_params), lease, 200, {})


@v1.post(
    "/plan",
    tags=["tensors"],
    response_class=Response,
    responses={200: json_response("FilePlan"), **documented(*_PLANNING)},
    openapi_extra=REQUEST_BODY,
)
async def plan_tensors(request: Request) -> Response:
    """Say what the file would hold, without making anything."""
    service, lease = _service(request), lease_of(request)
    return await service.describe(await service.plan(await service.body(request), lease), lease)


@v1.head(
    _LINK, name="head_file", tags=["files"], response_class=Response, responses=_LINK_RESPONSES
)
@v1.get(_LINK, tags=["files"], response_class=Response, responses=_LINK_RESPONSES)
async def get_file(
    request: Request,
    token: Annotated[str, Path(description="From a plan's `url`.")],
    conditions: Annotated[Conditions, Header()],
) -> Response:
    """The file that a plan's `url` names, or one range of it."""
    service, lease = _service(request), lease_of(request)
    plan = await service.plan_link(token, lease)
    status, span, headers = conditions.select(plan, ranges=request.method == "GET")
    if status == 304:
        return Response(None, status, headers)
    if request.method == "HEAD":
        return Response(None, status, {**headers, **file_headers(plan, span)})
    return await service.send(plan, span, lease, status, headers)


@v1.get("/dtypes", tags=["reference"], responses=documented())
async def list_dtypes() -> list[DTypeInfo]:
    """Every dtype."""
    return [DTypeInfo.of(dtype) for dtype in DType]


@v1.get("/dtypes/{name}", tags=["reference"], responses=documented("not_found", "invalid_request"))
async def get_dtype(name: Annotated[str, Path(examples=["BF16", "numpy:i8"])]) -> DTypeInfo:
    """One dtype, by any of its spellings."""
    try:
        return DTypeInfo.of(parse_dtype(name))
    except ValueError as error:
        raise NotFound(str(error)) from None


@v1.get("/info", tags=["reference"], responses=documented())
async def get_info(request: Request) -> ServerInfo:
    """Versions, devices and limits."""
    return _service(request).info()


@v1.get("/schema.json", tags=["reference"], responses=documented())
async def get_schema() -> dict[str, Any]:
    """The JSON Schema of a request."""
    return request_schema()


@probes.get("/healthz", responses=documented("busy"))
async def get_health(request: Request) -> dict[str, str]:
    """Fails if only a restart will help."""
    _service(request).health.require_alive()
    return {"status": "ok"}


@probes.get("/readyz", responses=documented("busy"))
async def get_readiness(request: Request) -> dict[str, str]:
    """Fails if the server should be sent no more requests."""
    _service(request).health.require_ready()
    return {"status": "ok"}


@probes.get("/metrics", response_class=PlainTextResponse, responses=documented())
async def get_metrics(request: Request) -> Response:
    """Prometheus metrics."""
    text = generate_latest(_service(request).metrics.registry)
    return Response(text, media_type="text/plain; version=0.0.4")
