"""What the server knows: dtypes, its own versions and limits, and the schemas."""

from operator import attrgetter
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request

from tensorwell_app.api.http.problems import documented
from tensorwell_app.api.service import service_of
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import NotFound
from tensorwell_schemas.promotion import Promotion, promotion
from tensorwell_schemas.request import request_schema
from tensorwell_schemas.responses import DTypeInfo, ServerInfo
from tensorwell_schemas.signatures.model import signature_schema
from tensorwell_schemas.spellings import parse_dtype

router = APIRouter(prefix="/v1", tags=["reference"], generate_unique_id_function=attrgetter("name"))


@router.get("/dtypes", responses=documented())
async def list_dtypes() -> list[DTypeInfo]:
    """Every dtype."""
    return [DTypeInfo.of(dtype) for dtype in DType]


@router.get("/dtypes/{name}", responses=documented("not_found", "invalid_request"))
async def get_dtype(name: Annotated[str, Path(examples=["BF16", "numpy:i8"])]) -> DTypeInfo:
    """One dtype, by any of its spellings."""
    try:
        return DTypeInfo.of(parse_dtype(name))
    except ValueError as error:
        raise NotFound(str(error)) from None


@router.get("/promotion", responses=documented())
async def get_promotion() -> Promotion:
    """torch's `promote_types` and `can_cast`, for every pair of dtypes."""
    return promotion()


@router.get("/info", responses=documented())
async def get_info(request: Request) -> ServerInfo:
    """Versions, devices and limits."""
    return service_of(request).info()


@router.get("/schema.json", responses=documented())
async def get_schema() -> dict[str, Any]:
    """The JSON Schema of a request."""
    return request_schema()


@router.get("/signatures/schema.json", responses=documented())
async def get_signature_schema() -> dict[str, Any]:
    """The JSON Schema of a signature."""
    return signature_schema()
