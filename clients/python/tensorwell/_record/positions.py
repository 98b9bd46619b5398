"""Where a CPU generator stands in the stream of its seed.

Positions are measured, by looking for the words that a generator would give next. So they hold for
any op and any version of torch, and nothing here knows how a generator's state is laid out.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

PAIR_WORDS = 4
"""A short `normal_` makes a pair of numbers from this many words."""
_MARK_WORDS = 4
_LONGEST_SEARCH = 2**26
_MOST_WORDS_AT_ONCE = 2**20
_MOST_WORDS_PER_ELEMENT = 64

State = bytes


class Position(NamedTuple):
    seed: int
    word: int
    spare: int | None
    """The first word of the pair whose second number is being kept for the next short `normal_`."""


def state_of(generator: torch.Generator) -> State:
    return generator.get_state().numpy().tobytes()


def generator_in(state: State) -> torch.Generator:
    generator = torch.Generator()
    generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))
    return generator


class Positions:
    """Follows any number of generators, which may be reseeded or restored at any time."""

    def __init__(self) -> None:
        self._known: dict[State, Position | None] = {}
        self._latest: dict[int, tuple[State, Position]] = {}
        self._words: dict[Hashable, int] = {}

    def of(self, state: State) -> Position | None:
        """The position of a state, or None if it is too far from every known state to be found."""
        if state not in self._known:
            seed = generator_in(state).initial_seed()
            fresh = state_of(torch.Generator().manual_seed(seed)), Position(seed, 0, None)
            origins = [fresh] if state == fresh[0] else [self._latest.get(seed), fresh]
            self._known[state] = None
            for origin, position in filter(None, origins):
                if (words := _words_between(origin, state, _LONGEST_SEARCH)) is not None:
                    self._known[state] = _moved(position, words, origin, state)
                    break
        return self._known[state]

    def advance(self, before: State, after: State, elements: int, kind: Hashable) -> None:
        """Note a draw. All draws of one `kind` take the same number of words, unless it is None."""
        start = self.of(before)
        words = self._words.get(kind)
        if start and words is None:
            most = _LONGEST_SEARCH + _MOST_WORDS_PER_ELEMENT * elements
            words = _words_between(before, after, most)
        if start is None or words is None:
            self._known.setdefault(after, None)
            return
        if kind is not None:
            self._words[kind] = words
        self._known[after] = stop = _moved(start, words, before, after)
        self._latest[start.seed] = after, stop


def _moved(start: Position, words: int, before: State, after: State) -> Position:
    word, spare = start.word + words, _spare_number(after)
    if spare is None:
        return Position(start.seed, word, None)
    is_kept = spare == _spare_number(before)
    return Position(start.seed, word, start.spare if is_kept else word - PAIR_WORDS)


def _next_words(generator: torch.Generator, count: int) -> NDArray[np.int32]:
    return torch.empty(count, dtype=torch.int32, device="cpu").random_(generator=generator).numpy()


def _spare_number(state: State) -> float | None:
    """The normal number that the generator would give without taking a word."""
    generator = generator_in(state)
    number = torch.randn(1, dtype=torch.float64, device="cpu", generator=generator).item()
    after, before = (_next_words(each, _MARK_WORDS) for each in (generator, generator_in(state)))
    return number if np.array_equal(after, before) else None


def _words_between(before: State, after: State, most: int) -> int | None:
    mark, generator = _next_words(generator_in(after), _MARK_WORDS), generator_in(before)
    passed, window = 0, _next_words(generator, _MARK_WORDS)
    while passed <= most:
        more = _next_words(generator, min(max(passed, 1024), _MOST_WORDS_AT_ONCE))
        window = np.concatenate([window[-_MARK_WORDS:], more])
        for place in np.flatnonzero(window[:-_MARK_WORDS] == mark[0]):
            if np.array_equal(window[place : place + _MARK_WORDS], mark):
                return passed + int(place)
        passed += len(more)
    return None
