"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), which gives four words for any counter."""

from typing import Any

from numpy import uint64

from tensorwell_app.engine.jit import helper

MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
KEY_STEPS = 0x9E3779B9, 0xBB67AE85
ROUNDS = 10

_LOW, _HALF = uint64(0xFFFF_FFFF), uint64(32)


@helper
def philox(low: Any, high: Any, key: Any) -> Any:
    """The four words for a counter, given as its 64-bit halves.

    Each word is the low 32 bits of its result.
    """
    # The words stay in 64-bit lanes, because that is the shape of the widening vector multiply.
    c0, c1, c2, c3 = low & _LOW, low >> _HALF, high & _LOW, high >> _HALF
    k0, k1 = key & _LOW, key >> _HALF
    for _ in range(ROUNDS):
        p0, p1 = (c0 & _LOW) * uint64(MULTIPLIERS[0]), (c2 & _LOW) * uint64(MULTIPLIERS[1])
        c0, c1, c2, c3 = (p1 >> _HALF) ^ c1 ^ k0, p1, (p0 >> _HALF) ^ c3 ^ k1, p0
        k0, k1 = k0 + uint64(KEY_STEPS[0]), k1 + uint64(KEY_STEPS[1])
    return c0, c1, c2, c3
