"""torch's CPU stream, entered anywhere.

`layout` says which words each spec takes, `mt19937` reaches any word, and `draws` turns words into
a spec's elements. torch stays the definition: `probes` compares it with all of this before use.
"""

from functools import partial

from tensorwell_app.engine.generators.interface import Generator, Job
from tensorwell_app.engine.generators.torch_cpu import probes
from tensorwell_app.engine.generators.torch_cpu.bands import bands_of, from_bands
from tensorwell_app.engine.generators.torch_cpu.cost import STREAMS_KEPT, CostMeter
from tensorwell_app.engine.generators.torch_cpu.draws import Located, draw_source, first_draw
from tensorwell_app.engine.generators.torch_cpu.layout import Place, locate
from tensorwell_app.engine.generators.torch_cpu.mt19937 import Stream
from tensorwell_app.engine.generators.torch_cpu.torch_state import seeded
from tensorwell_app.engine.generators.truncation import truncated
from tensorwell_app.engine.sources import Source, is_worth_a_kernel
from tensorwell_schemas.interruption import cancel_point
from tensorwell_schemas.ops import Draw, Randperm, TruncNormal
from tensorwell_schemas.patches import Patch

_FEW_NUMBERS = 2**12


class TorchCpu(Generator):
    def __init__(self, job: Job) -> None:
        self._request, self._token, visits = job.request, job.token, list(job.visits())
        self._places = locate(job.request, {visit.draw for visit in visits})
        self._bands: dict[int, list[Patch]] = {}
        self._streams: dict[int, Stream] = {}
        meter = CostMeter()
        for spec, draw, spans in visits:
            cancel_point()
            drawn, split = job.request.draws[draw], job.request.tensors[spec].split
            if split and not isinstance(drawn, Randperm):
                by_kernel = is_worth_a_kernel(drawn.numel) and probes.expects_kernel(drawn)
                self._bands[spec] = bands_of(spans, drawn.resolved_dtype.byte_length, by_kernel)
            is_shard = split is not None and split.take is not None
            meter.add(drawn, self._places[draw], spans, self._bands.get(spec, []), is_shard)
        self.cost = meter.total

    def source(self, spec: int, draw: int) -> Source:
        drawn = self._request.draws[draw]
        source_of_pass = partial(self._source_of_pass, drawn.underlying, self._places[draw])
        if isinstance(drawn, TruncNormal):
            source = truncated(drawn, source_of_pass)
        else:
            source = source_of_pass(0)
        if bands := self._bands.get(spec):
            return from_bands(source, bands, drawn.resolved_dtype.byte_length)
        return source

    def _source_of_pass(self, drawn: Draw, place: Place, number: int) -> Source:
        layout, start = place.layout, place.start.after(place.layout, number)
        seed = (self._request.seed or 0) if place.seed is None else place.seed
        use_kernel = is_worth_a_kernel(layout.numbers) and probes.has_kernel(drawn)
        if layout.numbers <= _FEW_NUMBERS and not (start.word or use_kernel):
            return first_draw(drawn, layout, seed)
        located = Located(drawn, layout, start, self._stream(seed))
        return draw_source(located, self._token, use_kernel)

    def _stream(self, seed: int) -> Stream:
        if (stream := self._streams.get(seed)) is None:
            if len(self._streams) >= STREAMS_KEPT:
                self._streams.clear()
            stream = self._streams[seed] = Stream(seeded(seed))
        return stream
