"""Placing each draw that a returned tensor uses at the right word of one of a request's generators.

torch's default generator becomes the request's shared one. Any other, and any words that the code
drew twice, become a chain of specs: the first has a `seed`, and each of the rest an `after`.
Whatever the code drew between two draws of a stream, however it did so, becomes one hidden `rand`
of as many words.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tensorwell._record.draws import DrawCall, Fields
from tensorwell._record.positions import PAIR_WORDS, Position

# This spec uses up the generator's spare normal number if there is one, and otherwise leaves one.
_ONE_NORMAL = {"op": "randn", "shape": [1]}

Turns = dict[DrawCall, list[Fields]]
"""One generator's draws in order, each with the hidden specs that go before it."""


@dataclass(frozen=True, eq=False)
class Stream:
    seed: int | None
    """None for the shared generator."""
    turns: Turns


@dataclass(frozen=True)
class Schedule:
    seed: int
    streams: list[Stream]


def schedule_of(draws: Iterable[DrawCall], seed: int) -> Schedule:
    groups: dict[tuple[int, bool], list[DrawCall]] = defaultdict(list)
    # Code that reseeds may make most of its draws from another seed than the one it was given.
    uses = Counter({seed: 0})
    for draw in draws:
        groups[draw.start.seed, draw.by_default_generator].append(draw)
        uses[draw.start.seed] += draw.by_default_generator
    [(seed, _)] = uses.most_common(1)
    streams = [
        Stream(None if (own, by_default, number) == (seed, True, 0) else own, turns)
        for (own, by_default), group in groups.items()
        for number, turns in enumerate(_passes(group))
    ]
    return Schedule(seed, streams)


def _passes(draws: list[DrawCall]) -> Iterator[Turns]:
    """As many passes over one seed's words as it takes to give every draw its turn."""
    while draws:
        yield (turns := _one_pass(draws))
        draws = [draw for draw in draws if draw not in turns]


def _pair_for(draw: DrawCall) -> DrawCall | None:
    """The short `normal_` call that left the spare number with which this draw begins."""
    seed, _, spare = draw.start
    if spare is None or not draw.in_pairs:
        return None
    start, stop = Position(seed, spare, None), Position(seed, spare + PAIR_WORDS, spare)
    return replace(draw, state=b"", start=start, stop=stop)


def _one_pass(draws: list[DrawCall]) -> Turns:
    """The turns of the draws, leaving out each that overlaps an earlier one."""
    pairs = dict.fromkeys(filter(None, map(_pair_for, draws)))
    turns: Turns = {}
    hidden: list[Fields] = []
    word, spare = 0, None
    for draw in sorted([*draws, *pairs], key=lambda draw: (draw.start.word, draw.stop.word)):
        if draw.start.word < word or (draw.in_pairs and draw.start.spare not in (None, spare)):
            continue
        if draw.start.word > word:
            hidden.append({"op": "rand", "shape": [draw.start.word - word]})
        if draw.in_pairs:
            if draw.start.spare != spare:
                hidden.append(_ONE_NORMAL)
            spare = draw.stop.spare
        word = draw.stop.word
        if draw in pairs:
            hidden.append(_ONE_NORMAL)
        else:
            turns[draw], hidden = hidden, []
    return turns
