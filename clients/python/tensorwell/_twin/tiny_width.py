"""Fewer heads of the same size, a few experts, and the widths that follow from them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from tensorwell._twin.tiny_depth import Section, counts, numbers

RANKS = 2
"""Heads and inner widths divide between this many ranks of a tensor-parallel engine."""
NARROWEST = 64
HEAD_SIZE = re.compile(r"^(head_dim|d_kv|dim_head|attention_head_size|qk_nope_head_dim)$")
"""With one of these, the head size does not follow from the width."""

_SQUARE_ATTENTION = {"helium", "blt_local_decoder", "blt_patcher"}
"""These have a key for the head size, but their code takes all heads together to be the width."""
_ALIGNMENT = 16
"""Grouped matrix products need rows of a multiple of 16 bytes."""
_WIDTHS = ("hidden_size", "d_model", "n_embd", "n_embed", "emb_dim", "dim", "embed_dim")
_HEADS = re.compile(r"(^|_)heads(_per_layer)?$|^n_head$")
_KEY_HEADS = re.compile(r"key_value_heads|kv_(n_)?heads|key_heads|query_groups|head_kv")
_OTHER_ATTENTION = re.compile(r"(swa|linear|index|indexer)_|")
_STATE_HEADS = re.compile(r"mamba_(n_|num_)?heads$")
_STATE_HEAD_SIZE = re.compile(r"^mamba_(d_head|head_?dim)$")
_EXPANSION = re.compile(r"^(mamba_)?expand$")
_EXPERTS = re.compile(r"^(moe_)?(num|n)_(local_|routed_)?experts$")
_EXPERT_GROUPS = re.compile(r"^(n_group|num_expert_groups?)$")
_FEED_FORWARD = re.compile(
    r"intermediate_(size|dim)|ffn_(dim|hidden_size)$|ff_dim$"
    r"|^(d_ff|dff|dim_ff|d_inner|n_inner|mlp_dim|hidden_dim|feed_forward_size)$"
)
_PROJECTOR = re.compile(r"^(projector_(in|out)put|vision_output)_dim$")
_LOW_RANK = re.compile(r"^[qo]_lora_rank$|^hc_lowrank$|^hidden_size_per_layer_input$")
_CEILINGS = {
    re.compile(r"experts_per_tok(en)?$|^moe_(k|top_?k)$|^top_k_experts$|^zero_expert_num$"): 2,
    re.compile(r"^topk_group$"): 1,
    _EXPERT_GROUPS: 2,
    re.compile(r"^(mamba_)?n_?groups$|^o_groups$"): RANKS,
    re.compile(r"^(in|out)put_embedding_size$|^(shape|pronunciation)_embed_dim$"): NARROWEST,
    # Hashed n-grams index these tables, so no token is lost.
    re.compile(r"hash_\w+_vocab$|^ngram_vocab_size_base$"): 1024,
}


def rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


def width_key(section: Section) -> str | None:
    """The key of the residual stream's width."""
    # A vision tower that has both gives its output's width as `hidden_size`.
    keys = ("embed_dim", *_WIDTHS) if "depth" in section else _WIDTHS
    return next((key for key in keys if type(section.get(key)) is int), None)


def shrink_width(section: Section, multiple_of: int, narrowest: int) -> None:
    """Shrink a section's own sizes. Those that repeat a width are left to the caller."""
    source = dict(section)
    _shrink_inner_sizes(section, multiple_of)
    if not counts(section) or "depths" in section:
        _shrink_stages(section, multiple_of)
        return
    key = width_key(section)
    step = math.lcm(_ALIGNMENT, multiple_of, _state_space_step(section, source[key]) if key else 1)
    times = _shrink_heads(section, key, multiple_of, step)
    for own in (section.get("per_layer_config") or {}).values():
        whole = source | own
        _shrink_inner_sizes(whole, multiple_of)
        _set_heads(whole, _head_families(whole)[""], times)
        own |= {name: whole[name] for name in own}
    if key:
        if not _heads_make_width(source):
            section[key] = min(source[key], rounded_up(narrowest, math.lcm(step, NARROWEST)))
        _fit_state_space(section, source[key], section[key], multiple_of)


def _update(section: Section, key: str, change: Callable[[int], int]) -> None:
    """Change a size, whether it is given once or for each layer."""
    value = section[key]
    if type(value) is int and value > 0:
        section[key] = change(value)
    elif isinstance(value, list) and all(type(item) is int for item in value):
        section[key] = [change(item) if item > 0 else item for item in value]


def _limit(section: Section, pattern: re.Pattern[str], ceiling: int) -> None:
    for key in filter(pattern.search, section):
        _update(section, key, lambda size: min(size, ceiling))


def _shrink_inner_sizes(section: Section, multiple_of: int) -> None:
    # A router scores a group by its best two experts, so a group needs more than two.
    grouped = max(numbers(section, _EXPERT_GROUPS).values(), default=1) > 1
    _limit(section, _EXPERTS, 8 if grouped else 4)
    for pattern, ceiling in _CEILINGS.items():
        _limit(section, pattern, ceiling)
    _limit(section, _LOW_RANK, rounded_up(32, multiple_of))
    # Dense layers and experts differ in size, so that an engine cannot take one for the other.
    expert = rounded_up(128, RANKS * multiple_of)
    _limit(section, _FEED_FORWARD, 2 * expert)
    _limit(section, _PROJECTOR, 2 * expert)
    _limit(section, re.compile(rf"(moe|expert|shared).*({_FEED_FORWARD.pattern})"), expert)


def _shrink_stages(section: Section, multiple_of: int) -> None:
    """The widths of convolutions, and of stages that each double the width and the heads."""
    heads, width = section.get("num_heads"), section.get("embed_dim")
    if isinstance(heads, list) and type(width) is int and heads[0] > RANKS:
        narrow = width // heads[0] * RANKS
        if narrow % multiple_of == 0:
            section["num_heads"] = [count * RANKS // heads[0] for count in heads]
            for key, size in numbers(section, re.compile("^(embed_dim|hidden_size)$")).items():
                section[key] = size * narrow // width
    if isinstance(section.get("conv_dim"), list):
        _limit(section, re.compile("^conv_dim$"), rounded_up(NARROWEST, multiple_of))
    if (widths := section.get("hidden_sizes")) and not any(map(_HEADS.search, section)):
        first = rounded_up(NARROWEST // 2, multiple_of)
        section["hidden_sizes"] = [min(old, first * n) for n, old in enumerate(widths, 1)]


def _most(value: Any) -> int:
    """A count that is given once or for each layer, or 0 for any other value."""
    items = value if isinstance(value, list) else [value]
    return max(items, default=0) if all(type(item) is int for item in items) else 0


def _head_families(section: Section) -> dict[str, list[str]]:
    """The keys that count heads, by kind of attention. The main kind has no prefix."""
    families = defaultdict(list)
    for key, value in section.items():
        is_count = _HEADS.search(key) or _KEY_HEADS.search(key)
        if is_count and _most(value) > 0 and not _STATE_HEADS.search(key):
            prefix = _OTHER_ATTENTION.match(key)
            families[prefix[0] if prefix else ""].append(key)
    return families


def _query_heads(section: Section, keys: list[str]) -> list[int]:
    return [_most(section[key]) for key in keys if not _KEY_HEADS.search(key)]


def _heads_make_width(section: Section) -> bool:
    """Whether the width must remain that of all heads together."""
    queries, key = _query_heads(section, _head_families(section)[""]), width_key(section)
    sizes = numbers(section, HEAD_SIZE).values()
    if not queries or not key or not sizes:
        return bool(queries)
    # Only a vocabulary's tables gain much from a narrower width, and few other towers allow one.
    is_text = "vocab_size" in section and "image_size" not in section
    may_differ = is_text and section.get("model_type") not in _SQUARE_ATTENTION
    return not may_differ and any(size * queries[0] == section[key] for size in sizes)


def _set_heads(section: Section, keys: list[str], times: int) -> None:
    """Grouped heads stay grouped, and a single key head stays single."""
    if not (queries := _query_heads(section, keys)):
        return
    shared = {_most(section[key]) for key in keys if _KEY_HEADS.search(key)} - {*queries}
    few = times * RANKS * (2 if max(shared, default=1) > 1 else 1)
    if few >= min(queries):
        return
    for key in keys:
        if _most(section[key]) in shared:
            _update(section, key, lambda heads: min(heads, RANKS))
        else:
            _update(section, key, lambda heads: few * max(heads // min(queries), 1))


def _shrink_heads(section: Section, key: str | None, multiple_of: int, step: int) -> int:
    """Set the heads, and the width if they make it. Gives how many times the fewest it took."""
    families = _head_families(section)
    main, times = families.pop("", []), 1
    for keys in families.values():
        _set_heads(section, keys, 1)
    if not (queries := _query_heads(section, main)):
        return times
    sizes = [*numbers(section, HEAD_SIZE).values()]
    makes_width = key is not None and _heads_make_width(section)
    if key and makes_width:
        sizes = [section[key] // queries[0]]
    size = section.get("v_head_dim") or next(iter(sizes), section.get("attention_head_dim", 1))
    needed = math.lcm(RANKS * multiple_of, step if makes_width else 1)
    while True:
        trial = dict(section)
        _set_heads(trial, main, times)
        heads = _query_heads(trial, main)[0]
        if heads == queries[0] or heads * size % needed == 0:
            break
        times += 1
    section |= trial
    if key and makes_width and heads < queries[0]:
        section[key] = heads * sizes[0]
    return times


def _state_space(section: Section) -> tuple[str, int] | None:
    """The key that counts a state-space layer's heads, and their size."""
    heads, sizes = numbers(section, _STATE_HEADS), numbers(section, _STATE_HEAD_SIZE)
    if not heads and "state_size" in section:
        heads, sizes = numbers(section, _HEADS), numbers(section, HEAD_SIZE)
    return (next(iter(heads)), next(iter(sizes.values()))) if heads and sizes else None


def _state_space_step(section: Section, width: int) -> int:
    """The width must be a multiple of this, for the expanded width to hold whole heads."""
    if not (found := _state_space(section)) or section.get("mamba_d_ssm"):
        return 1
    expansion = max(numbers(section, _EXPANSION).values(), default=1)
    step = RANKS * found[1] // math.gcd(RANKS * found[1], expansion)
    return step if width % step == 0 else 1


def _fit_state_space(section: Section, old: int, new: int, multiple_of: int) -> None:
    expansion = max(numbers(section, _EXPANSION).values(), default=1)
    if found := _state_space(section):
        key, size = found
        inner = expansion * new
        if section.get("mamba_d_ssm"):
            inner = rounded_up(inner, RANKS * math.lcm(size, multiple_of))
            inner = section["mamba_d_ssm"] = min(inner, section["mamba_d_ssm"])
        section[key] = max(inner // size, RANKS)
    elif "state_size" in section and "intermediate_size" in section:
        section["intermediate_size"] = expansion * new
    for key, rank in numbers(section, re.compile(r"(time_step|dt)_rank$")).items():
        section[key] = rounded_up(math.ceil(rank * new / old), 8)
