"""The engine behind the client's own interface: the same bytes, with no server."""

from collections.abc import Generator

from tensorwell._errors import translated
from tensorwell._requests.blueprints import RequestLike, validated
from tensorwell._requests.plans import Plan
from tensorwell_app.engine import Engine
from tensorwell_app.settings import Settings, read_settings
from tensorwell_schemas.plan import ResolvedPlan, make_plan
from tensorwell_schemas.responses import FilePlan


class Local:
    """Has `Client`'s `plan` and `read`, and runs torch in this process."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or read_settings()
        self._engine, self._limits = Engine(settings), settings.offline_limits
        self._latest: tuple[Plan, ResolvedPlan] | None = None
        """The last plan that was given out, so that reading many ranges of it plans once."""

    def plan(self, request: RequestLike) -> Plan:
        resolved = self._resolve(request)
        plan = Plan.model_validate_json(FilePlan.json_of(resolved, None))
        self._latest = plan, resolved
        return plan

    def read(
        self, plan: Plan, start: int = 0, stop: int | None = None
    ) -> Generator[memoryview, None, None]:
        latest, resolved = self._latest or (None, None)
        if resolved is None or latest is not plan:
            self._latest = plan, (resolved := self._resolve(plan.request))
        with translated():
            resolved = resolved.with_etag(plan.etag)
            reader = self._engine.reader(resolved, start, resolved.size if stop is None else stop)
            reader.enlarge_blocks()
            reader.claim()
            yield from self._engine.pipeline(reader)

    def _resolve(self, request: RequestLike) -> ResolvedPlan:
        with translated():
            return make_plan(validated(request), self._engine.host, self._limits)
