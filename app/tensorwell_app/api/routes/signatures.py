"""The routes that sample a signature, and check tensors against one."""

from collections.abc import Callable
from operator import attrgetter

from fastapi import APIRouter, Request, Response

from tensorwell_app.api.admission import lease_of
from tensorwell_app.api.handlers.streaming import OneBlock
from tensorwell_app.api.http.problems import documented
from tensorwell_app.api.openapi.exact import CHECK_BODY, SAMPLING_BODY, json_response
from tensorwell_app.api.service import service_of
from tensorwell_schemas.limits import Limits
from tensorwell_schemas.signatures.checking import check_layouts
from tensorwell_schemas.signatures.model import SignatureCheck, SignatureSampling
from tensorwell_schemas.signatures.parsing import parse_body
from tensorwell_schemas.signatures.sampling import sample

_REFUSALS = documented("malformed_json", "request_timeout", "too_large", "invalid_request", "busy")

router = APIRouter(
    prefix="/v1/signatures", tags=["signatures"], generate_unique_id_function=attrgetter("name")
)


@router.post(
    "/sample",
    response_class=Response,
    responses={200: json_response("Request"), **_REFUSALS},
    openapi_extra=SAMPLING_BODY,
)
async def sample_signature(request: Request) -> Response:
    """Give a request for tensors that fit a signature."""
    return await _answer(request, _sample)


@router.post(
    "/check",
    response_class=Response,
    responses={200: json_response("SignatureReport"), **_REFUSALS},
    openapi_extra=CHECK_BODY,
)
async def check_signature(request: Request) -> Response:
    """Say whether tensors with these names, dtypes and shapes fit a signature."""
    return await _answer(request, _check)


def _sample(body: bytes, limits: Limits) -> bytes:
    return sample(parse_body(SignatureSampling, body, limits), limits).to_json()


def _check(body: bytes, limits: Limits) -> bytes:
    asked = parse_body(SignatureCheck, body, limits)
    report = check_layouts(asked.signature, ((each.name, each) for each in asked.tensors))
    return report.model_dump_json(exclude_none=True).encode()


async def _answer(request: Request, work: Callable[[bytes, Limits], bytes]) -> Response:
    answer = await service_of(request).planner.answer_upload(request, lease_of(request), work)
    return OneBlock(answer, media_type="application/json")
