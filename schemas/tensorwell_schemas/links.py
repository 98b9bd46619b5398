"""A link holds its own request, so any replica serves it and nothing is stored."""

import base64
import re
import zlib
from typing import NamedTuple, Self

from tensorwell_schemas.errors import NotFound
from tensorwell_schemas.limits import Limits, enforce
from tensorwell_schemas.plan import ResolvedPlan

MAX_URL = 7500  # Proxies commonly refuse a request line past 8 KiB.
_STEP = 2**16
# Links from release 0.1 have a dot before the ETag. Newer ones have a slash, which keeps the last
# part of the path short enough for a file's name.
_TOKEN = re.compile(r"v1\.([A-Za-z0-9_-]+)[/.]([0-9a-f]{32})")
_DAMAGED = "this link is cut short or damaged; POST /v1/plan gives a whole one"


def url_of(plan: ResolvedPlan) -> str | None:
    request = plan.request
    if not request.uses_torch_generator:
        # The bytes are the same on any device, so let each replica choose as the caller asked.
        request = request.model_copy(update={"device": plan.asked.device})
    text, deflater, deflated = request.to_json(), zlib.compressobj(), b""
    for at in range(0, len(text), _STEP):
        if len(deflated := deflated + deflater.compress(text[at : at + _STEP])) > MAX_URL:
            return None  # Give up early, since megabytes may remain to compress.
    packed = base64.urlsafe_b64encode(deflated + deflater.flush()).rstrip(b"=").decode()
    url = f"/v1/files/v1.{packed}/{plan.etag}.safetensors"
    return url if len(url) <= MAX_URL else None


def token_of(url: str) -> str:
    return url.removeprefix("/v1/files/").removesuffix(".safetensors")


class Link(NamedTuple):
    packed: bytes
    etag: str

    @classmethod
    def parse(cls, token: str) -> Self:
        match = _TOKEN.fullmatch(token)
        if not match or len(match[1]) % 4 == 1:
            raise NotFound(_DAMAGED)
        return cls(base64.urlsafe_b64decode(match[1] + "=="), match[2])

    def body(self, limits: Limits) -> bytes:
        """The request's JSON. Inflating stops at the limit."""
        inflater, limit = zlib.decompressobj(), limits.max_body_bytes
        try:
            body = inflater.decompress(self.packed, limit + 1)
        except zlib.error:
            raise NotFound(_DAMAGED) from None
        enforce("bytes inflated from the link", len(body), limit, "max_body_bytes", "plan less")
        if not inflater.eof or inflater.unused_data:
            raise NotFound(_DAMAGED)
        return body
