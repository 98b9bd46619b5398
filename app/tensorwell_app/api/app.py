"""Putting the application together."""

from functools import cache
from typing import TYPE_CHECKING

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline

from tensorwell_app.api.exchange import Exchanges
from tensorwell_app.api.openapi import exact_document
from tensorwell_app.api.openapi_flat import flat_document
from tensorwell_app.api.problems import answer_with_problems
from tensorwell_app.api.routes import probes, v1
from tensorwell_app.api.service import Service
from tensorwell_app.settings import Settings
from tensorwell_schemas.version import __version__

if TYPE_CHECKING:
    from tensorwell_app.engine import Engine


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


def create_app(settings: Settings, engine: "Engine") -> FastAPI:
    app = described_app()
    app.state.service = Service(settings, engine)
    answer_with_problems(app)
    app.add_middleware(Exchanges)
    return app
