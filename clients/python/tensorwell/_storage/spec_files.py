"""Reading a request or a signature from a file, with no server."""

import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import PositiveInt, TypeAdapter, ValidationError

from tensorwell._errors import UsageError, translated
from tensorwell._storage.formats import other_format
from tensorwell_schemas.errors import Fault, InvalidRequest, MalformedJson
from tensorwell_schemas.kinds import is_nearly_signature
from tensorwell_schemas.limits import OFFLINE, Limits
from tensorwell_schemas.parsing import load_json, load_within, parse_request
from tensorwell_schemas.request import TensorRequest
from tensorwell_schemas.signatures.model import Signature
from tensorwell_schemas.signatures.parsing import validate_body

_BLOCK = 2**24
_T = TypeVar("_T")


def offline_limits() -> Limits:
    """Without a server there is nobody to protect, so its limits hold only if they are set."""
    given = {}
    for limit in fields(Limits):
        if text := os.environ.get(setting := f"TENSORWELL_{limit.name.upper()}"):
            try:
                given[limit.name] = TypeAdapter(PositiveInt).validate_python(text)
            except ValidationError as error:
                raise UsageError(f"{setting}: {error.errors()[0]['msg']}") from None
    return replace(OFFLINE, **given)


def read_spec(path: str | os.PathLike[str]) -> TensorRequest:
    """From standard input if `path` is `-`."""
    return _read(path, partial(parse_request, read_only=True))


def read_document(path: str | os.PathLike[str]) -> Any:
    """The JSON of a file that should be a request or a signature."""
    return _read(path, load_within)


def read_spec_or_signature(path: str | os.PathLike[str]) -> TensorRequest | Signature:
    """A file that is neither is refused as the one that it is nearer to."""

    def parse(body: bytes, limits: Limits) -> TensorRequest | Signature:
        try:
            return parse_request(body, limits, read_only=True)
        except InvalidRequest as error:
            refusal, verdict = error, "is nearly a request, but"
        if is_nearly_signature(data := load_json(body)):
            try:
                return validate_body(Signature, data, limits)
            except InvalidRequest as error:
                refusal, verdict = error, "is nearly a signature, but"
        elif not (isinstance(data, dict) and "tensors" in data):
            verdict = 'is neither a request nor a signature, which both have "tensors"'
        raise InvalidRequest(refusal.detail, [Fault("", f"{path} {verdict}:"), *refusal.faults])

    return _read(path, parse)


def _read(path: str | os.PathLike[str], parse: Callable[[bytes, Limits], _T]) -> _T:
    limits = offline_limits()
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            body = _spec_bytes(file, limits.max_body_bytes)
    except OSError as error:
        raise UsageError(f"cannot read the spec {path}: {error.strerror}") from None
    with translated():
        try:
            return parse(body, limits)
        except MalformedJson:
            if (kind := other_format(str(path))) in (None, "JSON"):
                raise
            raise UsageError(f"{path}: this is {kind}, and a spec is JSON") from None


def _spec_bytes(file: BinaryIO, most: int) -> bytes:
    """Stops once it is past `most`, or if the file is plainly no request, as weights are not."""
    body = bytearray(file.read(min(_BLOCK, most + 1)))
    if re.match(r'\s*($|{\s*("|$))', body.decode(json.detect_encoding(body), "replace")):
        while len(body) <= most and (block := file.read(_BLOCK)):
            body += block
    return bytes(body)


def text_of(request: Mapping[str, Any]) -> str:
    """One tensor to a line, so that it can be read, searched and compared."""
    settings = {key: value for key, value in request.items() if key != "tensors"}
    lines = ",\n".join(f"  {json.dumps(spec)}" for spec in request["tensors"])
    return f"{json.dumps({**settings, 'tensors': []})[:-2]}\n{lines}\n]}}\n"
