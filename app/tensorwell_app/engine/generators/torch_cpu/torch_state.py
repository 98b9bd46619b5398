"""Moving MT19937's state into and out of a `torch.Generator`."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor

from tensorwell_app.engine.generators.torch_calls import TorchCall
from tensorwell_app.engine.generators.torch_cpu.mt19937 import STATE_WORDS, State, Stream

# Where `Generator.get_state()` keeps each field, in 32-bit units. A probe confirms them.
_LEFT, _NEXT, _WORDS = 2, 4, slice(6, 6 + 2 * STATE_WORDS, 2)
_BLANK = Generator().manual_seed(0).get_state().numpy()
# torch draws and drops a gap of up to this many words, so that small requests need no kernel.
_LONGEST_DISCARD = 2**14


def _fields(generator: Generator) -> NDArray[np.uint32]:
    return generator.get_state().numpy().view(np.uint32)


def seeded(seed: int) -> State:
    return State(-STATE_WORDS, _fields(Generator().manual_seed(seed))[_WORDS].copy())


def generator_at(stream: Stream, position: int) -> Generator:
    state = stream.nearest(position)
    if position - state.first > _LONGEST_DISCARD:
        state = stream.seek(position)
    used = min(position - state.first, STATE_WORDS)
    fields = (saved := _BLANK.copy()).view(np.uint32)
    fields[_WORDS], fields[_NEXT], fields[_LEFT] = state.words, used, STATE_WORDS + 1 - used
    generator = Generator()
    generator.set_state(torch.from_numpy(saved))
    if gap := position - state.first - used:
        # Each element takes one word.
        torch.empty(gap, dtype=torch.int32).random_(generator=generator)
    return generator


def draw_at(stream: Stream, words: range, call: TorchCall, numbers: Tensor) -> None:
    """Have torch fill `numbers`, which takes exactly these words of the stream."""
    generator = generator_at(stream, words.start)
    call.draw(numbers, generator)
    fields = _fields(generator)
    stream.remember(State(words.stop - int(fields[_NEXT]), fields[_WORDS].copy()))
