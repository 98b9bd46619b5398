"""The GPU memory that a reader needs for its block, and for the steps in which it fills one."""

import torch

from tensorwell_app.engine.generators.portable import fused
from tensorwell_app.engine.generators.portable.rules import rule_of
from tensorwell_app.engine.sources import elements_per_step
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.ops import Bytes, Empty, Full, Logspace, Ones, Values, Zeros
from tensorwell_schemas.request import Rng, TensorRequest

# Upper bounds on the temporary bytes for each element of a step. The tests measure every op.
_FEW_OPERATIONS = 48
_MANY_OPERATIONS = 192


def scratch_bytes(request: TensorRequest, device: torch.device, block_bytes: int) -> int:
    """For blocks of at most `block_bytes`. What a generator holds is not included."""
    each = max(_per_element(request, index, device) for index in interruptible(request.distinct))
    return block_bytes + each * min(elements_per_step(device), block_bytes)


def _per_element(request: TensorRequest, index: int, device: torch.device) -> int:
    spec = request.tensors[index]
    if spec.overwrite or index in request.links.chains or isinstance(spec, Logspace):
        return _MANY_OPERATIONS
    if isinstance(spec, Zeros | Empty | Ones | Full | Values | Bytes):
        return 0
    if request.rng is Rng.PORTABLE and (draw := request.draws.get(index)):
        is_fused = device in fused.trusted and fused.variant_of(draw, rule_of(draw))
        return 0 if is_fused else _MANY_OPERATIONS
    return _FEW_OPERATIONS
