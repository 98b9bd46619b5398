"""The fewest layers that keep every kind, and every setting that speaks of layers renumbered."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from tensorwell._twin.counts import EXTRA_LAYERS

Section = dict[str, Any]
"""A config, or one of the configs nested in it."""

FEWEST = 2
_COUNT = re.compile(
    r"(conf_)?(n|num)_(hidden_|encoder_|decoder_|single_|global_|refiner_)?(layers?|blocks)"
    r"|(en|de)coder_layers|depth|num_layers_per_stack"
)
_PART = re.compile(r"n_\w+_layers")
_LOOPED_STACK = "num_layers_per_stack"
"""Beside this, `num_hidden_layers` counts every pass through the stack's layers."""
_NOT_BY_LAYER = re.compile(
    r"token|architectures|mean$|std$|axes|(patch|image)_size|^(conv|tdnn|mtp)_|label|section"
    r"|multipliers|ratios|time_step|axial|attention_types"
)
_LAYER_NUMBERS = re.compile(r"layers$|(layers?|attn|block|visual)_(ids|idxs|indices|indexes)$")
_SOURCE_LAYERS = re.compile(r"source_layers$")
_PERIOD = re.compile(
    r"(window|attention|layer)_(pattern|interval|period|freq|step|group_size)$"
    r"|every_n_layers|sparse_step|layers_per_attn_res_block"
)
_LEADING = re.compile(
    r"first_k_dense_replace|num_dense_(layers|blocks)|layer_(start_index|index_start|index_end)$"
)
_LAST_INCLUDED = re.compile(r"layer_end_index$")
_TRAILING = re.compile(r"num_kv_shared_layers")


def numbers(section: Section, pattern: re.Pattern[str]) -> dict[str, int]:
    """The positive integers of a section whose keys match."""
    return {
        key: value
        for key, value in section.items()
        if type(value) is int and value > 0 and pattern.search(key)
    }


def counts(section: Section) -> dict[str, int]:
    found = {key: count for key, count in numbers(section, _COUNT).items() if _COUNT.fullmatch(key)}
    if not found:
        for key in ("layers_block_type", "hybrid_override_pattern"):
            if section.get(key):
                return {key: len(section[key])}
    return found


def shrink_depth(section: Section) -> None:
    if isinstance(section.get("depths"), list):
        # Each stage has its own width and resolution, so every stage stays.
        section["depths"] = [min(depth, FEWEST) for depth in section["depths"]]
        return
    if not (found := counts(section)):
        return
    length = max(found.values())
    kept = _kept_layers(section, length)
    _renumber(section, length, kept)
    for key, count in found.items():
        if type(section[key]) is int:
            section[key] = len(kept) if count == length else min(count, FEWEST)
    if (stack := found.get(_LOOPED_STACK)) and "num_hidden_layers" in found:
        section["num_hidden_layers"] = length // stack * section[_LOOPED_STACK]
    if section.get(EXTRA_LAYERS):
        section[EXTRA_LAYERS] = 0


def _by_layer(section: Section, length: int) -> Section:
    """The settings with an entry for each layer."""
    lengths = (length, length + (section.get(EXTRA_LAYERS) or 0))
    return {
        key: value
        for key, value in section.items()
        if isinstance(value, list) or (isinstance(value, str) and key.endswith("_pattern"))
        if len(value) in lengths and not _NOT_BY_LAYER.search(key)
        if not (_LAYER_NUMBERS.search(key) and value == [*range(length)])
    }


def _layer_sets(section: Section, length: int) -> dict[str, list[int]]:
    """The settings that list some layers by number."""
    by_layer = _by_layer(section, length)
    return {
        key: value
        for key, value in section.items()
        if isinstance(value, list) and all(type(item) is int for item in value)
        if _LAYER_NUMBERS.search(key) and key not in by_layer
    }


def _parts(section: Section, length: int) -> dict[str, range]:
    """Runs of layers that have a count each, and together make up the stack."""
    sizes, parts, start = numbers(section, _PART), {}, 0
    for key in sorted(sizes, key=lambda key: ("output" in key) - ("input" in key)):
        parts[key] = range(start, start := start + sizes[key])
    return parts if start == length else {}


def _runs(section: Section, length: int) -> dict[str, range]:
    """The settings that count a run of layers."""
    return {
        **{key: range(count) for key, count in numbers(section, _LEADING).items()},
        **{key: range(length - n, length) for key, n in numbers(section, _TRAILING).items()},
        **_parts(section, length),
    }


def _overrides(section: Section) -> dict[int, Section]:
    return {int(layer): own for layer, own in (section.get("per_layer_config") or {}).items()}


def _traits(section: Section, length: int) -> Iterator[list[Any]]:
    """Each way in which the config tells layers apart, as a value for each layer."""
    layers = range(length)
    for key, values in _by_layer(section, length).items():
        if _SOURCE_LAYERS.search(key):
            yield [values[layer] == layer for layer in layers]
        elif len({*map(repr, values)}) <= max(length // 2, 4):
            # A number that changes with every layer, such as a rate, makes no kinds.
            yield [*values[:length]]
    for members in [*_layer_sets(section, length).values(), *_runs(section, length).values()]:
        yield [layer in members for layer in layers]
    overrides = _overrides(section)
    yield [overrides.get(layer) for layer in layers]


def _kept_layers(section: Section, length: int) -> list[int]:
    firsts: dict[str, int] = {}
    for layer, kind in enumerate(zip(*_traits(section, length), strict=True)):
        firsts.setdefault(repr(kind), layer)
    kept = {*firsts.values()}
    kept |= _needed_with(kept, section, length)
    period = max([*numbers(section, _PERIOD).values(), len(section.get("block_types") or "-")])
    if period > 1:
        # A period gives a layer its kind by its number, so no layer may move.
        return [*range(min(max(max(kept) + 1, period), length))]
    return sorted(kept if len(kept) >= FEWEST else range(min(FEWEST, length)))


def _needed_with(kept: set[int], section: Section, length: int) -> set[int]:
    """The layers without which the kept ones would not work as they did."""
    needed = set()
    for key, values in _by_layer(section, length).items():
        if _SOURCE_LAYERS.search(key):
            needed |= {values[layer] for layer in kept}
        elif all(value == "mlp" for value in values[1::2]):
            # Each layer is listed as two, its attention and then its feed-forward.
            needed |= {layer ^ 1 for layer in kept}
        elif key == "layers_block_type":
            # Hybrid layers take turns at shared blocks, and a block is shared only if used twice.
            hybrid = [layer for layer, kind in enumerate(values) if kind == "hybrid"]
            needed |= {*hybrid[: section.get("num_mem_blocks", 1) + 1]}
    return needed & {*range(length)}


def _renumber(section: Section, length: int, kept: list[int]) -> None:
    changed: Section = {}
    for key, values in _by_layer(section, length).items():
        chosen = [values[layer] for layer in kept]
        if _SOURCE_LAYERS.search(key):
            chosen = [kept.index(layer) for layer in chosen]
        changed[key] = "".join(chosen) if isinstance(values, str) else chosen
    for key, members in _layer_sets(section, length).items():
        changed[key] = [new for new, old in enumerate(kept) if old in members]
    for key, run in _runs(section, length).items():
        changed[key] = sum(layer in run for layer in kept)
    for key, last in numbers(section, _LAST_INCLUDED).items():
        changed[key] = bisect_left(kept, last + 1) - 1
    if section.get("max_window_layers"):
        changed["max_window_layers"] = bisect_left(kept, section["max_window_layers"])
    if overrides := _overrides(section):
        changed["per_layer_config"] = {
            str(new): overrides[old] for new, old in enumerate(kept) if old in overrides
        }
    if repeated := section.get("attention_types"):
        kinds = [kind for pattern, times in repeated for kind in pattern * times]
        changed["attention_types"] = [[[kinds[layer] for layer in kept], 1]]
    section |= changed
