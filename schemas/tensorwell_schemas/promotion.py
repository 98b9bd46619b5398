"""torch's `promote_types` and `can_cast`, from a table that is generated from torch."""

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.promotion_table import CASTS, PROMOTIONS
from tensorwell_schemas.responses import Response

_DTYPES = list(DType)


def promote(a: DType, b: DType) -> DType | None:
    letter = PROMOTIONS[_DTYPES.index(a)][_DTYPES.index(b)]
    return None if letter == "-" else _DTYPES[ord(letter) - ord("a")]


def can_cast(source: DType, target: DType) -> bool:
    return CASTS[_DTYPES.index(source)][_DTYPES.index(target)] == "1"


class Promotion(Response):
    """torch's rules for every pair of dtypes."""

    promote: dict[str, dict[str, DType | None]]
    """`promote[a][b]` is `torch.promote_types(a, b)`, or null where torch refuses."""
    can_cast: dict[str, dict[str, bool]]
    """`can_cast[a][b]` is `torch.can_cast(a, b)`."""


def promotion() -> Promotion:
    return Promotion(
        promote={a: {b: promote(a, b) for b in DType} for a in DType},
        can_cast={a: {b: can_cast(a, b) for b in DType} for a in DType},
    )
