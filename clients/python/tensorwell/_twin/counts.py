"""A config's counts of layers, and the settings that name, count or are sized by those layers."""

import re
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple

from tensorwell._twin.libraries.architecture import Config

EXTRA_LAYERS = "num_nextn_predict_layers"
"""These follow the counted ones in the same stack, and are not needed to run the model."""

_COUNT = re.compile(r"(\w+_)?(layers|depth|blocks)|(n|num)_layer")
_NOT_A_STACK = re.compile(r"nextn|shared|feat_extract|every|per_")
_NOT_FOR_EACH_LAYER = re.compile(
    r"token_id|architectures|mean$|std$|axes|patch_size|^conv_|alignment|^out_|stage_names"
)
_ONE_LAYER = re.compile(r"(\w+_)?layer(_start|_end)?(_id|_idx|_index)?|\w*early_exit")
_SOME_LAYERS = re.compile(
    r"layers?$|(layer|block|attn|visual)s?_(ids?|idxs?|indices|indexes|list)$|out_indices$"
)
_READS_LAYERS = re.compile(r"feature|out_|deepstack|intermediate|target|select|dola|aux")
"""A list of the layers whose outputs something takes, which therefore cannot be empty."""
_STAGE = re.compile(r"stem|stage(\d{1,9})")


class Count(NamedTuple):
    path: tuple[str, ...]
    section: Config
    key: str

    @property
    def value(self) -> int:
        return int(self.section[self.key])

    @property
    def tower(self) -> str:
        return tower_of(".".join([*self.path, self.key]))


class _Resized(NamedTuple):
    """A count in the twin's config, and what it was in the source's."""

    now: Count
    old: int


def tower_of(name: str) -> str:
    return next((word for word in ("vis", "audio") if word in name), "")


def sections(
    section: Config, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Config]]:
    yield path, section
    for key, value in section.items():
        if isinstance(value, dict):
            yield from sections(value, (*path, key))


def counts(config: Config) -> Iterator[Count]:
    for path, section in sections(config):
        # In a model of stages, each has its own width, so the last ones cannot simply go.
        for key, value in section.items() if "depths" not in section else ():
            if type(value) is int and _COUNT.fullmatch(key) and not _NOT_A_STACK.search(key):
                yield Count(path, section, key)


def lists_by_layer(section: Config, length: int) -> dict[str, Any]:
    """The settings that have an entry for each layer of a stack."""
    return {
        key: value
        for key, value in section.items()
        if isinstance(value, list) or (isinstance(value, str) and key.endswith("_pattern"))
        if length and len(value) in (length, length + (section.get(EXTRA_LAYERS) or 0))
        if not _NOT_FOR_EACH_LAYER.search(key)
    }


def resize_lists(before: Config, after: Config) -> None:
    """Where `after` has another count, give its lists an entry for each layer."""
    originals = dict(sections(before))
    for count, old in _resized(before, after):
        section, original, new = count.section, originals[count.path], count.value
        if new == old:
            continue
        for key, values in lists_by_layer(original, old).items():
            if section.get(key) == values:
                section[key] = _with_length(values, new)
        for key, value in original.items():
            if key.endswith("shared_layers") and type(value) is int and value == section.get(key):
                section[key] = max(min(value, value + new - old), 0)  # They are the last ones.
        if section.get(EXTRA_LAYERS):
            section[EXTRA_LAYERS] = 0


def renumber(document: Config, before: Config, after: Config) -> None:
    """Rewrite the settings that name lost layers, in `after` itself or in a file beside it."""
    stacks, originals = _resized(before, after), dict(sections(before))
    for path, section in sections(document) if stacks else ():
        own = [each for each in stacks if each.now.section is section]
        for key, value in section.items():
            stack = _meant_by(".".join([*path, key]), own, stacks)
            old, new = stack.old, stack.now.value
            if key == "alignment_heads":
                section[key] = _heads_within(value, stack.now)
            elif new == old or (own and key in lists_by_layer(originals[path], old)):
                continue
            elif not own and "layer" in key and key in lists_by_layer(section, old):
                section[key] = _with_length(value, max(new, 0))
            elif new < old:
                section[key] = _within(key, value, old, new)


def _resized(before: Config, after: Config) -> list[_Resized]:
    old = {(count.path, count.key): count.value for count in counts(before)}
    return [_Resized(c, old[c.path, c.key]) for c in counts(after) if (c.path, c.key) in old]


def _meant_by(name: str, own: list[_Resized], stacks: list[_Resized]) -> _Resized:
    """The stack that a setting speaks of: its tower's, and a decoder unless it says otherwise."""
    side = "encoder" if "encoder" in name else "decoder"

    def likelihood(stack: _Resized) -> tuple[bool, bool, bool, int]:
        count = stack.now
        is_on_side = side in ".".join([*count.path, count.key])
        is_own = any(stack is each for each in own)
        return count.tower == tower_of(name), is_own, is_on_side, stack.old

    return max(stacks, key=likelihood)


def _with_length(values: Any, length: int) -> Any:
    entries = [*islice(cycle(values), max(length, 0))]
    return "".join(entries) if isinstance(values, str) else entries


def _within(key: str, value: Any, old: int, new: int) -> Any:
    is_number = _ONE_LAYER.fullmatch(key) and not (_COUNT.fullmatch(key) or "per_" in key)
    if type(value) is int and is_number:
        # A model's hidden states are one more than its layers, and may be counted from the end.
        return new if value == old else max(min(value, new - 1), -new - 1)
    if _are(value, int) and _SOME_LAYERS.search(key):
        last = new if key.endswith("out_indices") else new - 1
        kept = [layer for layer in value if -new - 1 <= layer <= last]
        return kept or ([last] if _READS_LAYERS.search(key) else [])
    if _are(value, str) and all(map(_STAGE.fullmatch, value)):
        kept = [name for name in value if name == "stem" or int(name[5:]) <= new]
        return kept or [f"stage{new}"]
    is_by_layer = isinstance(value, dict) and ("layer" in key or key == "pruned_heads")
    if is_by_layer and all(map(str.isdecimal, value)):
        return {layer: entry for layer, entry in value.items() if int(layer) < new}
    return value


def _heads_within(pairs: Any, count: Count) -> Any:
    """Each pair is a layer and one of its heads."""
    if not (_are(pairs, list) and all(_are(pair, int) and len(pair) == 2 for pair in pairs)):
        return pairs
    heads = count.section.get(count.key.replace("layers", "attention_heads"))
    moved = (
        (min(layer, count.value - 1), head % heads if type(heads) is int and heads else head)
        for layer, head in pairs
    )
    return [[*pair] for pair in dict.fromkeys(moved)]


def _are(values: Any, kind: type) -> bool:
    return isinstance(values, list) and {*map(type, values)} == {kind}
