"""Numbers that survive JSON: read from literals or strings, always written as strings."""

import base64
import math
import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from tensorwell_schemas.errors import FieldError, shown
from tensorwell_schemas.formats import DOUBLE
from tensorwell_schemas.interruption import cancel_point

_INTEGER = re.compile(r"[+-]?[0-9]+")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?")
_SPECIAL = re.compile(r"[+-]?(?:nan|inf|infinity)")
_GROUPED = re.compile(r"[+-]?[0-9][0-9, ]*[, ][0-9]{3}(?:\.[0-9]*)?")
_MOST_CHARACTERS = 1100  # The exact expansion of any double is shorter.
_EXACT = 2**53


class _LargeDecimal(float):
    """A decimal past 2^53. It keeps its text, which shows whether the double lost anything."""

    text: str

    def __repr__(self) -> str:
        return self.text


def decimal(text: str) -> float:
    """Read a decimal literal. `real` refuses it later, with a pointer, if it overflowed."""
    cancel_point()
    value = float(text)
    if -_EXACT < value < _EXACT:
        return value
    large = _LargeDecimal(value)
    large.text = text
    return large


def _from_text(text: str) -> float:
    word = text.strip().lower()
    if len(word) > _MOST_CHARACTERS:
        raise ValueError(f"a number has at most {_MOST_CHARACTERS} characters")
    if _INTEGER.fullmatch(word):
        return int(word)
    if _DECIMAL.fullmatch(word):
        return decimal(word)
    if _SPECIAL.fullmatch(word):
        return float(word)
    if _GROUPED.fullmatch(word):
        remedy = "Then remove the separators. In a list, put a comma and a space between numbers"
        raise ValueError(f"is {shown(text)} one number? {remedy}")
    raise ValueError(f'{shown(text)} is not a number; write it like 3, -0.5, 1e-3 or "inf"')


def real(value: object) -> float:
    """An int or a float, as it was written."""
    cancel_point()
    number = _from_text(value) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise ValueError(f"expected a number, not {shown(value)}")
    if isinstance(number, int | _LargeDecimal):
        if abs(number) > DOUBLE.max:
            raise ValueError('this number overflows a double; for infinity write "inf"')
        return number
    return float(number)


def finite(value: object) -> float:
    number = real(value)
    if not math.isfinite(number):
        raise ValueError(f"must be finite, not {number}")
    return number


def whole(number: float) -> int:
    """The number as an int, or a ValueError unless it is exactly one."""
    if isinstance(number, int):
        return int(number)
    if not number.is_integer():
        raise ValueError(f"{shown(number)} is not a whole number")
    if abs(number) >= _EXACT and Decimal(repr(number)) != Decimal(number):
        raise ValueError(f"{shown(number)} loses digits as a decimal; write it as an integer")
    return int(number)


def integer(value: object) -> int:
    return whole(real(value))


def _at_least(least: int) -> PlainValidator:
    def read(value: object) -> int:
        number = integer(value)
        if number < least:
            raise ValueError(f"must be at least {least}, not {shown(number)}")
        return number

    return PlainValidator(read)


def _seed(value: object) -> int:
    number = integer(value)
    if not -(2**63) <= number < 2**64:
        raise ValueError("a seed is an integer from -2^63 to 2^64 - 1")
    return number % 2**64


def _scalar(value: object) -> complex:
    if isinstance(value, bool | complex):
        cancel_point()
        return value
    if isinstance(value, list):
        raise ValueError("expected a number, not a list; `values` is flat, and `shape` folds it")
    if not isinstance(value, dict):
        return real(value)
    if value.keys() != {"re", "im"}:
        raise FieldError('a complex value is {"re": 1, "im": 2}, with both fields and no other')
    return complex(real(value["re"]), real(value["im"]))


def _to_text(value: complex) -> str | dict[str, str]:
    cancel_point()
    if isinstance(value, complex):
        return {"re": repr(value.real), "im": repr(value.imag)}
    if isinstance(value, int):
        return repr(int(value))
    # One text for each double, so that an ETag outlives a client's reading and rewriting the JSON.
    shortest = repr(float(value))
    is_exact = isinstance(value, _LargeDecimal) and Decimal(value.text) == Decimal(
        value
    ) != Decimal(shortest)
    return f"{int(value.real)}.0" if is_exact else shortest


def _bytes(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise ValueError(f"expected base64 text, not {shown(value)}")
    try:
        return base64.b64decode("".join(value.split()), validate=True)  # Tools wrap it in lines.
    except ValueError:
        raise ValueError("this is not base64: A-Z, a-z, 0-9, + and /, padded with =") from None


def _or_text(*options: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [*options, {"type": "string"}]}


def _count_schema(**bounds: int) -> WithJsonSchema:
    return WithJsonSchema({"type": "integer", "format": "int64", **bounds})


_REAL = _or_text({"type": "number"})
_COMPLEX = {
    "type": "object",
    "properties": {"re": _REAL, "im": _REAL},
    "required": ["re", "im"],
    "additionalProperties": False,
}
_AS_TEXT = PlainSerializer(_to_text, when_used="json")
_WIDE = WithJsonSchema(_or_text({"type": "integer"}))

Index = Annotated[int, PlainValidator(integer), _count_schema()]
Count = Annotated[int, _at_least(0), _count_schema(minimum=0)]
Positive = Annotated[int, _at_least(1), _count_schema(minimum=1)]
WideInteger = Annotated[int, PlainValidator(integer), _AS_TEXT, _WIDE]
Seed = Annotated[int, PlainValidator(_seed), _AS_TEXT, _WIDE]
Finite = Annotated[float, PlainValidator(finite), _AS_TEXT, WithJsonSchema(_REAL)]
Scalar = Annotated[
    complex,
    PlainValidator(_scalar),
    _AS_TEXT,
    WithJsonSchema(_or_text({"type": "number"}, {"type": "boolean"}, _COMPLEX)),
]
Base64 = Annotated[
    bytes,
    PlainValidator(_bytes),
    PlainSerializer(lambda data: base64.b64encode(data).decode(), when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]
