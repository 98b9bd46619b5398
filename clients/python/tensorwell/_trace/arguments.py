"""Naming a module's inputs, and the tensors inside any value."""

import dataclasses
from collections.abc import Iterator, Mapping
from inspect import Parameter, signature
from typing import Any, NamedTuple

import torch

from tensorwell._errors import UsageError, some

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_KEYWORD = (Parameter.KEYWORD_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


class Arguments(NamedTuple):
    values: dict[str, Any]
    """By the name that each has in the trace."""
    positional: list[str]
    keywords: dict[str, str]
    """The name in the trace of each of `forward`'s keywords."""


def arguments_for(module: torch.nn.Module, inputs: object) -> Arguments:
    """Inputs go by keyword where `forward` has their names, and otherwise in order."""
    parameters = signature(module.forward).parameters.values()
    slots = [p.name for p in parameters if p.kind in _POSITIONAL]
    if not isinstance(inputs, Mapping):
        given = inputs if isinstance(inputs, tuple | list) else [inputs]
        names = [*slots, *map(str, range(len(slots), len(given)))][: len(given)]
        return Arguments(dict(zip(names, given, strict=True)), names, {})
    kinds = {p.kind for p in parameters}
    keywords = {p.name: p.name for p in parameters if p.kind in _KEYWORD and p.name in inputs}
    positional: list[str] = []
    free = [slot for slot in slots if slot not in keywords]
    for name in [name for name in inputs if name not in keywords]:
        if free:
            if (slot := free.pop(0)) == slots[len(positional)]:
                positional.append(name)
            else:
                keywords[slot] = name
        elif Parameter.VAR_POSITIONAL in kinds and len(positional) >= len(slots):
            positional.append(name)
        elif Parameter.VAR_KEYWORD in kinds:
            keywords[name] = name
        else:
            raise UsageError(f"forward has no place for the input {name!r}; it takes {some(slots)}")
    return Arguments(dict(inputs), positional, keywords)


def named_tensors(name: str, value: object) -> Iterator[tuple[str, torch.Tensor]]:
    """The first tensor takes the name alone, and each other adds its index or key."""
    for number, (suffix, tensor) in enumerate(_tensors(value)):
        yield name + suffix if number else name, tensor


def _tensors(value: object, suffix: str = "") -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield suffix, value
    elif isinstance(value, Mapping | tuple | list):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors(item, f"{suffix}:{key}")
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _tensors(getattr(value, field.name), f"{suffix}:{field.name}")
