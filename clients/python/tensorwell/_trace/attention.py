"""Attention that rounds its scores to 16 bits, as a port's plain attention does."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_QUERIES = 512
"""How many are scored at once."""


class RoundedScores(TorchFunctionMode):
    """torch's fused kernel keeps scores in float32, which hides the error of large ones."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        is_attention = func is torch.nn.functional.scaled_dot_product_attention
        return (_attention if is_attention else func)(*args, **(kwargs or {}))


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    dtype, shape, key, value = (
        query.dtype,
        (query.size(-2), key.size(-2)),
        key.float(),
        value.float(),
    )
    scale = query.size(-1) ** -0.5 if scale is None else scale
    if enable_gqa:
        key, value = (t.repeat_interleave(query.size(-3) // t.size(-3), -3) for t in (key, value))
    if is_causal:
        attn_mask = torch.ones(shape, dtype=torch.bool, device=query.device).tril()
    results = []
    for start in range(0, shape[0] or 1, _QUERIES):
        rows = ..., slice(start, start + _QUERIES), slice(None)
        scores = ((query[rows].float() * scale) @ key.mT).to(dtype).float()
        if attn_mask is not None:
            mask = attn_mask.expand(*attn_mask.shape[:-2], *shape)[rows]
            scores = scores.where(mask, -math.inf) if mask.dtype is torch.bool else scores + mask
        # As in torch's kernel, a query that may see no key gives zeros.
        weights = scores.softmax(-1).nan_to_num_(0).to(dtype).float()
        results.append((torch.dropout(weights, dropout_p, True) @ value).to(dtype))
    return torch.cat(results, -2)
