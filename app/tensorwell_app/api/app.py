"""Putting the application together."""

from collections.abc import Iterator
from copy import copy
from functools import cache

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import BaseRoute

from tensorwell_app.api.http.problems import raise_refusals
from tensorwell_app.api.middleware.exchange import Exchanges
from tensorwell_app.api.middleware.keys import RequireKey
from tensorwell_app.api.middleware.origins import RefuseOtherSites
from tensorwell_app.api.openapi.exact import exact_document
from tensorwell_app.api.openapi.flat import flat_document
from tensorwell_app.api.routes import hub, probes, reference, signatures, tensors
from tensorwell_app.api.routes.page import add_page
from tensorwell_app.api.service import Service
from tensorwell_schemas.version import __version__

_EXPOSED = (
    "ETag",
    "Content-Disposition",
    "Content-Range",
    "Retry-After",
    "Tensorwell-Device",
    "Tensorwell-Seed",
    "X-Error-Code",
    "X-Error-Message",
    "X-Repo-Commit",
    "X-Request-Id",
)


def described_app() -> FastAPI:
    """The routes and their documents, with nothing behind them yet."""
    app = FastAPIOffline(
        title="Tensorwell",
        version=__version__,
        description="Describe tensors in JSON, and get them from PyTorch as one safetensors file.",
        # The routes are listed here because FastAPI matches the path of an included router's route
        # twice.
        routes=[
            route
            for part in (tensors, signatures, reference, probes, hub)
            for route in part.router.routes
        ],
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.openapi = cache(lambda: exact_document(app))  # type: ignore[method-assign]

    @app.get("/openapi-3.0.json", include_in_schema=False)
    def get_flat_document() -> JSONResponse:
        return JSONResponse(flat_document(app.openapi()))

    return app


def _with_head(routes: list[BaseRoute]) -> Iterator[BaseRoute]:
    """Add a HEAD route for each GET. HTTP and uptime checks expect one, and FastAPI adds none."""
    for route in routes:
        yield route
        if isinstance(route, APIRoute) and route.methods == {"GET"}:
            head = copy(route)
            head.methods, head.include_in_schema = {"HEAD"}, False
            yield head


def create_app(service: Service) -> FastAPI:
    app, settings = described_app(), service.settings
    app.state.service = service
    raise_refusals(app)
    add_page(app)
    app.router.routes[:] = _with_head(app.routes)
    # Each middleware wraps the ones that were added before it.
    if settings.api_keys:
        app.add_middleware(RequireKey, keys=[key.get_secret_value() for key in settings.api_keys])
    else:
        app.add_middleware(
            RefuseOtherSites, hosts=settings.allowed_hosts, origins=settings.cors_origins
        )
    app.add_middleware(Exchanges, metrics=service.metrics, health=service.health)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "HEAD", "POST"],
            allow_headers=["*"],
            expose_headers=[*_EXPOSED],
        )
    return app
