"""From bytes to a signature or a route's body, or to a refusal that points at the fault."""

from typing import Any, TypeVar

from pydantic import ValidationError

from tensorwell_schemas.errors import Fault, InvalidRequest, pointer
from tensorwell_schemas.kinds import is_nearly_signature
from tensorwell_schemas.limits import Limits, enforce_tensors
from tensorwell_schemas.model import Model
from tensorwell_schemas.parsing import faults_of, load_within
from tensorwell_schemas.signatures.model import Signature

Body = TypeVar("Body", bound=Model)


def parse_body(model: type[Body], body: bytes, limits: Limits) -> Body:
    return validate_body(model, load_within(body, limits), limits)


def validate_body(model: type[Body], data: Any, limits: Limits) -> Body:
    """`model` is a signature, or has one in its field `signature`."""
    at, signature = ("", data) if model is Signature else ("/signature", _field(data, "signature"))
    for place, holder in ((at, signature), ("", data)):
        for name in ("tensors", "dims"):
            if isinstance(items := _field(holder, name), list | dict):
                enforce_tensors(len(items), limits, f"{place}/{name}")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = [Fault(pointer(*path), detail) for path, detail in faults_of(error)]
    if isinstance(_field(signature, "tensors"), list) and not is_nearly_signature(signature):
        detail = "this is nearly a request, which says how to make tensors; a signature has no op"
        faults = [Fault(at, detail), *faults[:1]]
    raise InvalidRequest.of(*faults)


def _field(data: object, name: str) -> object:
    return data.get(name) if isinstance(data, dict) else None
