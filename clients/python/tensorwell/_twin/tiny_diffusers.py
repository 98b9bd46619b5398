"""The rules of `--tiny` for diffusers' own keys, and for the widths that components share."""

import math
import re

from tensorwell._twin.tiny_depth import FEWEST, Section, numbers
from tensorwell._twin.tiny_width import RANKS, rounded_up

Widths = list[tuple[int, int]]
"""Each text encoder's width, before and after."""

_TEXT_WIDTH = re.compile(
    r"^(cross_attention_dim|joint_attention_dim|caption_channels|encoder_hid_dim"
    r"|text_(embed_)?dim|cap_feat_dim)$"
)
_INNER_WIDTH = re.compile(r"^(caption_projection_dim|cross_attention_dim)$")
_ADDED_CONDITIONS = "projection_class_embeddings_input_dim"


def shrink_component(source: Section, tiny: Section, multiple_of: int) -> None:
    if source.get("block_out_channels"):
        _shrink_levels(source, tiny, multiple_of)
    elif type(size := source.get("attention_head_dim")) is int and "num_attention_heads" in source:
        for key, width in numbers(source, _INNER_WIDTH).items():
            if width == size * source["num_attention_heads"]:
                tiny[key] = size * tiny["num_attention_heads"]


def _shrink_levels(source: Section, tiny: Section, multiple_of: int) -> None:
    """Every level of a UNet or an autoencoder stays, since each halves the resolution."""
    channels = source["block_out_channels"]
    # A UNet that takes a prompt gives its number of heads as `attention_head_dim`.
    key = "num_attention_heads" if source.get("num_attention_heads") else "attention_head_dim"
    heads = source.get(key) if source.get("cross_attention_dim") else None
    first_heads = heads[0] if isinstance(heads, list) else heads
    size = channels[0] // first_heads if first_heads else 16
    first = min(channels[0], rounded_up(RANKS * size, math.lcm(RANKS * size, multiple_of)))
    # One change of width keeps the shortcut that a block has for it.
    widths = [first if width <= channels[0] else min(width, 2 * first) for width in channels]
    tiny["block_out_channels"] = widths
    if isinstance(heads, list):
        tiny[key] = [
            max(n * new // old, 1) for n, new, old in zip(heads, widths, channels, strict=True)
        ]
    elif heads:
        tiny[key] = first // size
    if groups := source.get("norm_num_groups"):
        # With one channel to a group, a norm would erase what the timestep adds to each channel.
        tiny["norm_num_groups"] = math.gcd(groups, first // 2)
    for name, most in (("layers_per_block", 1), ("transformer_layers_per_block", FEWEST)):
        if isinstance(depth := source.get(name), list):
            tiny[name] = [min(each, most) if type(each) is int else each for each in depth]
        elif depth:
            tiny[name] = min(depth, most)


def connect(source: Section, tiny: Section, outputs: Widths, pooled: Widths) -> None:
    """Give a component the widths of the tiny text encoders that feed it."""
    for key, size in numbers(source, _TEXT_WIDTH).items():
        if tiny[key] == size:
            tiny[key] = _followed(size, outputs)
    if size := source.get("pooled_projection_dim", 0):
        tiny["pooled_projection_dim"] = _followed(size, pooled or outputs)
    if source.get("addition_embed_type") == "text_time" and pooled:
        old, new = pooled[-1]
        tiny[_ADDED_CONDITIONS] = source[_ADDED_CONDITIONS] - old + new


def _followed(size: int, widths: Widths) -> int:
    """A size is one encoder's width, all of theirs joined, or several layers' of one joined."""
    joined = (sum(old for old, _ in widths), sum(new for _, new in widths))
    for old, new in sorted([*widths, joined], reverse=True):
        if old and size % old == 0:
            return size // old * new
    return size
