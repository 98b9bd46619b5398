"""`--layers`: keeping only the first layers of each stack."""

import copy
import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from tensorwell._errors import LOGGER
from tensorwell._twin.counts import (
    EXTRA_LAYERS,
    Count,
    counts,
    lists_by_layer,
    renumber,
    resize_lists,
    tower_of,
)
from tensorwell._twin.libraries.architecture import Config
from tensorwell._twin.model import NUMBER, SourceModel, place_in_stack
from tensorwell_schemas.errors import shown

_STACK = re.compile(r"(layers?|blocks?|(?<![^.])h)\.$")
_PERIOD = re.compile(r"(window|attention|layer)_(pattern|interval)")

_log = logging.getLogger(LOGGER)


def shortened_config(config: Config, layers: int, stacks: dict[str, int] | None = None) -> Config:
    """With every count lowered, or only those of `stacks`, which gives lengths by prefix."""
    after = copy.deepcopy(config)
    chosen: Iterable[Count] = counts(after)
    if stacks is not None:
        chosen = [count for stack in stacks.items() for count in _counts_of(after, *stack)]
    for count in chosen:
        count.section[count.key] = min(count.value, layers)
    resize_lists(config, after)
    renumber(after, config, after)
    return after


def long_stacks(model: SourceModel, layers: int) -> dict[str, int]:
    stacks = sorted(model.stacks.items())
    return {name: length for name, length in stacks if length > layers and _STACK.search(name)}


def cut_by_name(model: SourceModel, layers: int) -> tuple[SourceModel, dict[str, int]]:
    """The model without its later layers, and the stacks that were cut. No library is asked."""
    cut = {
        prefix: length
        for prefix, length in long_stacks(model, layers).items()
        if not model.config or _counts_of({**model.config}, prefix, length)
    }
    kept = {
        name: entry
        for name, entry in model.entries.items()
        if not ((place := place_in_stack(name)) and place[0] in cut and place[1] >= layers)
    }
    return replace(model, entries=kept), cut


def warn_of_losses(source: SourceModel, config: Config, twin: SourceModel, layers: int) -> None:
    """`config` is the source's, with any defaults that are known."""
    whole = long_stacks(twin, layers)
    for prefix, length in long_stacks(source, layers).items():
        name, own = shown(prefix[:-1]), _counts_of(config, prefix, length)
        if prefix in whole:
            _log.warning("%s stays whole, since the config has no count for it", name)
        elif (needed := _fewest_with_every_kind(source, prefix, own)) > layers:
            _log.warning("%s loses a kind of layer; --layers %d keeps all kinds", name, needed)


def _counts_of(config: Config, prefix: str, length: int) -> list[Count]:
    every = [*counts(config)]
    # A config with no towers may be that of a vision or audio model by itself.
    has_towers = any(count.tower for count in every) or "text_config" in config
    return [
        count
        for count in every
        if count.tower == (tower_of(prefix) if has_towers else "")
        and length - count.value in (0, count.section.get(EXTRA_LAYERS))
    ]


def _fewest_with_every_kind(model: SourceModel, prefix: str, own: list[Count]) -> int:
    """Layers are of one kind if they have the same tensors and the config says the same of them."""
    tensors = defaultdict(set)
    for name in model.entries:
        if name.startswith(prefix) and (place := place_in_stack(name)):
            tensors[place[1]].add(NUMBER.sub("", name))
    length = min([max(tensors) + 1, *(count.value for count in own)])
    lists = [each for count in own for each in lists_by_layer(count.section, count.value).values()]
    firsts: dict[object, int] = {}
    for layer in sorted(tensors)[:length]:
        said = repr([values[layer : layer + 1] for values in lists])
        firsts.setdefault((frozenset(tensors[layer]), said), layer + 1)
    periods = [
        value
        for count in own
        for key, value in count.section.items()
        if not lists and type(value) is int and _PERIOD.search(key)
    ]
    return min(max([*firsts.values(), *periods], default=1), length)
