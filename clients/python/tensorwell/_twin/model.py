"""What the fills know of a model: all its tensors' headers, its config, and a way to its data."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from tensorwell_schemas.dtypes import DType


class TensorInfo(NamedTuple):
    name: str
    dtype: DType
    shape: tuple[int, ...]
    scale: float | None = None
    zero_point: int | None = None

    @property
    def length(self) -> int:
        """In bytes."""
        return self.dtype.length_of(self.shape)


Fill = dict[str, Any]
"""An op and its own fields: a spec without its name, shape and dtype."""
Read = Callable[[TensorInfo, int, int], bytes | None]
"""From a tensor, an offset in it and a length. None if its data is not to be had."""

NUMBER = re.compile(r"(?<![^.])\d{1,9}(?![^.])")
"""A step of a name that is a place in a list, such as the 3 of `layers.3.mlp`."""


def owner_and_leaf(name: str) -> tuple[str, str]:
    """The last two steps of a name, in lower case."""
    owner, leaf = ["", *name.lower().replace("/", ".").rsplit(".", 2)][-2:]
    return owner, leaf


def place_in_stack(name: str) -> tuple[str, int] | None:
    """`("model.layers.", 3)` for `model.layers.3.mlp.experts.7.w1.weight`."""
    match = NUMBER.search(name)
    return (name[: match.start()], int(match[0])) if match else None


def stack_lengths(names: Iterable[str]) -> Counter[str]:
    return Counter(stack for stack, _ in filter(None, set(map(place_in_stack, names))))


@dataclass
class SourceModel:
    entries: Mapping[str, TensorInfo]
    config: Mapping[str, Any]
    read: Read
    is_remote: bool = False
    """If so, reading is dear, and layers with the same layout share one read."""
    ties: dict[str, str] = field(default_factory=dict)
    """For each tensor that is known to be another, that one's name."""

    def __post_init__(self) -> None:
        self._shared: dict[object, bytes | None] = {}

    def setting(self, key: str) -> Any:
        """From the config, or from the part of it that describes the language model."""
        inner = self.config.get("text_config")
        return (inner if isinstance(inner, dict) and key in inner else self.config).get(key)

    def quantization(self, key: str) -> Any:
        settings = self.setting("quantization_config")
        return settings.get(key) if isinstance(settings, dict) else None

    def first(self, *names: str) -> TensorInfo | None:
        return next(filter(None, map(self.entries.get, names)), None)

    @cached_property
    def stacks(self) -> Counter[str]:
        return stack_lengths(self.entries)

    def data(self, entry: TensorInfo, offset: int = 0, length: int | None = None) -> bytes | None:
        length = entry.length if length is None else length
        if not self.is_remote:
            return self.read(entry, offset, length)
        neighbours = self._layouts[module_of(entry.name)]
        key = NUMBER.sub("", entry.name), entry.dtype, entry.shape, *neighbours, offset, length
        if key not in self._shared:
            self._shared[key] = self.read(entry, offset, length)
        return self._shared[key]

    @cached_property
    def _layouts(self) -> dict[str, list[tuple[int, ...]]]:
        """The shapes of each module's weights, which its other tensors may describe."""
        layouts = defaultdict(list)
        for name, entry in self.entries.items():
            if len(entry.shape) > 1:
                layouts[module_of(name)].append(entry.shape)
        return {name: sorted(layouts[name]) for name in set(map(module_of, self.entries))}


def module_of(name: str) -> str:
    return name.rpartition(".weight." if ".weight." in name else ".")[0]
