"""MT19937, the source of torch's random words on the CPU, from any position.

The jump is that of Haramoto, Matsumoto, Nishimura, Panneton and L'Ecuyer (2008). The generator is
linear over GF(2), with characteristic polynomial p. So with g = x^n mod p, the state n words on is
the XOR of the states that are i words on, for each i where g has a 1.
"""

from collections import deque
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from tensorwell_app.engine.jit import Intrinsic, Kernel, copy, eight_at, helper

STATE_WORDS = 624
TILE_WORDS = 4096
"""Words made at once, which stay in the first-level cache until they are used."""
LONGEST_STEP = 2**23
"""A gap of more words than this is quicker to jump than to step over."""

_MIDDLE, _TWIST = 397, 0x9908B0DF
# The powers of x in p, below its leading x^19937. A test derives them from torch's output.
# fmt: off
POWERS = np.array([
    0, 1189, 1416, 1585, 1643, 1870, 2493, 2773, 3000, 3227, 3454, 3681, 3908, 4135, 4362, 4753,
    5661, 6337, 6569, 7129, 7477, 7525, 7583, 7752, 7979, 8206, 9505, 9901, 9969, 10128, 10693,
    10761, 10920, 11089, 11147, 11157, 11215, 11321, 11374, 11384, 11485, 11611, 11712, 11717,
    11838, 11881, 11944, 11997, 12277, 12335, 12393, 12504, 12509, 12620, 12673, 12731, 12736,
    12789, 12905, 12958, 12963, 13137, 13185, 13190, 13243, 13301, 13412, 13528, 13533, 13639,
    13697, 13760, 13813, 13866, 14093, 14151, 14209, 14320, 14325, 14436, 14547, 14552, 14605,
    14721, 14774, 14779, 14953, 15001, 15006, 15059, 15117, 15228, 15344, 15349, 15455, 15513,
    15576, 15629, 15682, 15909, 15967, 16025, 16136, 16141, 16252, 16363, 16368, 16421, 16537,
    16590, 16595, 16817, 16822, 16875, 16933, 17044, 17160, 17271, 17329, 17445, 17498, 17725,
    17783, 17841, 17952, 18068, 18179, 18237, 18406, 18633, 18691, 18860, 19087, 19314,
])
# fmt: on
DEGREE = 19937
_LIMBS = 312  # A polynomial is this many 64-bit limbs, a little more than the degree needs.
_FOLDED_LIMBS = 8  # Limbs reduced modulo p at once: few enough that the result lands below them.


class State(NamedTuple):
    """624 consecutive words of the stream, untempered. Any later word follows from them."""

    first: int
    """The position of `words[0]`. A seed gives the 624 words before position 0."""
    words: NDArray[uint32]


@helper
def temper(word: Any) -> Any:
    """The output for a word of the state."""
    word = uint32(word ^ word >> uint32(11))
    word = uint32(word ^ word << uint32(7) & uint32(0x9D2C5680))
    word = uint32(word ^ word << uint32(15) & uint32(0xEFC60000))
    return uint32(word ^ word >> uint32(18))


def _twist_eight(context: Any, words: Any, at: Any) -> Any:
    """The recurrence, for the eight words that are 624 after `at`.

    It is spelled in LLVM's instructions because a plain loop is given vectors of only four.
    """
    import numba

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def address(offset: int) -> Any:
            index = builder.add(values[1], values[1].type(offset))
            return eight_at(context, builder, words, values[0], index)

        def each(value: int) -> Any:
            return first.type([value] * 8)

        first, second, middle = (builder.load(address(k), align=4) for k in (0, 1, _MIDDLE))
        joined = builder.or_(
            builder.and_(first, each(2**31)), builder.and_(second, each(2**31 - 1))
        )
        is_odd = builder.ashr(builder.shl(second, each(31)), each(31))
        twisted = builder.xor(builder.lshr(joined, each(1)), builder.and_(is_odd, each(_TWIST)))
        builder.store(builder.xor(middle, twisted), address(STATE_WORDS), align=4)

    return numba.void(words, numba.intp), generate


twist_eight: Any = Intrinsic(_twist_eight)


@helper
def extend(words: Any) -> None:
    """Fill an array whose first 624 words are a state. Its length is a multiple of 8."""
    for at in range(0, len(words) - STATE_WORDS, 8):
        twist_eight(words, at)


@helper
def open_window(state: Any) -> Any:
    """A state and the tile of words after it."""
    window = np.empty(STATE_WORDS + TILE_WORDS, uint32)
    copy(window[:STATE_WORDS], state)
    extend(window)
    return window


@helper
def slide(window: Any) -> None:
    """Move a window one tile on."""
    copy(window[:STATE_WORDS], window[TILE_WORDS:])
    extend(window)


@Kernel
def _step(out: Any, state: Any, count: int) -> None:
    window = open_window(state)
    for _ in range(count // TILE_WORDS):
        slide(window)
    copy(out, window[count % TILE_WORDS :])


@helper
def _spread(half: Any) -> Any:
    """The square of a 32-bit polynomial: its bits, with a zero between each two."""
    half = (half | half << uint64(16)) & uint64(0x0000FFFF0000FFFF)
    half = (half | half << uint64(8)) & uint64(0x00FF00FF00FF00FF)
    half = (half | half << uint64(4)) & uint64(0x0F0F0F0F0F0F0F0F)
    half = (half | half << uint64(2)) & uint64(0x3333333333333333)
    return (half | half << uint64(1)) & uint64(0x5555555555555555)


@Kernel
def _square(out: Any, polynomial: Any, times_x: int) -> None:
    """polynomial^2 * x^times_x, modulo p."""
    wide, top = np.empty(2 * _LIMBS, uint64), np.zeros(_FOLDED_LIMBS + 2, uint64)
    for i in range(_LIMBS):
        wide[2 * i] = _spread(polynomial[i] & uint64(2**32 - 1)) << uint64(times_x)
        wide[2 * i + 1] = _spread(polynomial[i] >> uint64(32)) << uint64(times_x)
    for limb in range(2 * _LIMBS - _FOLDED_LIMBS, _LIMBS - 1, -_FOLDED_LIMBS):
        for i in range(_FOLDED_LIMBS):
            top[i + 1] = wide[limb + i]
        for power in POWERS:
            bit = uint64(64 * limb - DEGREE + power)
            at, up = bit >> uint64(6), bit & uint64(63)
            for i in range(_FOLDED_LIMBS + 1):
                wide[at + uint64(i)] ^= top[i + 1] << up | top[i] >> uint64(1) >> uint64(63) - up
    for i in range(_LIMBS):
        out[i] = wide[i]


@lru_cache(maxsize=64)
def _jump_polynomial(count: int) -> NDArray[uint64]:
    """x^count modulo p."""
    # The top 14 bits of `count` give a power of x below p's degree, which needs no reducing.
    squarings = max(count.bit_length() - 14, 0)
    polynomial, (limb, bit) = np.zeros(_LIMBS, uint64), divmod(count >> squarings, 64)
    polynomial[limb] = 1 << bit
    for place in reversed(range(squarings)):
        _square(polynomial, polynomial, count >> place & 1)
    return polynomial


@Kernel
def _apply_polynomial(out: Any, state: Any, polynomial: Any) -> None:
    words = np.empty(STATE_WORDS + 64 * _LIMBS, uint32)
    copy(words[:STATE_WORDS], state)
    extend(words)
    for power in range(64 * _LIMBS):
        if polynomial[power >> 6] >> uint64(power & 63) & uint64(1):
            for i in range(STATE_WORDS):
                out[i] ^= words[uint64(power + i)]


def step(state: State, count: int) -> State:
    _step(words := np.empty(STATE_WORDS, uint32), state.words, count)
    return State(state.first + count, words)


def jump(state: State, count: int) -> State:
    """The state `count` words later.

    Only the top bit of its first word is right, but no other bit of that word is ever used.
    """
    _apply_polynomial(words := np.zeros(STATE_WORDS, uint32), state.words, _jump_polynomial(count))
    return State(state.first + count, words)


class Stream:
    """One seed's words, for any number of threads.

    Recent states are kept, so a read that continues an earlier one needs no step or jump.
    """

    def __init__(self, seeded: State) -> None:
        self._seeded = seeded
        self._recent: deque[State] = deque(maxlen=64)

    def remember(self, state: State) -> None:
        self._recent.append(state)

    def nearest(self, position: int) -> State:
        """The latest known state that starts before `position`."""
        known = [state for state in self._recent.copy() if state.first < position]
        return max(known, key=lambda state: state.first, default=self._seeded)

    def seek(self, position: int) -> State:
        """A state that holds the word before `position`."""
        state = self.nearest(position)
        if (gap := position - state.first - STATE_WORDS) > 0:
            state = step(state, gap) if gap <= LONGEST_STEP else jump(state, gap)
            self.remember(state)
        return state
