"""Placing each draw that a returned tensor uses at the right word of a request's generators.

A request has one shared generator, and gives a fresh one to a spec with its own seed. Whatever the
code drew between two such draws, however it did so, becomes one hidden `rand` of as many words.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from tensorwell._record.draws import DrawCall, Fields
from tensorwell._record.positions import PAIR_WORDS, Position
from tensorwell._record.recipes import Random, Recipe

# This spec uses up the generator's spare normal number if there is one, and otherwise leaves one.
_ONE_NORMAL = {"op": "randn", "shape": [1]}


@dataclass
class Schedule:
    seed: int
    users: dict[DrawCall, list[str]]
    """The tensors that come from each draw."""
    shared: dict[DrawCall, list[Fields]] = field(default_factory=dict)
    """The shared generator's draws in order, each with the hidden specs that go before it."""
    unreachable: list[str] = field(default_factory=list)
    """Tensors whose draws fit neither the shared generator nor the start of their own."""


def schedule_of(recipes: Mapping[str, Recipe], seed: int) -> Schedule:
    users: dict[DrawCall, list[str]] = defaultdict(list)
    # Code that reseeds may draw most of its elements from another seed than the one it was given.
    needs = Counter({seed: 0})
    for name, recipe in recipes.items():
        if isinstance(recipe, Random):
            users[draw := recipe.drawn.draw].append(name)
            needs[draw.start.seed] += 0 if _starts_stream(draw) else recipe.drawn.length
    [(seed, _)] = needs.most_common(1)
    schedule = Schedule(seed, users, _shared_order([d for d in users if d.start.seed == seed]))
    for draw, names in users.items():
        if draw not in schedule.shared and not _starts_stream(draw):
            schedule.unreachable += names
    return schedule


def _starts_stream(draw: DrawCall) -> bool:
    return draw.start.word == 0


def _pair_for(draw: DrawCall) -> DrawCall | None:
    """The short `normal_` call that left the spare number with which this draw begins."""
    seed, _, spare = draw.start
    if spare is None or not draw.in_pairs:
        return None
    return DrawCall(
        b"", Position(seed, spare, None), Position(seed, spare + PAIR_WORDS, spare), True
    )


def _shared_order(draws: list[DrawCall]) -> dict[DrawCall, list[Fields]]:
    # A draw at word 0 can have a generator of its own, so it leaves the shared one if it overlaps
    # another draw.
    second = min((draw.start.word for draw in draws if not _starts_stream(draw)), default=None)
    kept = [d for d in draws if not _starts_stream(d) or second is None or d.stop.word <= second]
    pairs = dict.fromkeys(filter(None, map(_pair_for, kept)))
    shared: dict[DrawCall, list[Fields]] = {}
    hidden: list[Fields] = []
    word, spare = 0, None
    for draw in sorted([*kept, *pairs], key=lambda draw: (draw.start.word, draw.stop.word)):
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
            shared[draw], hidden = hidden, []
    return shared
