"""Everything that the routes share, put together."""

from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import TYPE_CHECKING

from fastapi import Request

from tensorwell_app.api.admission import Budget, MemoryBudget
from tensorwell_app.api.handlers.planning import Planner
from tensorwell_app.api.handlers.repositories import Repositories
from tensorwell_app.api.handlers.sending import Sender
from tensorwell_app.api.handlers.workers import Workers
from tensorwell_app.api.monitoring.health import Health
from tensorwell_app.api.monitoring.metrics import Metrics
from tensorwell_app.settings import Settings
from tensorwell_schemas.gpus import GPUS
from tensorwell_schemas.limits import MAX_HEADER_BYTES, MAX_RANK, memory_limit_name
from tensorwell_schemas.responses import ServerInfo
from tensorwell_schemas.version import __version__

if TYPE_CHECKING:
    from tensorwell_app.engine import Engine


class Service:
    def __init__(self, settings: Settings, engine: "Engine") -> None:
        self.settings, self.engine = settings, engine
        self.streams = Budget("streams at once", "max_streams", settings.max_streams)
        self.health = Health(engine.is_working)
        self.workers = workers = Workers(settings.max_streams)
        self.metrics = Metrics(self.streams, workers.requests)
        self.memory_of = memory_of = cache(self._new_memory_budget)
        for device in engine.devices.capacity:
            memory_of(device)
        self.planner = Planner(
            settings, engine.host, engine.devices.is_settled, memory_of("cpu"), workers
        )
        self.repositories = Repositories(settings, self.planner, memory_of("cpu"), workers)
        self.sender = Sender(engine, settings.limits, memory_of, self.streams, self.health, workers)

    def _new_memory_budget(self, device: str) -> Budget:
        capacity = self.engine.devices.capacity[device]
        budget = MemoryBudget(f"bytes of {device} memory", memory_limit_name(device), capacity)
        self.metrics.watch_memory(device, budget)
        return budget

    def info(self) -> ServerInfo:
        host, settings, offered = self.engine.host, self.settings, self.engine.devices.offered()
        capacity = self.engine.devices.capacity.copy()  # A GPU's check may add to it meanwhile.
        return ServerInfo(
            versions={
                "tensorwell": __version__,
                "torch": self.engine.torch_version,
                "fastapi": version("fastapi"),
                "python": python_version(),
            },
            devices=offered,
            default_device=host.resolve("default"),
            platforms={device: host.devices.get(device, "not used yet") for device in offered},
            limits={
                **asdict(settings.limits),
                **{memory_limit_name(device): limit for device, limit in capacity.items()},
                "max_streams": settings.max_streams,
                "threads": self.engine.threads,
                "max_rank": MAX_RANK,
                "max_header_bytes": MAX_HEADER_BYTES,
            },
            kernels=self.engine.kernels(),
            gpus=GPUS,
        )


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
