"""The engine behind the client's own interface: the same bytes, with no server."""

from collections.abc import Generator

import tensorwell
from tensorwell.blueprints import RequestLike, body_of
from tensorwell.errors import translated
from tensorwell_app.engine import Engine
from tensorwell_app.settings import Settings
from tensorwell_schemas.parsing import load_json, validate_request
from tensorwell_schemas.plan import Plan, make_plan
from tensorwell_schemas.responses import FilePlan


class Local:
    """Has `Client`'s `plan` and `read`, and runs torch in this process."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self._engine, self._limits = Engine(settings), settings.limits

    def plan(self, request: RequestLike) -> tensorwell.Plan:
        described = FilePlan.of(self._plan(request), None)
        return tensorwell.Plan.model_validate_json(described.model_dump_json())

    def read(
        self, plan: tensorwell.Plan, start: int = 0, stop: int | None = None
    ) -> Generator[memoryview, None, None]:
        own = self._plan(plan.request)
        with translated():
            own.require_etag(plan.etag)
            reading = self._engine.read(own, start, own.size if stop is None else stop)
            reading.claim()
            yield from reading

    def _plan(self, request: RequestLike) -> Plan:
        with translated():
            return make_plan(
                validate_request(load_json(body_of(request))), self._engine.host, self._limits
            )
