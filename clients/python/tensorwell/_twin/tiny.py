"""`--tiny`: the config of the smallest model that takes the same paths through an engine."""

import copy
import re
from collections.abc import Iterator
from typing import NamedTuple

from tensorwell._twin.quantised import width_step
from tensorwell._twin.tiny_depth import FEWEST, Section, counts, numbers, shrink_depth
from tensorwell._twin.tiny_diffusers import connect, shrink_component
from tensorwell._twin.tiny_width import HEAD_SIZE, NARROWEST, shrink_width, width_key

_NOT_A_MODEL = re.compile(r"quant|per_layer_config|rope_|label|task_specific_params|auto_map")
_REPEATS_A_WIDTH = re.compile(
    r"hidden_size|(embed|embedding|proj|projection|in|input|out|output|block|conv)_(dim|size)$"
    r"|^(d_model|n_embd|n_embed|lru_width|upsample_groups|conv_dim_out)$|_channels?$"
)
_NEVER_A_WIDTH = re.compile(r"^(kv|in|out|num|audio|latent|base)_channels$|per_layer|ffn_")
_FEEDS_THE_TEXT = re.compile(r"^(out_hidden_size|adapter_out_dim|text_hidden_size)$")
_FEATURE_LAYERS = re.compile(r"feature_layers?$")


class _Tower(NamedTuple):
    """A section of the config, before and after."""

    source: Section
    tiny: Section
    parent: "_Tower | None"

    @property
    def widths(self) -> tuple[int, int] | None:
        key = width_key(self.source)
        return (self.source[key], self.tiny[key]) if key and counts(self.source) else None


def tiny_config(config: Section, *, multiple_of: int = 1) -> Section:
    """The tiny form of a `config.json` of transformers, or of one component of diffusers.

    The config must state every size, defaults included. `multiple_of` is the group size of the
    weights' quantisation.
    """
    return _tiny(config, multiple_of, NARROWEST)


def tiny_pipeline(configs: dict[str, Section]) -> dict[str, Section]:
    """The tiny configs of a diffusers pipeline's components, by subfolder."""
    tiny = {name: _tiny(config, width_step(config), NARROWEST) for name, config in configs.items()}
    encoders = [name for name in sorted(configs) if name.startswith("text_encoder")]
    widths = {name: _text_tower(configs[name], tiny[name]).widths for name in encoders}
    known = {name: pair for name, pair in widths.items() if pair}
    for name, (old, _) in known.items():
        # A pipeline may join its narrow encoders' outputs, and pad them to the widest one's.
        others = [pair for other, pair in known.items() if other != name]
        if len(others) > 1 and old >= sum(pair[0] for pair in others):
            joined = sum(pair[1] for pair in others)
            tiny[name] = _tiny(configs[name], width_step(configs[name]), joined)
    towers = [_text_tower(configs[name], tiny[name]) for name in encoders]
    outputs = [tower.widths for tower in towers if tower.widths]
    pooled = [
        (tower.source["projection_dim"], tower.tiny["projection_dim"])
        for tower in towers
        if tower.source.get("projection_dim")
    ]
    for name, config in configs.items():
        if "_class_name" in config:
            connect(config, tiny[name], outputs, pooled)
    return tiny


def without_head_sizes(config: Section) -> Section:
    """A default head size may follow from the width, so a tiny config must always state its own."""
    return {
        key: without_head_sizes(value) if _is_section(key, value) else value
        for key, value in config.items()
        if not (value and HEAD_SIZE.search(key))
    }


def _tiny(source: Section, multiple_of: int, narrowest: int) -> Section:
    tiny = copy.deepcopy(source)
    towers = [*_towers(source, tiny)]
    for tower in towers:
        shrink_width(tower.tiny, multiple_of, narrowest)
        shrink_depth(tower.tiny)
    text = _text_tower(source, tiny)
    for tower in towers:
        _follow_widths(tower, text, towers)
        _keep_feature_layers_in_range(tower.tiny)
    if "_class_name" in source and "model_type" not in source:
        shrink_component(source, tiny, multiple_of)
    return tiny


def _is_section(key: str, value: object) -> bool:
    return isinstance(value, dict) and not _NOT_A_MODEL.search(key)


def _towers(source: Section, tiny: Section, parent: _Tower | None = None) -> Iterator[_Tower]:
    yield (tower := _Tower(source, tiny, parent))
    for key, value in source.items():
        if _is_section(key, value) and _is_section(key, tiny.get(key)):
            yield from _towers(value, tiny[key], tower)


def _text_tower(source: Section, tiny: Section) -> _Tower:
    if isinstance(source.get("text_config"), dict):
        source, tiny = source["text_config"], tiny["text_config"]
    return _Tower(source, tiny, None)


def _follow_widths(tower: _Tower, text: _Tower, towers: list[_Tower]) -> None:
    """A size that repeated a width, the nearest one first, repeats the new width."""
    source, tiny, parent = tower
    nearest = [tower, parent or tower]
    # A nested model with no layers to count, such as timm's, has the sizes of its own code.
    if counts(source) or not parent:
        nearest += [text, *towers]
    widths = dict(reversed([each.widths for each in nearest if each.widths]))
    own = width_key(source) if tower.widths else None
    for key, size in numbers(source, _REPEATS_A_WIDTH).items():
        if key == own or tiny[key] != size or _NEVER_A_WIDTH.search(key):
            continue
        is_output = _FEEDS_THE_TEXT.search(key) or (key == "hidden_size" and own)
        if is_output and text.widths and parent:
            tiny[key] = text.widths[1]
        elif size in widths:
            tiny[key] = widths[size]
        elif tower.widths and key == "attention_hidden_size":
            tiny[key] = size * tower.widths[1] // tower.widths[0]
    if tower.widths:
        old, new = tower.widths
        if "intermediate_layers_indices" in source:
            tiny["vision_output_dim"] = new * (1 + len(tiny["intermediate_layers_indices"]))
        if ratio := source.get("pixel_shuffle_ratio"):
            # The adapter takes the joined patches at the feed-forward's width.
            tiny["intermediate_size"] = round(new / ratio**2)
        if shares := source.get("axial_pos_embds_dim"):
            tiny["axial_pos_embds_dim"] = [share * new // old for share in shares]


def _keep_feature_layers_in_range(section: Section) -> None:
    def within(layer: int) -> int:
        return max(-FEWEST, min(layer, FEWEST))

    for key in filter(_FEATURE_LAYERS.search, section):
        if isinstance(layers := section[key], list):
            section[key] = [*map(within, layers)]
        elif type(layers) is int:
            section[key] = within(layers)
