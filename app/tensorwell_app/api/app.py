"""Putting the application together."""

from functools import cache

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from tensorwell_app.api.exchange import Exchanges
from tensorwell_app.api.keys import RequireKey
from tensorwell_app.api.openapi import exact_document
from tensorwell_app.api.openapi_flat import flat_document
from tensorwell_app.api.page import add_page
from tensorwell_app.api.problems import answer_with_problems
from tensorwell_app.api.routes import make_tensors, probes, v1
from tensorwell_app.api.service import Service
from tensorwell_schemas.version import __version__

_EXPOSED = (
    "ETag",
    "Content-Range",
    "Retry-After",
    "Tensorwell-Device",
    "Tensorwell-Seed",
    "X-Request-Id",
)


def described_app() -> FastAPI:
    """The routes and their documents, with nothing behind them yet."""
    app = FastAPIOffline(
        title="Tensorwell",
        version=__version__,
        description="Describe tensors in JSON, and get them from PyTorch as one safetensors file.",
        routes=[*v1.routes, *probes.routes],  # Included routers would be matched twice.
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.openapi = cache(lambda: exact_document(app))  # type: ignore[method-assign]

    @app.get("/openapi-3.0.json", include_in_schema=False)
    def get_flat_document() -> JSONResponse:
        return JSONResponse(flat_document(app.openapi()))

    return app


def create_app(service: Service) -> ASGIApp:
    api, settings = described_app(), service.settings
    api.state.service = service
    answer_with_problems(api)
    add_page(api)
    app = _with_shortcut(api)
    if settings.api_keys:
        app = RequireKey(app, (key.get_secret_value() for key in settings.api_keys))
    app = Exchanges(app, service.metrics)
    if settings.cors_origins:
        app = CORSMiddleware(
            app,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "HEAD", "POST"],
            allow_headers=["*"],
            expose_headers=[*_EXPOSED],
        )
    return app


def _with_shortcut(api: FastAPI) -> ASGIApp:
    """Call the main route directly. FastAPI's layers were a third of a small request's time."""
    [route] = [r for r in v1.routes if isinstance(r, APIRoute) and r.endpoint is make_tensors]

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == route.path and scope["method"] == "POST":
            scope.update(app=api, route=route)
            response = await make_tensors(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await api(scope, receive, send)

    return app
