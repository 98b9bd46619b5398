"""The constant ranges that turn one tensor into another."""

import numpy as np
from torch import Tensor

from tensorwell._record.draws import Fields
from tensorwell._record.elements import bits_of, number_at

_MOST_RANGES = 1024
# A range is about as long in JSON as this many elements are in base64.
_ELEMENTS_PER_RANGE = 16


def overwrites(base: Tensor, wanted: Tensor) -> list[Fields] | None:
    """The ranges that turn `base` into `wanted`, or None if `bytes` would be about as short.

    More than `_MOST_RANGES` ranges also give None.
    """
    bits = bits_of(wanted)
    changed = bits_of(base) != bits
    if not changed.any():
        return []
    continues = changed[1:] & changed[:-1] & (bits[1:] == bits[:-1])
    elements = np.count_nonzero(changed)
    ranges = elements - np.count_nonzero(continues)
    most = min(max(len(bits) // _ELEMENTS_PER_RANGE, 1), _MOST_RANGES)
    if ranges > most:
        return None
    starts = np.flatnonzero(changed & ~np.append(False, continues)).tolist()
    lasts = np.flatnonzero(changed & ~np.append(continues, False)).tolist()
    return [
        {"start": start, "stop": last + 1, "fill_value": number_at(wanted, start)}
        for start, last in zip(starts, lasts, strict=True)
    ]
