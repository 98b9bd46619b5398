"""`"rng": "cuda"`: torch's numbers on a named card, on the CPU; see docs/cuda-stream.md."""

import math

from numpy import float32, int64, uint32, uint64
from torch import Tensor

from tensorwell_app.engine.encoding import from_numbers
from tensorwell_app.engine.generators.cuda import kernels
from tensorwell_app.engine.generators.cuda.launches import Grid, Launch, numbers_of
from tensorwell_app.engine.generators.interface import Generator, Job
from tensorwell_app.engine.generators.torch_calls import (
    WIDE_RANGE,
    float_drawn_as,
    uniform_bounds,
)
from tensorwell_app.engine.narrowing import Storage, least_that_rounds_to, narrowed
from tensorwell_app.engine.sources import Source
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.formats import FloatFormat
from tensorwell_schemas.gpus import threads_of
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.ops import Bernoulli, Draw, Rand, Randint, Randn
from tensorwell_schemas.patches import Patch


class Cuda(Generator):
    def __init__(self, job: Job) -> None:
        assert job.request.gpu
        self._request, self._card_threads = job.request, threads_of(job.request.gpu)
        self._counters = self._starting_counters()

    def source(self, spec: int, draw: int) -> Source:
        drawn = self._request.draws[draw]
        seed = (self._request.seed or 0) if drawn.seed is None else drawn.seed
        (distribution, made_as), grid = _distribution(drawn), self._grid(drawn)
        dtype = narrowed(made_as, drawn.resolved_dtype)
        storage = Storage.of(dtype, made_as)

        def fill(patch: Patch, out: Tensor) -> None:
            position, data = 0, out.numpy()
            while position < patch.size:
                launch = self._launch_at(draw, patch.locate(position))
                piece = patch.head(
                    position, patch.count_before(launch.first + launch.size) - position
                )
                counter = uint64(launch.counter % 2**64)
                calls = kernels.Calls(
                    uint64(seed), counter, launch.threads, grid.per_call, made_as.byte_length
                )
                # A lone row has no use for its stride, which may not fit 64 bits.
                stride = piece.stride if piece.rows > 1 else 0
                within = piece._replace(first=piece.first - launch.first, stride=stride)
                kernels.draw(data[position * storage.width :], within, calls, distribution, storage)
                position += piece.size

        return from_numbers(drawn, dtype, fill)

    def good_stop(self, draw: int, element: int) -> int | None:
        """The end of the current round of Philox calls, so that a block uses every word made."""
        drawn = self._request.draws[draw]
        each = numbers_of(drawn) // drawn.numel
        launch = self._launch_at(draw, element * each)
        period = launch.threads * self._grid(drawn).per_call
        stop = element * each + period - (element * each - launch.first) % period
        return -(-min(stop, launch.first + launch.size) // each)

    def _launch_at(self, draw: int, number: int) -> Launch:
        drawn = self._request.draws[draw]
        return self._grid(drawn).launch_at(numbers_of(drawn), number, self._counters[draw])

    def _grid(self, spec: Draw) -> Grid:
        return Grid.of(spec, self._card_threads)

    def _starting_counters(self) -> dict[int, int]:
        distinct = interruptible(self._request.distinct_draws)
        calls = {id(spec): self._grid(spec).calls(numbers_of(spec)) for spec in distinct}
        counters, counter, templates = {}, 0, self._request.templates
        for index, spec in self._request.draws.items():
            counters[index] = counter if spec.seed is None else 0
            counter += calls[id(templates[index])] if spec.seed is None else 0
        return counters


def _distribution(spec: Draw) -> tuple[kernels.Distribution, DType]:
    """The distribution, and the dtype of the numbers that it makes."""
    match spec:
        case Rand():
            return _uniform(spec), DType.FLOAT32
        case Randn():
            normal = kernels.CardNormal(float32(spec.component_std), float32(float(spec.mean)))
            return normal, DType.FLOAT32
        case Bernoulli():
            return kernels.CardChance(float32(spec.p)), DType.INT64
        case Randint() if spec.high - spec.low >= WIDE_RANGE:
            return kernels.CardIntegers64(
                int64(spec.low), uint64(spec.high - spec.low)
            ), DType.INT64
        case Randint():
            return kernels.CardIntegers32(
                int64(spec.low), uint32(spec.high - spec.low)
            ), DType.INT64
    raise NotImplementedError(f"a card's {spec.op} is not modelled")


def _uniform(spec: Rand) -> kernels.CardUniform:
    number, (low, high, ceiling) = float_drawn_as(spec).number, uniform_bounds(spec)
    assert isinstance(number, FloatFormat)
    low, high = number.nearest(low), number.nearest(high)
    return kernels.CardUniform(
        span=float32(number.nearest(high - low)),
        low=float32(low),
        high_from=least_that_rounds_to(high, number),
        high_until=-least_that_rounds_to(-high, number),
        ceiling=float32(math.inf if ceiling is None else ceiling),
    )
