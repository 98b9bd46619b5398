"""A tensor's description before it has a name, and the request that names it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tensorwell._errors import translated
from tensorwell._requests.placement import Placement
from tensorwell_schemas.parsing import load_json, validate_request
from tensorwell_schemas.request import TensorRequest


@dataclass(frozen=True)
class Blueprint:
    """What a builder such as `randn` returns."""

    fields: Mapping[str, Any]
    placement: Placement


class Request:
    """Named blueprints, in the order in which they draw. It is checked as it is built.

    `device` is where the server computes. A builder's `device` is where the result is put.
    """

    def __init__(
        self,
        tensors: Mapping[str, Blueprint],
        *,
        seed: int | None = None,
        rng: str | None = None,
        device: object = None,
        metadata: Mapping[str, str] | None = None,
        gpu: str | None = None,
    ) -> None:
        document = {
            "seed": plain(seed),
            "rng": rng,
            "gpu": gpu,
            "device": device if device is None or isinstance(device, int) else str(device),
            "metadata": None if metadata is None else dict(metadata),
            "tensors": [{"name": name, **made.fields} for name, made in tensors.items()],
        }
        with translated():
            self._checked = validate_request(document, read_only=True)
        self._placements = {name: made.placement for name, made in tensors.items()}

    def to_dict(self) -> dict[str, Any]:
        """The request as JSON data, with every dtype spelled out."""
        return self._checked.model_dump(mode="json", exclude_none=True)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False)

    def placement_of(self, name: str) -> Placement:
        """For a tensor of the file, which may be a part."""
        return self._placements.get(name, self._placements.get(name.rpartition(".")[0], {}))


RequestLike = Request | Mapping[str, Any] | bytes | TensorRequest
"""A Request, the JSON data of one, a spec file's bytes, or what validating those gives."""


def body_of(request: RequestLike) -> bytes:
    if isinstance(request, bytes):
        return request
    if isinstance(request, TensorRequest):
        return request.to_json()
    document = request.to_dict() if isinstance(request, Request) else dict(request)
    return json.dumps(document, separators=(",", ":")).encode()


def validated(request: RequestLike) -> TensorRequest:
    if isinstance(request, Request | TensorRequest):
        return request._checked if isinstance(request, Request) else request
    with translated():
        # Going through JSON reads a dict just as a server would.
        return validate_request(load_json(body_of(request)), read_only=True)


def leaves_seed_open(request: RequestLike) -> bool:
    if isinstance(request, Request | TensorRequest):
        return validated(request).seed is None
    return (json.loads(request) if isinstance(request, bytes) else request).get("seed") is None


def plain(value: Any) -> Any:
    """Python's own numbers and lists for NumPy's and torch's."""
    return value.tolist() if hasattr(value, "tolist") else value


def spelling_of(dtype: object) -> str:
    if not isinstance(dtype, type):
        return str(dtype)
    # As in torch and NumPy, the classes int and float are 64 bits, unlike torch's words for them.
    return ("numpy:" if dtype.__module__ in ("builtins", "numpy") else "") + dtype.__name__
