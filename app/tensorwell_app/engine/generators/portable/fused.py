"""Which draws the Triton kernel takes, and how it is launched. It gives the CPU kernels' bytes."""

import struct
from typing import NamedTuple

import torch
from torch import Tensor

from tensorwell_app.engine.encoding import WORDS, literals, wrapped
from tensorwell_app.engine.generators.portable.rules import (
    Chance,
    Integers,
    Key,
    Normal,
    Rule,
    Uniform,
    drawn_as,
    words_of,
)
from tensorwell_app.engine.generators.portable.tensor_ops import table_on
from tensorwell_app.engine.sources import Source, in_steps
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.ops import Draw
from tensorwell_schemas.patches import Patch

TILE = 256
"""The Philox blocks that each Triton program makes."""
OPTIONS = {"enable_fp_fusion": False, "num_warps": 4}
_MOST_ELEMENTS = 2**28  # The kernel counts positions in its output in 32 bits.
_FLOATS = DType.FLOAT64, DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16

trusted: set[torch.device] = set()
"""The devices on which the kernel has given the CPU's bytes."""


class Variant(NamedTuple):
    """The kernel's constant arguments. Triton compiles it once for each."""

    distribution: str
    per_block: int
    stored_as: str


def variant_of(spec: Draw, rule: Rule) -> Variant | None:
    """The kernel variant for a draw, or None if the draw is left to torch operations."""
    dtype, per_block = spec.resolved_dtype, 4 // words_of(rule)
    if dtype.is_quantized:
        return None
    integer = f"int{dtype.number.bits}"
    match rule:
        case Uniform() if dtype.component in _FLOATS:
            return Variant("uniform", per_block, dtype.component.value)
        case Normal() if dtype.component in _FLOATS:
            return Variant("normal", per_block, dtype.component.value)
        case Integers() if dtype.is_integral:
            return Variant("integers", per_block, integer)
        case Chance() if not dtype.is_complex:
            return Variant("chance", per_block, integer)
    return None


def source(spec: Draw, rule: Rule, key: Key, device: torch.device) -> Source:
    """A source that launches the Triton kernel. The draw must have a variant."""
    from tensorwell_app.engine.generators.portable.triton_kernel import draw

    variant, dtype = variant_of(spec, rule), spec.resolved_dtype
    assert variant is not None
    word, table = WORDS[dtype.number.bits // 8], table_on(device).view(torch.int64)
    seed, stream = map(wrapped, key)
    parameters = [wrapped(bits) for bits in _parameters(spec, rule)]

    def fill(patch: Patch, out: Tensor) -> None:
        first, rows, run, stride = patch.scaled(dtype.components)
        # The row that starts furthest into a Philox block decides how many blocks each row needs.
        alike = rows == 1 or stride % variant.per_block == 0
        furthest = first % variant.per_block if alike else variant.per_block - 1
        blocks = -(-(furthest + run) // variant.per_block)
        where = wrapped(first), rows, run, wrapped(stride), blocks
        launch = draw[(-(-rows * blocks // TILE),)]
        # Triton launches on the current device. The CPU is -1, which changes nothing.
        with torch.cuda.device(out.get_device()):
            launch(
                out.view(word), table, seed, stream, *where, *parameters, *variant, TILE, **OPTIONS
            )

    return in_steps(fill, _MOST_ELEMENTS)


def _parameters(spec: Draw, rule: Rule) -> tuple[int, int, int, int]:
    def bits(real: float) -> int:
        code = "<d" if drawn_as(rule) is DType.FLOAT64 else "<f"
        return int.from_bytes(struct.pack(code, real), "little")

    match rule:
        case Uniform(kept, span, low, ceiling):
            taken = max(kept, 24)
            return 2**taken - 2 ** (taken - kept), bits(span), bits(low), bits(ceiling)
        case Normal(_, std, mean):
            return bits(std), bits(mean), 0, 0
        case Integers(low, choices):
            return low, choices, 0, 0
        case Chance(threshold):
            return threshold, int(literals([1], spec)), 0, 0
    raise NotImplementedError(f"the fused kernel has no {spec.op}")
