"""The part of Hugging Face's API that reads a model. Its clients exist, so OpenAPI omits it."""

from collections.abc import Callable
from functools import partial
from typing import Annotated
from urllib.parse import parse_qs, quote

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel, Field, ValidationError

from tensorwell_app.api.admission import lease_of
from tensorwell_app.api.http.problems import HttpRefusal
from tensorwell_app.api.http.ranges import Conditions
from tensorwell_app.api.service import service_of
from tensorwell_app.repos.errors import RepoNotFound
from tensorwell_app.repos.repository import BRANCH, Repository
from tensorwell_schemas.errors import InvalidRequest
from tensorwell_schemas.limits import enforce

_MODEL = "/api/models/{owner}/{name}"
_MAX_PATHS_BYTES = 2**20
# These headers stop a browser from running a repository's HTML as this server's own.
_DOWNLOAD_ONLY = {"Content-Type": "application/octet-stream", "X-Content-Type-Options": "nosniff"}

router = APIRouter(prefix="/hub", include_in_schema=False)


async def _requested(request: Request, owner: str, name: str) -> Repository:
    revision = request.path_params.get("revision", BRANCH)
    return await service_of(request).repositories.open(
        f"{owner}/{name}", revision, lease_of(request)
    )


Requested = Annotated[Repository, Depends(_requested)]


async def _listing(request: Request, make: Callable[[], object]) -> Response:
    return await service_of(request).workers.run(lease_of(request), lambda: JSONResponse(make()))


@router.get(_MODEL)
@router.get(_MODEL + "/revision/{revision:path}")
@router.get(_MODEL + "/auth-check")
async def get_model(request: Request, repository: Requested) -> Response:
    return await _listing(request, repository.summary)


@router.get(_MODEL + "/tree/{revision}")
@router.get(_MODEL + "/tree/{revision}/{folder:path}")
async def get_tree(
    request: Request, repository: Requested, folder: str = "", recursive: bool = False
) -> Response:
    return await _listing(request, partial(repository.tree, folder, recursive))


@router.post(_MODEL + "/paths-info/{revision:path}")
async def get_paths(request: Request, owner: str, name: str) -> Response:
    body = await service_of(request).planner.read_body(request, lease_of(request))
    enforce("bytes of paths", len(body), _MAX_PATHS_BYTES, "fixed", "ask about fewer paths")
    repository = await _requested(request, owner, name)
    is_json = request.headers.get("content-type", "").lower().startswith("application/json")
    return await _listing(request, lambda: repository.entries(_paths_in(body, is_json)))


class _Paths(BaseModel):
    paths: list[str] = Field(fail_fast=True)


def _paths_in(body: bytes, is_json: bool) -> list[str]:
    try:
        if is_json:
            return _Paths.model_validate_json(body).paths
        return _Paths.model_validate(parse_qs(body.decode(errors="replace"))).paths
    except ValidationError:
        detail = "send a form with a field `paths` for each path, or JSON with a list `paths`"
        raise InvalidRequest(detail) from None


@router.get(_MODEL + "/refs")
async def get_refs(repository: Requested) -> Response:
    branch = {"name": BRANCH, "ref": f"refs/heads/{BRANCH}", "targetCommit": repository.commit}
    return JSONResponse({"branches": [branch], "tags": [], "converts": [], "pullRequests": []})


@router.get("/api/whoami-v2")
async def get_caller() -> Response:
    """`hf auth login` tries a token here."""
    token = {"accessToken": {"displayName": "tensorwell", "role": "read"}}
    return JSONResponse({"type": "user", "name": "tensorwell", "orgs": [], "auth": token})


@router.api_route("/{owner}/{name}/resolve/{revision}/{path:path}", methods=["GET", "HEAD"])
@router.api_route("/{owner}/{name}/raw/{revision}/{path:path}", methods=["GET", "HEAD"])
async def get_file(
    request: Request, repository: Requested, path: str, conditions: Annotated[Conditions, Header()]
) -> Response:
    service, lease, file = service_of(request), lease_of(request), repository.file(path)
    if request.path_params["revision"] != repository.commit:
        return _to_commit(request, repository, path)
    ranges = request.method == "GET" and file.size > 0
    status, span, headers = selection = conditions.select(file, ranges)
    if conditions.range and not file.size:
        # The JavaScript client learns each size from this header, and gives up at a 416.
        headers["Content-Range"] = "bytes */0"
    headers["X-Repo-Commit"] = repository.commit
    if status == 304:
        return Response(None, status, headers)
    headers |= {**_DOWNLOAD_ONLY, "Content-Length": str(len(span))}
    headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(path.split('/')[-1])}"
    if request.method == "HEAD":
        return Response(None, status, headers)
    if file.spec_oid is None:
        return await service.sender.send_stored(file.stored.read, selection, lease)
    plan = await service.repositories.plan(file.stored, file.spec_oid, lease)
    return await service.sender.send(plan, selection, lease)


def _to_commit(request: Request, repository: Repository, path: str) -> Response:
    """A client resumes from the address that it ends at, so that must name one version."""
    # A relative address keeps a proxy's prefix. It climbs to the root because huggingface_hub 0.x
    # takes it for the whole path.
    root = "../" * (request.scope["raw_path"].count(b"/") - 1)
    location = root + quote(f"hub/{repository.name}/resolve/{repository.commit}/{path}")
    headers = {"Location": location, "X-Repo-Commit": repository.commit}
    text = "This is a redirect to the file's commit. Follow it, as curl does with -L.\n"
    return PlainTextResponse(text, 307, headers)


@router.api_route("/{other:path}", methods=["GET", "HEAD", "POST", "PUT", "DELETE"])
async def refuse_the_rest(request: Request) -> Response:
    if request.method in ("GET", "HEAD"):
        raise RepoNotFound("this server offers only the files of models that are named owner/name")
    detail = "this server's repositories are read-only; change the files in TENSORWELL_REPOS"
    raise HttpRefusal("method_not_allowed", detail, {"Allow": "GET, HEAD"})
