"""Following redirects, and sending the key only to the server's own origin."""

import base64
from collections.abc import Generator

import httpx

from tensorwell._errors import TransportError

_MOST_REDIRECTS = 5


class KeyAndRedirects(httpx.Auth):
    """httpx's own redirects would also turn a POST into a GET, and leave https for http."""

    def __init__(self, home: httpx.URL, api_key: str | None) -> None:
        self._origin = home.scheme, home.netloc
        self._credentials = f"Bearer {api_key}" if api_key else None
        if home.userinfo:
            pair = f"{home.username}:{home.password}".encode()
            self._credentials = f"Basic {base64.b64encode(pair).decode()}"

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        for _ in range(1 + _MOST_REDIRECTS):
            request.headers.pop("Authorization", None)
            if self._credentials and (request.url.scheme, request.url.netloc) == self._origin:
                request.headers["Authorization"] = self._credentials
            response = yield request
            if response.status_code not in (307, 308) or response.next_request is None:
                return
            if response.next_request.url.scheme not in ("https", request.url.scheme):
                raise TransportError(f"{request.url.host} redirects to an unencrypted address")
            request = response.next_request
        raise TransportError(f"{request.url.host} redirects more than {_MOST_REDIRECTS} times")
