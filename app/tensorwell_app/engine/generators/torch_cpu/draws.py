"""Any elements of one draw, from our kernels or from torch itself."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tensorwell_app.engine.encoding import TORCH, from_numbers
from tensorwell_app.engine.generators.torch_calls import TorchCall, torch_call
from tensorwell_app.engine.generators.torch_cpu import kernels
from tensorwell_app.engine.generators.torch_cpu.distributions import distribution_of
from tensorwell_app.engine.generators.torch_cpu.layout import PAIR_WORDS, Layout, Start
from tensorwell_app.engine.generators.torch_cpu.mt19937 import LONGEST_STEP, State, Stream
from tensorwell_app.engine.generators.torch_cpu.torch_state import draw_at
from tensorwell_app.engine.narrowing import Storage, narrowed
from tensorwell_app.engine.sources import Source, gather, in_steps
from tensorwell_app.scheduling.cancelling import CancelToken
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.ops import Draw, Randperm
from tensorwell_schemas.patches import Patch

_NUMBERS_PER_CALL = 2**18
# torch draws through a gap of up to this many numbers, which is quicker than a call for each row.
_LONGEST_GAP_DRAWN = 2**13
# The words of shorter rows are quicker to gather than to convert a row at a time.
_SHORTEST_ROW_DRAWN_ALONE = 16

Groups = Callable[[int, Patch, Tensor], None]
"""Fills bytes with a patch of the numbers that whole groups give, from a given word on."""


class Located(NamedTuple):
    """A random spec, and where its words are."""

    spec: Draw
    layout: Layout
    start: Start
    stream: Stream


def draw_source(draw: Located, token: CancelToken, use_kernel: bool) -> Source:
    spec, layout, start, stream = draw
    dtype = (call := torch_call(spec)).dtype
    if isinstance(spec, Randperm) and use_kernel:
        return _Permutation(draw, token).source()
    if isinstance(spec, Randperm) or layout.in_pairs:
        numbers = _in_pairs(draw, call) if layout.in_pairs else _in_one_call(draw, call)
        return from_numbers(spec, dtype, partial(_copy_from, numbers))
    if use_kernel:
        distribution, made_as = distribution_of(spec)
        dtype = narrowed(made_as, spec.resolved_dtype)
        grouping = kernels.Grouping(
            layout.group, layout.group * layout.words_each, made_as.byte_length
        )
        groups = partial(_by_kernel, stream, distribution, grouping, Storage.of(dtype, made_as))
    else:
        groups = partial(_by_torch, stream, layout, call)

    def step(patch: Patch, out: Tensor) -> None:
        token.cancel_point()
        groups(start.word, patch, out)

    def fill(patch: Patch, out: Tensor) -> None:
        in_steps(step, _numbers_per_step(patch, layout, use_kernel))(patch, out)
        if layout.tail is not None:
            _redraw_tail(groups, start.word + layout.tail, layout, patch, out)

    return from_numbers(spec, dtype, fill)


def first_draw(spec: Draw, layout: Layout, seed: int) -> Source:
    """The source of a small draw at the start of its stream, where one torch call is quickest."""
    dtype, draw = torch_call(spec)

    def fill(patch: Patch, out: Tensor) -> None:
        is_whole = patch.size == layout.numbers
        numbers = (
            out.view(TORCH[dtype]) if is_whole else torch.empty(layout.numbers, dtype=TORCH[dtype])
        )
        draw(numbers, torch.Generator().manual_seed(seed))
        if not is_whole:
            _copy_from(numbers, patch, out)

    return from_numbers(spec, dtype, fill)


def _numbers_per_step(patch: Patch, layout: Layout, use_kernel: bool) -> int:
    """The numbers in one step: as many rows as are quick to draw through, gaps included.

    The stream may jump between steps.
    """
    reach = LONGEST_STEP // layout.words_each if use_kernel else _NUMBERS_PER_CALL
    far_apart = not use_kernel and patch.stride - patch.run > _LONGEST_GAP_DRAWN
    rows = 1 if far_apart else max(reach // patch.stride, 1)
    return min(rows * patch.run, reach)


def _by_kernel(
    stream: Stream,
    distribution: kernels.Distribution,
    grouping: kernels.Grouping,
    storage: Storage,
    word: int,
    patch: Patch,
    out: Tensor,
) -> None:
    group, skipped = divmod(patch.first, grouping.numbers)
    word += group * grouping.words
    state = stream.seek(word)
    words, patch = state.words.copy(), patch._replace(first=skipped)
    at = word - state.first
    is_narrow = patch.rows > 1 and patch.run < _SHORTEST_ROW_DRAWN_ALONE
    kernel = kernels.draw_scattered if is_narrow else kernels.draw
    moved = kernel(out.numpy(), words, at, patch, distribution, grouping, storage)
    stream.remember(State(state.first + moved, words))


def _by_torch(
    stream: Stream, layout: Layout, call: TorchCall, word: int, patch: Patch, out: Tensor
) -> None:
    first = patch.first - patch.first % layout.group
    stop = -(-(patch.last + 1) // layout.group) * layout.group
    words = range(word + first * layout.words_each, word + stop * layout.words_each)
    dtype = TORCH[call.dtype]
    if stop - first == patch.size:
        draw_at(stream, words, call, out.view(dtype))
    else:
        draw_at(stream, words, call, covering := torch.empty(stop - first, dtype=dtype))
        _copy_from(covering, patch._replace(first=patch.first - first), out)


def _redraw_tail(groups: Groups, word: int, layout: Layout, patch: Patch, out: Tensor) -> None:
    first = layout.numbers - layout.group
    if patch.last >= first:
        width = len(out) // patch.size
        tail = torch.empty(layout.group * width, dtype=torch.uint8)
        groups(word, Patch.whole(layout.group), tail)
        last_few = map(patch.locate, range(max(patch.size - layout.group, 0), patch.size))
        places = [index - first for index in last_few if index >= first]
        out.numpy().reshape(-1, width)[-len(places) :] = tail.numpy().reshape(-1, width)[places]


def _in_pairs(draw: Located, call: TorchCall) -> Tensor:
    (word, spare_pair), stream = draw.start, draw.stream
    # The extra place at the front lets the spare number be drawn again with its whole pair.
    numbers = torch.empty(1 + draw.layout.numbers, dtype=TORCH[call.dtype])
    if spare_pair is not None:
        draw_at(stream, range(spare_pair, spare_pair + PAIR_WORDS), call, numbers[:2])
    if len(fresh := numbers[1 if spare_pair is None else 2 :]):
        draw_at(stream, range(word, word + (len(fresh) + 1) // 2 * PAIR_WORDS), call, fresh)
    return numbers[1:].clone()


def _in_one_call(draw: Located, call: TorchCall) -> Tensor:
    numbers = torch.empty(draw.layout.numbers, dtype=TORCH[call.dtype])
    words = range(draw.start.word, draw.start.word + draw.layout.total_words)
    draw_at(draw.stream, words, call, numbers)
    return numbers


def _copy_from(numbers: Tensor, patch: Patch, out: Tensor) -> None:
    out.view(numbers.dtype).copy_(gather(numbers, patch))


class _Permutation:
    """torch's `randperm`, in steps that can be interrupted, and only as far as it is read."""

    def __init__(self, draw: Located, token: CancelToken) -> None:
        self._draw, self._token = draw, token
        n = draw.layout.numbers
        # int32 has half the cache misses of int64, and cache misses take most of the time.
        self._dtype = DType.INT32 if n <= 2**31 else DType.INT64
        self._values = np.empty(n, self._dtype.value)
        self._is_inside_out = draw.layout.words_each == 2
        self._steps_done = 0

    def source(self) -> Source:
        n = len(self._values)
        for first in () if self._is_inside_out else range(0, n, _NUMBERS_PER_CALL):
            self._token.cancel_point()
            stop = min(first + _NUMBERS_PER_CALL, n)
            self._values[first:stop] = np.arange(first, stop, dtype=self._values.dtype)
        return from_numbers(self._draw.spec, self._dtype, self._fill)

    def _fill(self, patch: Patch, out: Tensor) -> None:
        _, layout, start, stream = self._draw
        each, steps = layout.words_each, layout.total_words // layout.words_each
        # Going forward, step i settles place i. Inside out, any place can change until the end.
        needed = steps if self._is_inside_out else min(patch.last + 1, steps)
        shuffle = kernels.shuffle_inside_out if self._is_inside_out else kernels.shuffle_forward
        plain = kernels.Words(), kernels.Grouping(1, 1, 4), Storage(4)
        while (first := self._steps_done) < needed:
            self._token.cancel_point()
            count = min(_NUMBERS_PER_CALL, steps - first)
            words = torch.empty(count * each, dtype=torch.uint32)
            patch_of_words = Patch.whole(len(words))._replace(first=first * each)
            _by_kernel(stream, *plain, start.word, patch_of_words, words.view(torch.uint8))
            shuffle(self._values, first, words.numpy())
            self._steps_done += count
        _copy_from(torch.from_numpy(self._values), patch, out)
