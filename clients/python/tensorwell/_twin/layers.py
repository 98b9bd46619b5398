"""Keeping only the first layers of each stack, in the tensors and in the config alike."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from tensorwell._errors import LOGGER
from tensorwell._twin.model import NUMBER, SourceModel, place_in_stack
from tensorwell_schemas.errors import shown

_STACK = re.compile(r"(layers?|blocks?|(?<![^.])h)\.$")
_COUNT = re.compile(r"(\w+_)?(layers|depth|blocks)|(n|num)_layer")
_EXTRA_LAYERS = "num_nextn_predict_layers"
"""These follow the counted ones in the same stack, and are not needed to run the model."""
_NOT_FOR_EACH_LAYER = re.compile(r"token_id|architectures|mean$|std$|axes|patch_size|^conv_")
_LAYER_NUMBERS = re.compile(r"layers$|layer_(ids|indices)$|attn_idxs$")
_PERIOD = re.compile(r"(window|attention|layer)_(pattern|interval)")
_USUAL_PERIODS = {"gemma2": 2, "gemma3_text": 6}
"""For families whose published configs leave the period of global attention to its default."""

_log = logging.getLogger(LOGGER)


class Stack(NamedTuple):
    """What ties a stack of tensors to its count in a config."""

    tower: str
    length: int


class _Count(NamedTuple):
    stack: Stack
    section: dict[str, Any]
    key: str


def _tower(path: str) -> str:
    return next((word for word in ("vis", "audio") if word in path), "")


def _counts(section: Mapping[str, Any], path: str = "") -> Iterator[_Count]:
    # In a model of stages, each has its own width, so the last ones cannot simply go.
    if isinstance(section, dict) and "depths" not in section:
        extra = section.get(_EXTRA_LAYERS)
        for key, value in section.items():
            if type(value) is int and _COUNT.fullmatch(key) and key != _EXTRA_LAYERS:
                for length in {value, value + (extra if type(extra) is int else 0)}:
                    yield _Count(Stack(_tower(path + key), length), section, key)
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _counts(value, path + key)


def _lists_by_layer(count: _Count) -> dict[str, Any]:
    return {
        key: value
        for key, value in count.section.items()
        if isinstance(value, list) or (isinstance(value, str) and key.endswith("_pattern"))
        if len(value) in (count.section[count.key], count.stack.length)
        and not _NOT_FOR_EACH_LAYER.search(key)
    }


def shortened(model: SourceModel, layers: int) -> tuple[SourceModel, set[Stack]]:
    """The model with at most `layers` in each stack, and the stacks that were cut."""
    counts, cut = [*_counts(model.config)], {}
    for prefix, length in sorted(model.stacks.items()):
        if length <= layers or not _STACK.search(prefix):
            continue
        stack = Stack(_tower(prefix), length)
        # A config with no towers may be that of a vision or audio model by itself.
        if not any(count.stack.tower for count in counts) and "text_config" not in model.config:
            stack = Stack("", length)
        own = [count for count in counts if count.stack == stack]
        if model.config and not own:
            _log.warning("%s stays whole, since the config has no count for it", shown(prefix[:-1]))
            continue
        cut[prefix] = stack
        if (needed := _fewest_with_every_kind(model, prefix, own)) > layers:
            _log.warning(
                "%s loses a kind of layer; --layers %d keeps all kinds", shown(prefix[:-1]), needed
            )
    kept = {
        name: entry
        for name, entry in model.entries.items()
        if not ((place := place_in_stack(name)) and place[0] in cut and place[1] >= layers)
    }
    return replace(model, entries=kept), {*cut.values()}


def _fewest_with_every_kind(model: SourceModel, prefix: str, counts: list[_Count]) -> int:
    """Layers are of one kind if they have the same tensors and the config says the same of them."""
    tensors = defaultdict(set)
    for name in model.entries:
        if name.startswith(prefix) and (place := place_in_stack(name)):
            tensors[place[1]].add(NUMBER.sub("", name))
    length = min([max(tensors) + 1, *(count.section[count.key] for count in counts)])
    lists = [values for count in counts for values in _lists_by_layer(count).values()]
    firsts: dict[object, int] = {}
    for layer in sorted(tensors)[:length]:
        said = repr([values[layer : layer + 1] for values in lists])
        firsts.setdefault((frozenset(tensors[layer]), said), layer + 1)
    periods = [_period(count.section) for count in counts if not lists]
    return min(max([*firsts.values(), *periods], default=1), length)


def _period(section: Mapping[str, Any]) -> int:
    given = [value for key, value in section.items() if type(value) is int and _PERIOD.search(key)]
    return max(given, default=_USUAL_PERIODS.get(str(section.get("model_type")), 1))


def shorten_config(config: dict[str, Any], stacks: set[Stack], layers: int) -> None:
    chosen = [count for count in _counts(config) if count.stack in stacks]
    for count, lists in [(count, _lists_by_layer(count)) for count in chosen]:
        section = count.section
        section[count.key] = min(section[count.key], layers)
        section |= {key: values[: section[count.key]] for key, values in lists.items()}
        for key, value in section.items():
            are_numbers = isinstance(value, list) and all(type(item) is int for item in value)
            if are_numbers and key not in lists and _LAYER_NUMBERS.search(key):
                section[key] = [layer for layer in value if layer < layers]
        if section.get(_EXTRA_LAYERS):
            section[_EXTRA_LAYERS] = 0
