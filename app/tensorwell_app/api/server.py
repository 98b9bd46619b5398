"""Running the application under uvicorn, and draining it."""

import asyncio
import gc
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import uvicorn

from tensorwell_app.api.app import create_app
from tensorwell_app.api.http.connection import Connection
from tensorwell_app.api.monitoring.logs import configure_logs, log
from tensorwell_app.api.service import Service
from tensorwell_app.memory import tune_allocator
from tensorwell_app.settings import Settings

if TYPE_CHECKING:
    from tensorwell_app.engine import Engine


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Keep listening while streams finish, so that probes see a server that is draining."""
        service, settings = self._service, self._service.settings
        log.info("draining", extra={"fields": {"streams": service.streams.used}})
        service.health.draining = True
        await asyncio.sleep(settings.drain_delay_seconds)
        service.health.closed = True
        deadline = time.monotonic() + settings.grace_seconds
        await self._wait_while(lambda: service.streams.used > 0, deadline)
        closing = asyncio.create_task(super().shutdown(sockets))
        await asyncio.sleep(0)  # `super().shutdown` stops listening before it first waits.
        await self._wait_while(lambda: not closing.done(), deadline)
        # An aborted connection looks like a caller who left, so each remaining request stops its
        # work.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await asyncio.gather(closing, *self.server_state.tasks)

    async def _wait_while(self, is_busy: Callable[[], bool], deadline: float) -> None:
        while is_busy() and time.monotonic() < deadline and not self.force_exit:  # noqa: ASYNC110
            await asyncio.sleep(0.05)


def serve(settings: Settings, engine: "Engine") -> None:
    configure_logs(settings.log_level)
    tune_allocator()
    engine.prepare_to_serve()
    device = engine.host.resolve("default")
    if device == "cpu" and settings.device != "cpu":
        log.warning("no GPU is available, so tensors are made on the CPU")
    log.info("ready", extra={"fields": {"device": device, "platform": engine.host.devices[device]}})
    service = Service(settings, engine)
    config = uvicorn.Config(
        create_app(service),
        host=settings.host,
        port=settings.port,
        http=cast(Any, partial(Connection, settings.stall_seconds)),
        timeout_keep_alive=settings.keep_alive_seconds,
        interface="asgi3",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
    )
    gc.freeze()  # A full collection would otherwise walk all of torch while requests wait.
    gc.set_threshold(100_000, 100)  # A large plan is a million objects, with no cycles to find.
    gc.enable()
    sys.setswitchinterval(0.001)  # So that a planning thread hands the event loop the GIL soon.
    _Server(config, service).run()
