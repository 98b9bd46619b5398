"""torch's generator on a GPU, entered anywhere, by torch's own kernels.

A launch gives its numbers in rounds: one Philox call of every thread. So a shorter draw from a
generator whose offset is some rounds further on gives the launch's numbers from that round onward.
docs/cuda-stream.md has the layout, and `cards.check` proves it on each card before it is used.
"""

from bisect import bisect_left
from collections.abc import Sequence

import torch
from torch import Tensor

from tensorwell_app.engine.encoding import TORCH, WORDS, store
from tensorwell_app.engine.generators.cuda.launches import Grid, numbers_of
from tensorwell_app.engine.generators.interface import Cost, Generator, Job, Visit
from tensorwell_app.engine.generators.torch_calls import gpu_drawn_as
from tensorwell_app.engine.generators.torch_cpu.bands import bands_of, from_bands
from tensorwell_app.engine.generators.torch_whole import drawn, from_whole, whole_bytes
from tensorwell_app.engine.sources import Source, elements_per_step, gather, in_steps
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.ops import Draw, Randperm
from tensorwell_schemas.patches import Patch

proved: dict[torch.device, bool] = {}
"""The cards that start anywhere, and whether each also does in a draw of several launches."""

_OFFSET_PER_CALL = 4
_WINDOW = 2**22
"""The most numbers that are drawn at once, unless a card's round is longer."""
_CARD_SPEEDUP = 256
"""Roughly how many bytes a card draws in the time that a CPU draws one."""


def threads_on(device: torch.device) -> int:
    card = torch.cuda.get_device_properties(device)
    return int(card.multi_processor_count * card.max_threads_per_multi_processor)


def is_proved_for(job: Job) -> bool:
    if job.device not in proved:
        return False
    if proved[job.device]:
        return True
    threads, draws = threads_on(job.device), interruptible(job.request.distinct_draws)
    return all(Grid.of(spec, threads).is_one_launch(numbers_of(spec)) for spec in draws)


class TorchCard(Generator):
    """Its reader has one thread, as every reader on a GPU has, so nothing here is locked."""

    def __init__(self, job: Job) -> None:
        self._request, self._device, self._token = job.request, job.device, job.token
        self._threads = threads_on(job.device)
        self._shared = [index for index, spec in job.request.draws.items() if spec.seed is None]
        self._counters = [0]
        """Philox's counter at the start of each shared draw, as far as that is known yet."""
        self._permutation_calls: dict[int, int] = {}
        """How far a permutation of each length moves the counter. Only drawing one tells."""
        visits = list(job.visits())
        self._bands = {
            visit.spec: bands_of(visit.spans, spec.resolved_dtype.byte_length)
            for visit in visits
            if not isinstance(spec := job.request.draws[visit.draw], Randperm)
        }
        self.cost = self._cost(visits)

    def source(self, spec: int, draw: int) -> Source:
        wanted = self._request.draws[draw]
        if wanted.seed is None:
            seed, counter = self._request.seed or 0, self._counter_before(draw)
        else:
            seed, counter = wanted.seed, 0
        if isinstance(wanted, Randperm):
            return from_whole(self._permutation(wanted, seed, counter), wanted, self._device)
        source = in_steps(self._windows(wanted, seed, counter), elements_per_step(self._device))
        if bands := self._bands[spec]:
            return from_bands(source, bands, wanted.resolved_dtype.byte_length)
        return source

    def _windows(self, spec: Draw, seed: int, counter: int) -> Source:
        grid, total, dtype = Grid.of(spec, self._threads), numbers_of(spec), gpu_drawn_as(spec)
        moved_as = WORDS[dtype.byte_length] if dtype.is_integral else TORCH[dtype]

        def fill_from_one_window(patch: Patch, position: int, out: Tensor) -> int:
            """Fill `out` from `position` as far as one draw reaches, and say how far that is."""
            launch = grid.launch_at(total, first := patch.locate(position), counter)
            period = launch.threads * grid.per_call
            rounds = (first - launch.first) // period
            start = launch.first + rounds * period
            stop = min(start + max(_WINDOW, period), launch.first + launch.size)
            end = patch.count_before(stop)
            # A draw of fewer numbers than the launch has threads would be laid out otherwise.
            count = max(patch.locate(end - 1) + 1 - start, launch.threads)
            window = drawn(spec, dtype, count, self._generator(seed, launch.counter + rounds))
            while position < end:
                piece = patch.head(position, end - position)
                within = piece._replace(first=piece.first - start)
                out[position : position + piece.size] = gather(window, within)
                position += piece.size
            return end

        def fill(patch: Patch, out: Tensor) -> None:
            patch, position = patch.scaled(total // spec.numel), 0
            numbers = torch.empty(patch.size, dtype=moved_as, device=self._device)
            while position < patch.size:
                self._token.cancel_point()
                position = fill_from_one_window(patch, position, numbers)
            store(numbers, spec, out)

        return fill

    def _generator(self, seed: int, counter: int) -> torch.Generator:
        generator = torch.Generator(self._device).manual_seed(seed)
        generator.set_offset(_OFFSET_PER_CALL * counter)
        return generator

    def _permutation(self, spec: Randperm, seed: int, counter: int) -> Tensor:
        generator = self._generator(seed, counter)
        numbers = drawn(spec, gpu_drawn_as(spec), spec.n, generator)
        self._permutation_calls[spec.n] = generator.get_offset() // _OFFSET_PER_CALL - counter
        return numbers

    def _counter_before(self, draw: int) -> int:
        place = bisect_left(self._shared, draw)
        for index in self._shared[len(self._counters) - 1 : place]:
            self._token.cancel_point()
            self._counters.append(self._counters[-1] + self._calls(self._request.draws[index]))
        return self._counters[place]

    def _calls(self, spec: Draw) -> int:
        if not isinstance(spec, Randperm):
            return Grid.of(spec, self._threads).calls(numbers_of(spec))
        if spec.n not in self._permutation_calls:
            self._permutation(spec, 0, 0)
        return self._permutation_calls[spec.n]

    def _cost(self, visits: Sequence[Visit]) -> Cost:
        draws, skipped, dropped, held = self._request.draws, 0, 0, 0
        for visit in interruptible(visits):
            spec = draws[visit.draw]
            width = spec.resolved_dtype.byte_length
            if isinstance(spec, Randperm):
                dropped += (spec.n - sum(span.size for span in visit.spans)) * width
                held = max(held, whole_bytes(spec, self._device))
                continue
            for patch in (patch for span in interruptible(visit.spans) for patch in span.patches()):
                skipped += (patch.last + 1 - patch.first - patch.size) * width
            band = max((band.size for band in self._bands[visit.spec]), default=0) * width
            held = max(held, band + self._window_bytes(spec))
        for spec in self._passed_permutations(visits):
            dropped += spec.n * spec.resolved_dtype.byte_length
            held = max(held, whole_bytes(spec, self._device))
        return Cost(dropped + skipped // _CARD_SPEEDUP, dropped, held)

    def _window_bytes(self, spec: Draw) -> int:
        grid, total = Grid.of(spec, self._threads), numbers_of(spec)
        longest = max(_WINDOW, self._threads * grid.per_call)
        return min(max(total, grid.threads(total)), longest) * grid.width

    def _passed_permutations(self, visits: Sequence[Visit]) -> list[Randperm]:
        """One of each length that is drawn only to learn where a later draw starts."""
        draws, wanted = self._request.draws, {visit.draw for visit in visits}
        last = max(wanted.intersection(self._shared), default=-1)
        passed = (draws[index] for index in self._shared if index < last and index not in wanted)
        return [*{spec.n: spec for spec in passed if isinstance(spec, Randperm)}.values()]
