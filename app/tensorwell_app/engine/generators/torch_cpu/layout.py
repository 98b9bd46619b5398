"""Which words of the stream each random spec takes."""

from collections.abc import Collection, Sequence
from functools import cache, singledispatch
from typing import NamedTuple, cast

import torch

from tensorwell_app.engine.encoding import TORCH
from tensorwell_app.engine.generators.torch_calls import WIDE_RANGE, float_drawn_as
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.ops import Bernoulli, Draw, Rand, Randint, Randn, Randperm
from tensorwell_schemas.request import TensorRequest

NORMAL_GROUP = 16
PAIR_WORDS = 4
LONG_PERMUTATION = (2**32 - 1) // 20
"""`randperm` changes its algorithm, and takes two words for each element, from this length up."""


class Layout(NamedTuple):
    numbers: int
    """The count of numbers drawn. A complex element is two."""
    words_each: int
    total_words: int
    group: int = 1
    """How many numbers are made together."""
    tail: int | None = None
    """The word from which `normal_` redraws the last 16 numbers, if they end in mid-group."""
    in_pairs: bool = False
    """`normal_` of fewer than 16 makes pairs, and keeps a spare number for the next such draw."""


class Start(NamedTuple):
    """Where a spec's draw begins."""

    word: int = 0
    spare_pair: int | None = None
    """The first word of the pair whose second number the generator is keeping."""

    def after(self, layout: Layout, times: int) -> "Start":
        """Where the next draw begins, once one of this layout has been made so many times."""
        if not (layout.in_pairs and times):
            return Start(self.word + times * layout.total_words, self.spare_pair)
        fresh = times * layout.numbers - (self.spare_pair is not None)
        word = self.word + (fresh + 1) // 2 * PAIR_WORDS
        return Start(word, word - PAIR_WORDS if fresh % 2 else None)


class Place(NamedTuple):
    """Which words a spec takes. The layout and the start are those of its first pass."""

    layout: Layout
    start: Start
    seed: int | None
    """The seed of its generator, unless that is the request's."""


def _words_for(dtype: DType) -> int:
    return 2 if dtype is DType.FLOAT64 else 1


@singledispatch
def layout_of(spec: Draw) -> Layout:
    raise NotImplementedError(f"no layout for {spec.op}")


@layout_of.register
def _rand(spec: Rand) -> Layout:
    count, each = spec.numel * spec.resolved_dtype.components, _words_for(float_drawn_as(spec))
    return Layout(count, each, count * each)


@layout_of.register
def _randn(spec: Randn) -> Layout:
    count, dtype = spec.numel * spec.resolved_dtype.components, float_drawn_as(spec)
    if 0 < count < NORMAL_GROUP:
        return Layout(count, PAIR_WORDS // 2, 0, in_pairs=True)
    each, ragged = _words_for(dtype), count % NORMAL_GROUP
    if not ragged:
        return Layout(count, each, count * each, NORMAL_GROUP)
    tail = (count - ragged if _skips_last_group(dtype) else count) * each
    return Layout(count, each, tail + NORMAL_GROUP * each, NORMAL_GROUP, tail)


@cache
def _skips_last_group(dtype: DType) -> bool:
    """Whether `normal_` takes no words for an unfinished group. torch's versions differ."""
    following = []
    for count in (NORMAL_GROUP + 1, 2 * NORMAL_GROUP):
        generator = torch.Generator().manual_seed(0)
        torch.empty(count, dtype=TORCH[dtype]).normal_(generator=generator)
        following.append(generator.get_state())
    return torch.equal(*following)


@layout_of.register
def _randint(spec: Randint) -> Layout:
    each = 2 if spec.high - spec.low >= WIDE_RANGE else 1
    return Layout(spec.numel, each, spec.numel * each)


@layout_of.register
def _randperm(spec: Randperm) -> Layout:
    if spec.n >= LONG_PERMUTATION:
        return Layout(spec.n, 2, 2 * spec.n)
    return Layout(spec.n, 1, max(spec.n - 1, 0))


@layout_of.register
def _bernoulli(spec: Bernoulli) -> Layout:
    return Layout(spec.numel, 2, 2 * spec.numel)


def locate(request: TensorRequest, wanted: Collection[int]) -> dict[int, Place]:
    found: dict[int, Place] = {}
    layouts: dict[int, Layout] = {}
    templates, follows = cast("Sequence[Draw]", request.templates), request.links.follows
    last, followed, shared = max(wanted, default=-1), set(follows.values()), Start()
    ends: dict[int, tuple[Start, int | None]] = {}
    for index in interruptible(request.draws):
        if index > last:
            break
        template = templates[index]
        if (layout := layouts.get(id(template))) is None:
            layout = layouts[id(template)] = layout_of(template.underlying)
        if index in follows:
            start, seed = ends[follows[index]]
        elif (seed := template.seed) is None:
            start, shared = shared, shared.after(layout, template.passes)
        else:
            start = Start()
        if index in followed:
            ends[index] = start.after(layout, template.passes), seed
        if index in wanted:
            found[index] = Place(layout, start, seed)
    return found
