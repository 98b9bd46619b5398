"""The installed torch's dtype rules, as rows of text that any language can index."""

import torch

from tensorwell_schemas.dtypes import DType

LEGEND = (
    "Rows and columns are in the order of the dtypes. In a promotion, `a` is the first dtype, and "
    "`-` a pair that torch refuses."
)
_DTYPES = [getattr(torch, dtype.value) for dtype in DType]


def _promoted(a: torch.dtype, b: torch.dtype) -> str:
    try:
        return chr(ord("a") + _DTYPES.index(torch.promote_types(a, b)))
    except RuntimeError:
        return "-"


PROMOTIONS = ["".join(_promoted(a, b) for b in _DTYPES) for a in _DTYPES]
CASTS = ["".join(str(int(torch.can_cast(a, b))) for b in _DTYPES) for a in _DTYPES]
