"""Signatures and dtype rules, as Python's callers give them."""

import json
from collections.abc import Mapping
from typing import Any

from tensorwell._errors import UsageError
from tensorwell._requests.blueprints import plain, spelling_of
from tensorwell_schemas import promotion
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.signatures.checking import SignatureReport
from tensorwell_schemas.signatures.model import Signature
from tensorwell_schemas.spellings import parse_dtype

__all__ = [
    "Signature",
    "SignatureLike",
    "SignatureReport",
    "body_with",
    "can_cast",
    "json_of",
    "promote",
]

SignatureLike = Signature | Mapping[str, Any]
"""A Signature, or the JSON data of one."""


def body_with(signature: SignatureLike, **fields: object) -> bytes:
    """For one of the two routes."""
    data = signature.to_dict() if isinstance(signature, Signature) else dict(signature)
    return json_of({"signature": data, **fields})


def json_of(data: object) -> bytes:
    """NumPy's and torch's numbers become Python's, and their dtypes become names."""

    def converted(value: object) -> object:
        is_number = hasattr(value, "tolist") and not isinstance(value, type)
        return plain(value) if is_number else spelling_of(value)

    return json.dumps(data, default=converted).encode()


def promote(a: object, b: object) -> DType | None:
    """`torch.promote_types(a, b)`, or None where torch refuses. It needs no torch and no server.

    >>> promote("bfloat16", "float16")
    <DType.FLOAT32: 'float32'>
    """
    return promotion.promote(_dtype(a), _dtype(b))


def can_cast(source: object, target: object) -> bool:
    """`torch.can_cast(source, target)`: whether an op's result may be stored in that dtype."""
    return promotion.can_cast(_dtype(source), _dtype(target))


def _dtype(dtype: object) -> DType:
    try:
        return parse_dtype(spelling_of(dtype))
    except ValueError as error:
        raise UsageError(str(error)) from None
