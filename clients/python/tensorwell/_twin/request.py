"""`like`: a twin as one request."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tensorwell._patterns import Patterns
from tensorwell._storage.checkpoints import open_checkpoint
from tensorwell._storage.files import StrPath
from tensorwell._twin.sharing import Sharing
from tensorwell._twin.sources import live_model, stored_model
from tensorwell._twin.specs import float_dtype, request_of, specs_of

if TYPE_CHECKING:
    import torch


def like(
    source: "StrPath | torch.nn.Module | Mapping[str, torch.Tensor]",
    *,
    seed: int = 0,
    dtype: object = None,
    headers_only: bool = False,
    keep: Patterns = (),
) -> dict[str, Any]:
    """A request with `source`'s layout, filled so that a model can run.

    `source` is a safetensors file, a checkpoint's folder or index, an http(s) URL, or
    `hf://owner/model`; or a module or a state dict, which may be on the meta device. `dtype` casts
    the ordinary floats. No weight is read, only tensors that hold structure, such as index tables;
    `headers_only` leaves those unread too. Tensors whose names match a regular expression in
    `keep` are copied as well.
    """
    cast, sharing = float_dtype(dtype), Sharing(keep)
    if isinstance(source, str | os.PathLike):
        with open_checkpoint(source) as checkpoint:
            specs = specs_of(stored_model(checkpoint, headers_only), seed, cast, sharing)
    else:
        specs = specs_of(live_model(source, headers_only), seed, cast, sharing)
    sharing.conclude()
    return request_of(specs.values(), seed)
