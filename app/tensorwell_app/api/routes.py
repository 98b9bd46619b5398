"""The routes. Each is a thin adapter over the Service."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response

from tensorwell_app.api.openapi import FILE, REQUEST_BODY, json_response
from tensorwell_app.api.problems import documented
from tensorwell_app.api.service import Service, lease_of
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

v1 = APIRouter(prefix="/v1")
probes = APIRouter(tags=["operation"])


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


@v1.post(
    "/tensors",
    tags=["tensors"],
    response_class=Response,
    responses={200: FILE, **documented(*_PLANNING)},
    openapi_extra=REQUEST_BODY,
)
async def make_tensors(request: Request) -> Response:
    """Make the tensors, and stream them as one safetensors file."""
    service, lease = _service(request), lease_of(request)
    plan = await service.plan(await service.body(request), lease)
    return await service.send(plan, range(plan.size), lease, 200, {})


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


@probes.get("/healthz", responses=documented())
async def get_health() -> dict[str, str]:
    """Whether the process is alive."""
    return {"status": "ok"}


@probes.get("/readyz", responses=documented())
async def get_readiness() -> dict[str, str]:
    """Whether the server should be sent requests."""
    return {"status": "ok"}
