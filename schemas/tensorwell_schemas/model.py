"""What every object in a request has in common."""

from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema, model_validator

from tensorwell_schemas.errors import FieldError, did_you_mean, shown
from tensorwell_schemas.interruption import cancel_point

_RECEIVER_FIELDS = {"out", "layout", "memory_format", "pin_memory", "requires_grad"}
_REQUEST_FIELDS = {"device", "rng", "metadata"}


def text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"expected a string, not {shown(value)}; put it in quotes")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{shown(value)} is not valid Unicode: it has a lone surrogate") from None
    return value


Text = Annotated[str, PlainValidator(text), WithJsonSchema({"type": "string"})]


def added(default: Any) -> Any:
    """The default of a field that was added to a model after its release.

    The field is not written while it has its default, so ETags stay the same and older clients keep
    working.
    """
    return Field(default, exclude_if=lambda value: value in (default, []))


def keyword(value: object, what: str, choices: list[str]) -> str:
    """One of a few words, whatever its letter case and surrounding spaces."""
    word = text(value).strip().lower()
    if word not in choices:
        raise ValueError(
            f"unknown {what} {shown(value)}{did_you_mean(word, choices)}; "
            f"use one of {', '.join(choices)}"
        )
    return word


def _allow_null(schema: dict[str, Any]) -> None:
    for name, field in schema["properties"].items():
        field.pop("title", None)
        if name in schema.get("required", ()):
            continue
        notes = {key: field.pop(key) for key in ("description", "default") if key in field}
        options = [o for o in field.get("anyOf", [dict(field)]) if o != {"type": "null"}]
        schema["properties"][name] = {"anyOf": [*options, {"type": "null"}], **notes}


class Model(BaseModel):
    """Reads null as left out, and refuses an unknown field by suggesting the right one."""

    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, json_schema_extra=_allow_null
    )
    synonyms: ClassVar[dict[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        cancel_point()
        fields = cls.__pydantic_fields__
        for key in data:
            if key not in fields:
                raise FieldError(cls._unknown(str(key)), key)
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def _unknown(cls, key: str) -> str:
        if key in _RECEIVER_FIELDS:
            return (
                f"{key!r} describes a tensor in the receiver's memory, so a request cannot hold "
                "it; apply it after loading, as the Python client does"
            )
        if key in _REQUEST_FIELDS and "op" in cls.model_fields:
            return f"{key!r} belongs to the whole request; move it beside 'tensors'"
        fields = cls.model_fields
        meant = cls.synonyms.get(key, "")
        hint = did_you_mean(meant if meant in fields else key, fields)
        return f"unknown field {shown(key)}{hint}; the fields here are {', '.join(fields)}"


class Document(Model):
    """The top of a file, where an editor may have put `$schema`."""

    @model_validator(mode="before")
    @classmethod
    def _without_schema_key(cls, data: object) -> object:
        if isinstance(data, dict) and "$schema" in data:
            return {key: value for key, value in data.items() if key != "$schema"}
        return data
