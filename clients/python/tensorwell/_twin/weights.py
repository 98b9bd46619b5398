"""Fills for ordinary floats, chosen so that a signal neither dies nor explodes in a deep model."""

import math
import re
from collections.abc import Callable

from tensorwell._twin.model import (
    Fill,
    SourceModel,
    TensorInfo,
    owner_and_leaf,
    place_in_stack,
)
from tensorwell_schemas.dtypes import DType

_SMALL = 0.02
_EMBEDDING = re.compile(r"(\w+_)?embed(dings?|_tokens|_in|_positions)?|wte|wpe|shared")
_HEAD = re.compile(r"(.*\.)?(lm_head|embed_out|proj_out)\.weight|(output|head)\.weight")
_FINAL_NORM = re.compile(r"(final_)?(layer_?)?norm|embedding_norm|ln_f|norm_f")
_NOT_THE_DECODER = re.compile(r"vis|audio|encoder")
_INTO_THE_RESIDUAL = re.compile(
    r"\.(o_proj|out_proj|down_proj|c_proj|w2|wo|fc2|dense_4h_to_h|output_linear)(\.|_blocks$|$)"
)
_POST_NORM = re.compile(r"embeddings\.LayerNorm\.|layernorm_embedding\.")
# Families, by their configs' model_type, that differ in ways that no header shows.
_NORMS_ADD_ONE = re.compile(
    r"(pali|recurrent_|vault|t5_?)?gemma[23]?(_text|_module)?|nemotron|qwen3_(next|5.*)"
)
_PLAIN_NORM = re.compile(r"vis|linear_attn\.")
_SCALES_EMBEDDINGS = re.compile("gemma")


class Weights:
    """What holds for a whole model, and the size that it gives each weight."""

    def __init__(self, model: SourceModel) -> None:
        self.model, family = model, str(model.setting("model_type"))
        self.norms_add_one = bool(_NORMS_ADD_ONE.fullmatch(family))
        # BERT and its kin normalise after each sum, so large layers would wash the input out.
        self.is_post_norm = any(map(_POST_NORM.search, model.entries))
        self._embeddings_grow = bool(
            model.setting("scale_embedding") or _SCALES_EMBEDDINGS.search(family)
        )
        tables = [entry for entry in model.entries.values() if self.is_embedding(entry)]
        tokens = max(tables, key=lambda entry: entry.shape, default=None)
        heads = [*filter(_HEAD.fullmatch, model.entries)]
        self.tied_embedding = tokens if self._head_is_tied(heads) else None
        self.ties = dict(model.ties)
        if tokens and self.tied_embedding:
            alike = [name for name in heads if model.entries[name].shape == tokens.shape]
            self.ties = dict.fromkeys(alike, tokens.name) | self.ties

    def _head_is_tied(self, heads: list[str]) -> bool:
        classes = str(self.model.config.get("architectures") or "LM")
        if not any(word in classes for word in ("LM", "Generation")):
            return False
        stated = self.model.setting("tie_word_embeddings")
        return not heads or bool(stated) or any(name in self.model.ties for name in heads)

    def is_embedding(self, entry: TensorInfo) -> bool:
        owner, leaf = owner_and_leaf(entry.name)
        looks_so = leaf == "weight" and len(entry.shape) == 2 and _EMBEDDING.fullmatch(owner)
        return bool(looks_so) and self._bias_of(entry) is None

    def std(self, entry: TensorInfo, fan_in: int | None = None) -> float:
        """For a matrix or a kernel. A packed one's shape does not show its `fan_in`."""
        if self.is_post_norm:
            return _SMALL
        if self.is_embedding(entry) and not self._embeddings_grow:
            return 1
        variance = 1 / max(fan_in or self._fan_in(entry), 1)
        if _INTO_THE_RESIDUAL.search(entry.name) and (place := place_in_stack(entry.name)):
            variance /= 2 * self.model.stacks[place[0]]
        return math.sqrt(variance)

    def _fan_in(self, entry: TensorInfo) -> int:
        shape, bias = entry.shape, self._bias_of(entry)
        if len(shape) < 2:
            return 1
        if len(shape) > 2 and not (len(shape) == 3 and re.search("expert|moe", entry.name)):
            return math.prod(shape[1:])
        # Most matrices have a row for each output. A bias shows those that have a column.
        return shape[-2] if bias and bias.shape[-1:] == shape[-1:] else shape[-1]

    def _bias_of(self, entry: TensorInfo) -> TensorInfo | None:
        return self.model.first(entry.name.removesuffix("weight") + "bias", f"{entry.name}_bias")

    def fill(self, entry: TensorInfo) -> Fill:
        owner, leaf = owner_and_leaf(entry.name)
        return next(filter(None, (rule(self, entry, owner, leaf) for rule in RULES)))


def rounded(value: float) -> float:
    """To three figures, which keeps a spec readable and alike on every machine."""
    return float(f"{value:.3g}")


def _multiplier(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    by_name = re.search(r"scale(?!_shift)|_var$|variance$|^weight_g$|^original0$", leaf)
    return {"op": "ones"} if by_name or entry.dtype is DType.FLOAT8_E8M0FNU else None


def _norm(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    # Norms go by many names, but theirs are the weights with one dimension.
    if leaf not in ("weight", "gamma", "g") or (len(entry.shape) > 1 and "norm" not in owner):
        return None
    adds_one = weights.norms_add_one and not _PLAIN_NORM.search(entry.name)
    if (
        (embedding := weights.tied_embedding)
        and not weights.is_post_norm
        and _FINAL_NORM.fullmatch(owner)
        and not (place_in_stack(entry.name) or _NOT_THE_DECODER.search(entry.name))
    ):
        # With ones here, a head that is the embedding would only ever repeat the input.
        std = rounded(0.1 / weights.std(embedding))
        return {"op": "randn", "std": std, **({"mean": -1} if adds_one else {})}
    return {"op": "zeros" if adds_one else "ones"}


def _offset(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    return {"op": "zeros"} if re.search(r"bias$|_mean$|^bias_|^beta$|^b$", leaf) else None


def _matrix(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    # A learnt token or a table of positions has the shape [1, ..., width].
    if len(entry.shape) < 2 or (entry.shape[0] == 1 and leaf != "weight"):
        return None
    return {"op": "randn", "std": rounded(weights.std(entry))}


def _anything_else(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill:
    return {"op": "randn", "std": _SMALL}


RULES: tuple[Callable[[Weights, TensorInfo, str, str], Fill | None], ...] = (
    _multiplier,
    _norm,
    _offset,
    _matrix,
    _anything_else,
)
"""The first that gives a fill decides. Each also gets the last two steps of the tensor's name."""
