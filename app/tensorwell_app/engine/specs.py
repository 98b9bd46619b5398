"""Putting together the source of any spec: its op or its originals, and then its edits."""

import torch

from tensorwell_app.engine.edits import Edit, cast, overwriting
from tensorwell_app.engine.factories import factory
from tensorwell_app.engine.generators import Generator
from tensorwell_app.engine.joins import joined
from tensorwell_app.engine.sources import Source
from tensorwell_schemas.plan import ResolvedPlan
from tensorwell_schemas.spec import Spec


class SpecSources:
    """Builds the sources of one reader.

    Building can be slow, so the factory and the overwrites of a spec that is copied are cached.
    """

    def __init__(self, plan: ResolvedPlan, generator: Generator, device: torch.device) -> None:
        self._request, self._revision = plan.request, plan.revision
        self._generator, self._device = generator, device
        self._factories: dict[int, Source] = {}
        self._overwrites: dict[int, Edit] = {}

    def source(self, index: int) -> Source:
        """The source of spec `index`. Only one thread may use it."""
        return self._source(index, index)

    def _source(self, index: int, wanted: int) -> Source:
        """The source of spec `index`, which is the file's spec `wanted` or a piece of it."""
        specs, links = self._request.tensors, self._request.links
        chain = links.chains.get(index, (index,))
        if specs[chain[0]].is_random:
            source = self._generator.source(wanted, chain[0])
        elif join := links.joins.get(chain[0]):
            source = joined(join, lambda piece: self._source(piece, wanted))
        else:
            source = self._factories.get(chain[0]) or factory(self._spec(chain[0]), self._device)
            if chain[0] != wanted:
                self._factories[chain[0]] = source
        dtype = specs[chain[0]].resolved_dtype
        for link in chain:
            spec = self._spec(link)
            if spec.resolved_dtype is not dtype:
                source, dtype = cast(source, dtype, spec, self._device), spec.resolved_dtype
            if spec.overwrite:
                edit = self._overwrites.get(link) or overwriting(spec, self._device)
                if link != wanted:
                    self._overwrites[link] = edit
                source = edit(source)
        return source

    def _spec(self, index: int) -> Spec:
        spec = self._request.tensors[index]
        return spec if spec.revision == self._revision else spec.as_of(self._revision)
