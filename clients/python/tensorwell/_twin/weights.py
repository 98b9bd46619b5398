"""Fills for ordinary floats.

A signal must neither die nor explode in a deep model. And every tensor must bear on the output, so
that an engine which drops or misplaces one gives another answer.
"""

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
_BIAS = 0.3
_SHARPNESS = 3
"""The size of attention's scores. At 1, a head takes nearly the mean of all positions."""
_FILTER_SUM, _FILTER_GAIN = -1.25, math.sqrt(2)
"""Of the weights of a convolution. The gain makes up for what the sum takes from a ReLU's input."""
_EMBEDDING = re.compile(r"(\w+_)?embed(dings?|_tokens|_in|_positions)?|wte|wpe|shared")
_HEAD = re.compile(r"(.*\.)?(lm_head|embed_out|proj_out)\.weight|(output|head)\.weight")
_FINAL_NORM = re.compile(r"(final_)?(layer_?)?norm|embedding_norm|ln_f|norm_f")
_NOT_THE_DECODER = re.compile(r"vis|audio|encoder")
_INTO_THE_RESIDUAL = re.compile(
    r"\.(o_proj|out_proj|down_proj|c_proj|w2|wo|fc2|dense_4h_to_h|output_linear|output\.dense)"
    r"(\.|_blocks$|_bias$|$)"
)
_CROSS_ATTENTION = re.compile(r"\.(encoder_attn|cross_?att(n|ention))\.")
_QUERIES = re.compile(r"\.(q_proj|q_b_proj|q_lin|wq|wq_b|to_q|query)\.")
_QUERIES_AND_KEYS = re.compile(r"\.(w?qkv(_proj)?|c_attn|query_key_value|w_pack)\.", re.IGNORECASE)
_QUERY_NORM = re.compile(r"(q|query)_(layer_?)?norm|norm_q")
_ROUTER_BIAS = re.compile(r"(router|gate)\.(\w+\.)?bias$|(correction|expert)_bias$")
_EMBEDDING_NORM = re.compile(r"embeddings\.LayerNorm\.|layernorm_embedding\.")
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
        # BERT and its kin normalise after each sum, beginning with that of their embeddings.
        self.is_post_norm = any(map(_EMBEDDING_NORM.search, model.entries))
        self.has_batch_norms = any(name.endswith("running_var") for name in model.entries)
        self._embeddings_grow = bool(
            self.is_post_norm
            or model.setting("scale_embedding")
            or _SCALES_EMBEDDINGS.search(family)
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
        if "token_type" in entry.name:  # All tokens share its first row, as they would a bias.
            return _SMALL
        if self.is_embedding(entry) and not self._embeddings_grow:
            return 1
        size = 1 / math.sqrt(max(fan_in or self._fan_in(entry), 1))
        # Cross-attention is a decoder's only way to the input, so it keeps its full size.
        if _INTO_THE_RESIDUAL.search(entry.name) and not _CROSS_ATTENTION.search(entry.name):
            return size / math.sqrt(self.depth(entry))
        if _QUERIES.search(entry.name):
            return size * _SHARPNESS
        return size * math.sqrt(_SHARPNESS) if _QUERIES_AND_KEYS.search(entry.name) else size

    def depth(self, entry: TensorInfo) -> int:
        """The number of layers in its stack."""
        place = place_in_stack(entry.name)
        return self.model.stacks[place[0]] if place else 1

    def signed_norm_std(self, entry: TensorInfo) -> float | None:
        """The size of the one norm that has weights of both signs, if `entry` belongs to it.

        With positive norms alone, a head that is the embedding would only ever repeat the input.
        """
        if not self.tied_embedding or _NOT_THE_DECODER.search(entry.name):
            return None
        if self.is_post_norm:
            return 1 if _EMBEDDING_NORM.search(entry.name) else None
        is_last = _FINAL_NORM.fullmatch(owner_and_leaf(entry.name)[0])
        if is_last and not place_in_stack(entry.name):
            return 0.1 / self.std(self.tied_embedding)
        return None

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


def rounded(value: float, figures: int = 3) -> float:
    """Few figures keep a spec readable, and alike on every machine."""
    return float(f"{value:.{figures}g}")


def _around(size: float, less: float = 0) -> Fill:
    return {"op": "rand", "low": size / 2 - less, "high": size * 1.5 - less}


def _multiplier(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    by_name = re.search(r"scale(?!_shift)|^weight_g$|^original0$", leaf)
    return {"op": "ones"} if by_name or entry.dtype is DType.FLOAT8_E8M0FNU else None


def _variance(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    return _around(1) if leaf.endswith(("_var", "variance")) else None


def _norm(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    # Norms go by many names, but theirs are the weights with one dimension.
    if leaf not in ("weight", "gamma", "g") or (len(entry.shape) > 1 and "norm" not in owner):
        return None
    adds_one = weights.norms_add_one and not _PLAIN_NORM.search(entry.name)
    if std := weights.signed_norm_std(entry):
        return {"op": "randn", "std": rounded(std), **({"mean": -1} if adds_one else {})}
    # A norm of the queries undoes their size, so it has to give it back.
    return _around(_SHARPNESS if _QUERY_NORM.fullmatch(owner) else 1, less=adds_one)


def _offset(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    if not re.search(r"bias$|_mean$|^bias_|^beta$|^b$", leaf):
        return None
    # A larger bias would choose the experts by itself, or drown what batch norms let through.
    statistics = entry.name.rpartition(".")[0] + ".running_var"
    if _ROUTER_BIAS.search(entry.name) or statistics in weights.model.entries:
        return {"op": "randn", "std": _SMALL}
    # Biases add up along the residual stream. BERT and its kin normalise the stream itself, so
    # there every bias takes from what is left of the input.
    adds_up = weights.is_post_norm or "norm" in owner or _INTO_THE_RESIDUAL.search(entry.name)
    size = weights.signed_norm_std(entry) or (1 / weights.depth(entry) if adds_up else 1)
    return {"op": "randn", "std": rounded(_BIAS * size)}


def _filter(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    """A twin's batch norms cannot know their inputs' means, so the filters take them off.

    Otherwise each ReLU adds to what all images have in common, until little else is left.
    """
    if not (weights.has_batch_norms and len(entry.shape) == 4 and leaf == "weight"):
        return None
    mean, std = _FILTER_SUM / math.prod(entry.shape[1:]), _FILTER_GAIN * weights.std(entry)
    return {"op": "randn", "mean": rounded(mean), "std": rounded(std)}


def _matrix(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill | None:
    # A learnt token or a table of positions has the shape [1, ..., width].
    if len(entry.shape) < 2 or (entry.shape[0] == 1 and leaf != "weight"):
        return None
    return {"op": "randn", "std": rounded(weights.std(entry))}


def _anything_else(weights: Weights, entry: TensorInfo, owner: str, leaf: str) -> Fill:
    return {"op": "randn", "std": _SMALL}


RULES: tuple[Callable[[Weights, TensorInfo, str, str], Fill | None], ...] = (
    _multiplier,
    _variance,
    _norm,
    _offset,
    _filter,
    _matrix,
    _anything_else,
)
"""The first that gives a fill decides. Each also gets the last two steps of the tensor's name."""
