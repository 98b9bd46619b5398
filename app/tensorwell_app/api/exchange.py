"""One request and its response: an id, a lease, and a problem for whatever goes wrong."""

import logging
import secrets
from dataclasses import dataclass, field

from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tensorwell_app.api.admission import Lease
from tensorwell_app.api.problems import HttpRefusal, problem

log = logging.getLogger("tensorwell")


@dataclass
class Exchange:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    lease: Lease = field(default_factory=Lease)
    status: int = 0
    code: str | None = None
    """The problem's code, if the answer was one."""


class Exchanges:
    """Middleware that opens an Exchange in the scope and closes it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = scope["exchange"] = Exchange()

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                exchange.status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", exchange.id.encode())]
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except ClientDisconnect:
            pass
        except Exception:
            log.exception("request failed", extra={"fields": {"request_id": exchange.id}})
            # Once headers are out, returning early makes the server close the connection short.
            if not exchange.status:
                detail = "the server failed; give the operator this problem's request_id"
                await problem(scope, HttpRefusal("internal", detail))(scope, receive, sending)
        finally:
            exchange.lease.release()
