"""The expected side of a check, when it is a request."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from tensorwell._check.operands import Operand, Side
from tensorwell._errors import InvalidRequestError, translated
from tensorwell._requests.blueprints import RequestLike, validated
from tensorwell._requests.makers import Cursor, contents_of
from tensorwell_schemas.header import RNG_KEY, SEED_KEY
from tensorwell_schemas.limits import OFFLINE
from tensorwell_schemas.plan import plan_offline
from tensorwell_schemas.request import TensorRequest

# Nothing is made for a comparison of layouts, so the size of the tensors has no bearing on it.
_UNLIMITED = replace(OFFLINE, max_generated_bytes=2**80)


def requested(given: RequestLike, metadata: Mapping[str, str], cursor: Cursor | None) -> Side:
    """A request's tensors, with their data only if there is a cursor.

    `metadata` is that of the file that is being checked.
    """
    request = validated(given)
    with translated():
        parts = sorted(plan_offline(request, _UNLIMITED).parts, key=lambda part: part.spec)
    order = [part.entry.name for part in parts]
    if cursor is None:
        return Side({entry.name: Operand.of(entry, tuple) for entry, _, _ in parts}, order=order)
    plan = cursor.maker.plan(_seeded(request, metadata))
    contents, operands = contents_of(cursor.maker, plan), {}
    for entry in contents.entries:
        start = contents.data_start + entry.offset
        read = partial(cursor.range, plan, start, start + entry.length)
        operands[entry.name] = Operand.of(entry, read)
    return Side(operands, order=order)


def _seeded(request: TensorRequest, metadata: Mapping[str, str]) -> RequestLike:
    """A request that left its seed to the server is checked with the one that the file records."""
    if not request.uses_seed or request.seed is not None:
        return request
    if SEED_KEY not in metadata:
        detail = "the request has no seed and the file records none, so its values are not fixed"
        raise InvalidRequestError(detail, "invalid_request")
    document = request.model_dump(mode="json", exclude_none=True)
    # Release 0.1 drew such a request on the GPU, and its files are still checked against that.
    if metadata.get(RNG_KEY) == "torch:cuda" and request.device == "default":
        document["device"] = "cuda"
    return {**document, "seed": metadata[SEED_KEY]}
