"""Device names, and which real device a name means on a given host."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import PlainValidator, WithJsonSchema

from tensorwell_schemas.errors import DeviceUnavailable, Fault, shown
from tensorwell_schemas.numbers import integer
from tensorwell_schemas.ops import Draw

_NAMES = ["default", "cuda_if_available", "cpu", "cuda"]
# Indices are parsed here because torch keeps one in a byte, and reads cuda:256 as cuda:0.
_INDEXED = re.compile(r"(?:cuda:)?([0-9]{1,20})")


def parse_device(value: object) -> str:
    word = value.strip().lower() if isinstance(value, str) else str(integer(value))
    if word in _NAMES or word == "cpu:0":
        return word.removesuffix(":0")
    if indexed := _INDEXED.fullmatch(word):
        return f"cuda:{int(indexed[1])}"
    raise ValueError(f"unknown device {shown(value)}; use {', '.join(_NAMES)}, cuda:N or N")


Device = Annotated[
    str,
    PlainValidator(parse_device),
    WithJsonSchema(
        {"anyOf": [{"type": "string", "examples": _NAMES}, {"type": "integer", "minimum": 0}]}
    ),
]


@dataclass(frozen=True)
class Host:
    """The machine that a plan is for."""

    devices: Mapping[str, str]
    """For `cpu` and each `cuda:N`, all that torch's random stream depends on there."""
    default: str = "cuda_if_available"
    is_reference: Callable[[Draw], bool] = lambda spec: False
    """Whether this machine's CPU draws a spec as the reference stream does; see `etags`."""
    unusable: Mapping[str, str] = field(default_factory=dict)
    """For each GPU that is present but failed its check, the reason."""
    prepare: Callable[[str], None] = lambda device: None
    """Checks a device before its first use, which adds it to `devices` or `unusable`."""
    offered: Callable[[], list[str]] | None = None
    """Lists the devices to suggest, if there may be more than those in `devices` so far."""

    def first_choice(self, device: str) -> str:
        """The `cpu` or `cuda:N` that a name means if it is there."""
        device = self.default if device == "default" else device
        return "cuda:0" if device in ("default", "cuda_if_available", "cuda") else device

    def resolve(self, device: str) -> str:
        self.prepare(exact := self.first_choice(device))
        if exact in self.devices:
            return exact
        device = self.default if device == "default" else device
        if device in ("default", "cuda_if_available"):
            return "cpu"
        why = self.unusable.get(exact)
        problem = f"{device} cannot be used ({why})" if why else f"there is no {device} here"
        others = self.offered() if self.offered else self.devices
        detail = f"{problem}; use {', '.join(others)} or default"
        raise DeviceUnavailable(detail, [Fault("/device", detail)])
