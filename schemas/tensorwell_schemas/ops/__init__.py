"""The ops, one model each. `AnyOp` is the list of them."""

from typing import get_args

from tensorwell_schemas.ops.draws import Draw, Rand, Randint, Randn, Randperm
from tensorwell_schemas.ops.fills import Empty, Eye, Full, Ones, Tril, Triu, Values, Zeros
from tensorwell_schemas.ops.ramps import Arange, Linspace, Ramp

# fmt: off
AnyOp = (
    Zeros | Ones | Empty | Full | Values | Arange | Linspace | Eye | Tril | Triu
    | Rand | Randn | Randint | Randperm
)
# fmt: on
OP_NAMES: list[str] = [get_args(op.model_fields["op"].annotation)[0] for op in get_args(AnyOp)]

__all__ = [
    "OP_NAMES",
    "AnyOp",
    "Arange",
    "Draw",
    "Empty",
    "Eye",
    "Full",
    "Linspace",
    "Ones",
    "Ramp",
    "Rand",
    "Randint",
    "Randn",
    "Randperm",
    "Tril",
    "Triu",
    "Values",
    "Zeros",
]
