"""What the sync and async clients share: settings, requests, and reading the answers."""

from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from tensorwell._client.redirects import KeyAndRedirects
from tensorwell._errors import BY_CODE, ProblemError, TransportError
from tensorwell._web.retries import asked_wait, by_status
from tensorwell_schemas.errors import Fault
from tensorwell_schemas.responses import Problem
from tensorwell_schemas.version import __version__

DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_MAX_BYTES = 4 * 2**30

Answer = TypeVar("Answer", bound=BaseModel)


def http_options(url: str, api_key: str | None, timeout: float | None) -> dict[str, Any]:
    if not url.startswith(("http://", "https://")):
        raise ValueError(f"the server's URL must start with http:// or https://, unlike {url!r}")
    headers = {"User-Agent": f"tensorwell-python/{__version__}", "Accept-Encoding": "identity"}
    api_key = (api_key or "").strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise ValueError("an API key is printable ASCII")
    try:
        home = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise ValueError(f"the server's URL is not valid: {error}") from None
    auth = KeyAndRedirects(home, api_key)
    return {"base_url": home, "headers": headers, "timeout": timeout, "auth": auth}


def posting(path: str, body: bytes, **query: object) -> dict[str, Any]:
    """The arguments of an httpx request."""
    return {
        "method": "POST",
        "url": path,
        "params": query or None,
        "content": body,
        "headers": {"Content-Type": "application/json"},
    }


def parsed(model: type[Answer], response: httpx.Response) -> Answer:
    if not response.is_success:
        raise refusal(response)
    try:
        return model.model_validate_json(response.content)
    except ValidationError:
        raise TransportError(f"{response.url} did not answer as a Tensorwell server does") from None


def refusal(response: httpx.Response) -> Exception:
    """The error for a failed response whose body has been read."""
    status, retry_after = response.status_code, asked_wait(response.headers)
    try:
        problem = Problem.model_validate_json(response.content)
    except ValidationError:
        detail = f"{response.url.host} answered {status} {response.reason_phrase}"
        return by_status(ProblemError(detail, status=status, retry_after=retry_after), response)
    faults = [Fault(fault.pointer, fault.detail) for fault in problem.errors or ()]
    kind = BY_CODE.get(problem.code, ProblemError)
    error = kind(problem.detail, problem.code, faults, status, problem.request_id, retry_after)
    # The server's own 500 is a fault in it, which the same request would meet again.
    return error if status == 500 else by_status(error, response)
