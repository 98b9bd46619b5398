"""Problems under `/hub`, with what huggingface_hub needs to report or retry them."""

import re

from starlette.responses import Response

from tensorwell_app.api.http.problems import problem
from tensorwell_app.repos.errors import Missing
from tensorwell_schemas.errors import Busy, Refusal

_LONGEST_MESSAGE = 1000  # nginx takes 4 KiB of headers from a server.
_NOT_FOR_HEADERS = re.compile(r"[^ -~]")


def is_hub(path: str) -> bool:
    return path.startswith("/hub/")


def hub_problem(refusal: Refusal, request_id: str) -> Response:
    # huggingface_hub tries a download again after a 429, but not after a 503.
    response = problem(refusal, request_id, 429 if isinstance(refusal, Busy) else None)
    hint = " (for Hugging Face's libraries, in HF_TOKEN)" if refusal.code == "unauthorized" else ""
    message = _NOT_FOR_HEADERS.sub(lambda found: ascii(found[0])[1:-1], refusal.detail + hint)
    message = response.headers["X-Error-Message"] = message[:_LONGEST_MESSAGE].strip()
    if isinstance(refusal, Missing):
        response.headers["X-Error-Code"] = type(refusal).__name__
        if refusal.commit:
            response.headers["X-Repo-Commit"] = refusal.commit
    else:
        # huggingface_hub logs this header. Without it, that client would blame the network, or
        # silently use its cache.
        response.headers["X-HF-Warning"] = f"{refusal.code}; {message}"
    return response
