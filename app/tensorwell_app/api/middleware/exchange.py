"""One request and its response: an id, a lease, a log line, and a problem for whatever fails."""

import asyncio
import logging
import random
from time import perf_counter

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tensorwell_app.api.admission import Lease
from tensorwell_app.api.http.hub_problems import hub_problem, is_hub
from tensorwell_app.api.http.problems import internal_error, problem
from tensorwell_app.api.monitoring.health import Health
from tensorwell_app.api.monitoring.logs import log, log_request
from tensorwell_app.api.monitoring.metrics import Metrics
from tensorwell_schemas.errors import Refusal

_QUIET_ROUTES = {"/healthz", "/readyz", "/metrics"}


class Exchange:
    def __init__(
        self, scope: Scope, receive: Receive, send: Send, metrics: Metrics, health: Health
    ) -> None:
        self.id = random.randbytes(8).hex()
        self.status = 0
        self.code: str | None = None
        """The problem's code, if the answer was one."""
        self.failure: tuple[str, str] | None = None
        """The code and detail of the problem for which the server cut its answer short."""
        self.caller_left = False
        self._scope, self._receive, self._send = scope, receive, send
        self._metrics, self._health = metrics, health
        self._watch: asyncio.Task[None] | None = None
        self._start, self._sent, self._is_complete = perf_counter(), 0, False

    @property
    def _route(self) -> str:
        # The route's template, because a link's path holds its request and labels must be few.
        return getattr(self._scope.get("route"), "path_format", "other")

    def watch_caller(self) -> None:
        """Cancel the request if its caller leaves.

        This is not done for every request, since the extra task would slow the small ones.
        """
        if request := asyncio.current_task():
            self._watch = asyncio.create_task(self._cancel_on_disconnect(request))

    async def _cancel_on_disconnect(self, request: asyncio.Task[object]) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        if not self._is_complete:
            self.caller_left = True
            request.cancel()

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self.id.encode())]
            if not self._health.is_ready:  # So that the next request can reach another replica.
                message["headers"].append((b"connection", b"close"))
            await self._send(message)
            return
        await self._send(message)
        self._is_complete = not message.get("more_body")
        if size := len(message.get("body", b"")):
            if not self._sent:
                self._metrics.first_byte(self._route).observe(perf_counter() - self._start)
            self._sent += size
            self._metrics.sent.inc(size)

    def close(self) -> None:
        if self._watch:
            self._watch.cancel()
            self._watch = None
        route, status = self._route, self.status or 499  # nginx's code for a caller who left.
        fields = {
            "request_id": self.id,
            "method": self._scope["method"],
            "route": route,
            "status": status,
            "bytes": self._sent,
            "seconds": round(perf_counter() - self._start, 4),
        }
        self._metrics.requests(route, status).inc()
        if self.code:
            fields["code"] = self.code
            self._metrics.refusals(self.code).inc()
        if not self._is_complete:
            fields["cut_short"] = True
            self._metrics.cut_short.inc()
        level = logging.DEBUG if route in _QUIET_ROUTES and status == 200 else logging.INFO
        if self.failure:
            fields["code"], fields["detail"] = self.failure
            self._metrics.failures(fields["code"]).inc()
            level = logging.WARNING
        log_request(level, fields)


class Exchanges:
    """Opens an Exchange and always closes it. Only here does an exception become a response."""

    def __init__(self, app: ASGIApp, metrics: Metrics, health: Health) -> None:
        self._app, self._metrics, self._health = app, metrics, health

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = Exchange(scope, receive, send, self._metrics, self._health)
        lease = scope["lease"] = Lease(exchange.watch_caller)
        try:
            await self._answer(scope, receive, exchange)
        except asyncio.CancelledError:
            if not exchange.caller_left:
                raise
        finally:
            del scope["lease"]  # The lease refers back to the scope, which would make a cycle.
            lease.release()
            exchange.close()

    async def _answer(self, scope: Scope, receive: Receive, exchange: Exchange) -> None:
        try:
            await self._app(scope, receive, exchange.send)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not isinstance(error, Refusal):
                log.exception("request failed", extra={"fields": {"request_id": exchange.id}})
            await _refuse(error, scope, receive, exchange)


async def _refuse(error: Exception, scope: Scope, receive: Receive, exchange: Exchange) -> None:
    """A function of its own, since a frame that an error passed through must not keep it."""
    refusal = error if isinstance(error, Refusal) else internal_error()
    if exchange.status:  # Once headers are out, returning early closes the connection short.
        exchange.failure = refusal.code, refusal.detail
        return
    exchange.code = refusal.code
    answer = hub_problem if is_hub(scope["path"]) else problem
    await answer(refusal, exchange.id)(scope, receive, exchange.send)
