"""Running the application under uvicorn."""

import gc
from typing import TYPE_CHECKING

import uvicorn

from tensorwell_app.api.app import create_app
from tensorwell_app.api.connection import Connection
from tensorwell_app.settings import Settings

if TYPE_CHECKING:
    from tensorwell_app.engine import Engine


def serve(settings: Settings, engine: "Engine") -> None:
    engine.prepare_to_serve()
    config = uvicorn.Config(
        create_app(settings, engine),
        host=settings.host,
        port=settings.port,
        http=Connection,
        ws="none",
        lifespan="off",
        server_header=False,
        access_log=False,
        proxy_headers=False,
    )
    gc.freeze()  # A full collection would otherwise walk all of torch while requests wait.
    uvicorn.Server(config).run()
