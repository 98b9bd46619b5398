"""Keeping other sites' pages away from a server that has no keys.

A page can make a browser post to any address, and the browser then sends the page's `Origin`. A
site can also point its own name at the server, and the browser then sends that name as `Host`.
"""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import ip_address

from starlette.types import ASGIApp, Receive, Scope, Send

from tensorwell_app.api.http.problems import HttpRefusal
from tensorwell_schemas.errors import shown

PROBES = ("/healthz", "/readyz")
_PORT = re.compile(r":[0-9]*\Z")
_OTHER_SITES = (b"cross-site", b"same-site")


def _is_address(name: str) -> bool:
    try:
        ip_address(name.removeprefix("[").removesuffix("]"))
    except ValueError:
        return False
    return True


def _own_origins(host: str) -> tuple[str, str]:
    # Both schemes, because a proxy may have ended TLS. An origin leaves out its default port.
    return f"http://{host.removesuffix(':80')}", f"https://{host.removesuffix(':443')}"


class RefuseOtherSites:
    def __init__(self, app: ASGIApp, hosts: Collection[str], origins: Collection[str]) -> None:
        self._app, self._hosts, self._origins = app, ("localhost", *hosts), origins
        # Callers repeat the same few headers, and parsing an address would slow small requests.
        self._admit = lru_cache(maxsize=64)(self._check)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] not in PROBES:
            header = dict(scope["headers"]).get
            self._admit(header(b"host"), header(b"origin"))
            # A browser sends no Origin for an image or a script, whose address could be a link.
            if header(b"sec-fetch-mode") == b"no-cors":
                self._check_embedding(header(b"sec-fetch-site"))
        await self._app(scope, receive, send)

    def _check(self, host: bytes | None, origin: bytes | None) -> None:
        authority = (host or b"").decode("latin-1").lower()
        if authority:  # HTTP/1.0 may leave Host out, but no browser does.
            self._check_host(_PORT.sub("", authority).removesuffix("."))
        if origin is not None:
            self._check_origin(origin.decode("latin-1"), authority)

    def _check_host(self, name: str) -> None:
        if not (_is_address(name) or any(fnmatchcase(name, host) for host in self._hosts)):
            raise HttpRefusal(
                "forbidden",
                f"this server has no API keys, and does not answer to the name {shown(name)}; "
                "add it to TENSORWELL_ALLOWED_HOSTS, or use the server's IP address",
            )

    def _check_origin(self, origin: str, authority: str) -> None:
        if not ("*" in self._origins or origin in (*self._origins, *_own_origins(authority))):
            raise HttpRefusal(
                "forbidden",
                f"this server has no API keys, and does not answer pages from {shown(origin)}; "
                "add that origin to TENSORWELL_CORS_ORIGINS",
            )

    def _check_embedding(self, site: bytes | None) -> None:
        if site in _OTHER_SITES:
            raise HttpRefusal(
                "forbidden",
                "this server has no API keys, so another site's page must call it with CORS, "
                "from an origin in TENSORWELL_CORS_ORIGINS",
            )
