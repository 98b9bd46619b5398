"""From bytes to a Request, or to a refusal that points at the fault."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tensorwell_schemas.errors import (
    MAX_FAULTS,
    Fault,
    FieldError,
    InvalidRequest,
    MalformedJson,
    pointer,
    shown,
)
from tensorwell_schemas.interruption import cancel_point, interruptible
from tensorwell_schemas.kinds import is_nearly_signature
from tensorwell_schemas.limits import Limits, enforce_body, enforce_tensors
from tensorwell_schemas.numbers import decimal
from tensorwell_schemas.ops import OP_NAMES, AnyOp
from tensorwell_schemas.request import ONLY_TEMPLATES, TensorRequest, TensorSpec

Path = list[str | int]

_SPEC: TypeAdapter[AnyOp] = TypeAdapter(TensorSpec)
_LOOKAHEAD = 1000
# A tensor's objects are its spec, split and quantization. Complex values and ranges do not count.
_OBJECTS_PER_TENSOR = 3
# The page knows a signature by the route that this names.
_NEARLY_A_SIGNATURE = (
    f"op is required; use one of {', '.join(OP_NAMES)}. With no op this is nearly a signature, "
    "from which `tensorwell sample` or /v1/signatures/sample makes a request"
)
_MESSAGES = {
    "missing": "this field is required",
    "model_type": "expected an object, in { }",
    "model_attributes_type": "expected an object, in { }",
    "union_tag_not_found": "expected an object, in { }",
    "dict_type": "expected an object, in { }",
    "list_type": "expected a list, in [ ]",
    "bool_type": "expected true or false",
    "too_short": "give at least one tensor",
}


def parse_request(body: bytes, limits: Limits, *, read_only: bool = False) -> TensorRequest:
    """Parse and validate a request's JSON. See `validate_request` for `read_only`."""
    _count_tensors(data := load_within(body, limits), limits)
    return validate_request(data, read_only=read_only)


def load_within(body: bytes, limits: Limits) -> Any:
    """JSON that lists tensors. It is refused early if it has far too many."""
    enforce_body(len(body), limits)
    crowded = body.count(b"{") > _OBJECTS_PER_TENSOR * limits.max_tensors
    return load_json(body, _counting_decoder(limits) if crowded else None)


def load_json(body: bytes, decoder: json.JSONDecoder | None = None) -> Any:
    try:
        return (decoder or _DECODER).decode(body.decode(json.detect_encoding(body)))
    except json.JSONDecodeError as error:
        raise MalformedJson(_syntax_error(error)) from None
    except UnicodeDecodeError as error:
        line = body.count(b"\n", 0, error.start) + 1
        raise MalformedJson(f"line {line}: this is not Unicode text; save it as UTF-8") from None
    except RecursionError:
        raise MalformedJson("the JSON is nested past the parser's limit; flatten it") from None
    except ValueError:
        raise InvalidRequest.of(
            Fault("", "an integer is so long that it overflows a double")
        ) from None


def validate_request(data: object, *, read_only: bool = False) -> TensorRequest:
    """Validate parsed JSON as a request, or raise InvalidRequest.

    `read_only` is a promise not to change the result. Specs that differ only in name are then
    validated and planned once, which is many times quicker for a large model.
    """
    specs = data.get("tensors") if isinstance(data, dict) else None
    if not (isinstance(data, dict) and isinstance(specs, list)):
        return _validated(data, [], [])
    if not read_only or len(specs) == 1:
        return _validated(data, specs, range(len(specs)))
    firsts, choices = _distinct(specs)
    templates = {**data, "tensors": [specs[k] for k in firsts]}
    request = _validated(templates, specs, firsts, ONLY_TEMPLATES)
    request = request.repeated([spec["name"] for spec in specs], choices, firsts)
    try:
        request.check_together()
    except FieldError as error:
        raise InvalidRequest.of(Fault(pointer(*error.path), str(error))) from None
    return request


def _distinct(specs: list[Any]) -> tuple[list[int], list[int]]:
    """The index of each distinct spec's first occurrence, and each spec's place in that list."""
    known: dict[object, int] = {}
    firsts: list[int] = []
    choices = []
    for index, spec in enumerate(interruptible(specs)):
        name = spec.get("name") if type(spec) is dict else None
        # A name that might be refused makes its spec distinct, so that the model judges it.
        is_plain = type(name) is str and name.isprintable() and name not in ("", "__metadata__")
        # So does naming another spec, since the meaning of that depends on where it stands.
        is_plain = is_plain and "of" not in spec and spec.get("after") is None
        # The rest go by text, because 1, 1.0 and true are equal in Python but differ here.
        key = repr({**spec, "name": None}) if is_plain else index
        choices.append(choice := known.setdefault(key, len(firsts)))
        if choice == len(firsts):
            firsts.append(index)
    return firsts, choices


def _validated(
    data: object, specs: list[Any], places: Sequence[int], context: object = None
) -> TensorRequest:
    """Validate `data`, whose tensors are those of the request's `specs` at `places`."""
    try:
        return TensorRequest.model_validate(data, context=context)
    except ValidationError as error:
        faults = list(_spec_faults(error))
    if is_nearly_signature(data):
        index = next(k for k, spec in enumerate(specs) if type(spec) is dict and not spec.get("op"))
        raise InvalidRequest.of(Fault(pointer("tensors", index, "op"), _NEARLY_A_SIGNATURE))
    failed = None
    for path, _ in faults if specs else ():
        if path[:1] == ["tensors"] and len(path) > 1:
            failed = path[1] = places[int(path[1])]
    # Pydantic stops at the first bad tensor, which bounds its work. Look a little further.
    for index in () if failed is None else range(failed + 1, len(specs))[:_LOOKAHEAD]:
        if len(faults) >= MAX_FAULTS:
            break
        try:
            _SPEC.validate_python(specs[index])
        except ValidationError as error:
            faults.extend(_spec_faults(error, "tensors", index))
    raise InvalidRequest.of(*(Fault(pointer(*path), detail) for path, detail in faults))


def _spec_faults(error: ValidationError, *prefix: str | int) -> Iterator[tuple[Path, str]]:
    for path, detail in faults_of(error):
        if (path := [*prefix, *path])[:1] == ["tensors"] and path[2:3] and path[2] in OP_NAMES:
            del path[2]  # The union's tag is no part of the document.
        yield path, detail


def faults_of(error: ValidationError) -> Iterator[tuple[Path, str]]:
    for entry in error.errors(include_url=False, include_input=False):
        cause = entry.get("ctx", {}).get("error")
        path = [*entry["loc"], *(cause.path if isinstance(cause, FieldError) else ())]
        yield path, str(cause) if cause else _MESSAGES.get(entry["type"], entry["msg"])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    cancel_point()
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise MalformedJson(f"the key {shown(key)} appears twice in one object; remove one")
    return fields


_DECODER = json.JSONDecoder(parse_float=decimal, object_pairs_hook=_without_repeats)


def _counting_decoder(limits: Limits) -> json.JSONDecoder:
    """A decoder that stops at the tensor limit, before millions of objects are built."""
    objects = count()

    def read(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields = _without_repeats(pairs)
        if "re" not in fields and "stop" not in fields:
            enforce_tensors(next(objects) // _OBJECTS_PER_TENSOR, limits)
        return fields

    return json.JSONDecoder(parse_float=decimal, object_pairs_hook=read)


def _syntax_error(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
    if not after:
        cause = "the text ends early" if before else "the text is empty"
    elif before.endswith(",") and after[0] in "]}":
        cause = "remove the comma before this bracket"
    elif after[0] == "`":
        cause = "remove the Markdown fence"
    elif after[0] in "/#":
        cause = "JSON has no comments"
    elif after[0] in "'\N{LEFT DOUBLE QUOTATION MARK}":
        cause = 'JSON strings take plain double quotes (")'
    return f"not valid JSON at line {error.lineno}, column {error.colno}: {cause}"


def _count_tensors(data: object, limits: Limits) -> None:
    """Refuse overlong lists by their length, before their items are validated."""
    tensors = data.get("tensors") if isinstance(data, dict) else None
    if not isinstance(tensors, list):
        return
    enforce_tensors(len(tensors), limits)
    for index, spec in enumerate(tensors):
        if type(spec) is not dict:
            continue
        if type(pieces := spec.get("of")) is list:
            enforce_tensors(len(pieces), limits, f"/tensors/{index}/of")
        split = spec.get("split")
        if split and isinstance(split, dict) and split.get("take") is None:
            for way in ("indices", "lengths"):
                if isinstance(split.get(way), list):
                    enforce_tensors(len(split[way]), limits, f"/tensors/{index}/split/{way}")
