"""Putting together the source of any spec: its op or its original, and then its edits."""

import torch

from tensorwell_app.engine.edits import Edit, cast, overwriting
from tensorwell_app.engine.factories import factory
from tensorwell_app.engine.generators import Generator
from tensorwell_app.engine.sources import Source
from tensorwell_schemas.request import TensorRequest


class SpecSources:
    """Builds the sources of one reader.

    Building can be slow, so the factory and the overwrites of a spec that is copied are cached.
    """

    def __init__(self, request: TensorRequest, generator: Generator, device: torch.device) -> None:
        self._request, self._generator, self._device = request, generator, device
        self._factories: dict[int, Source] = {}
        self._overwrites: dict[int, Edit] = {}

    def source(self, index: int) -> Source:
        """The source of spec `index`. Only one thread may use it."""
        specs, chain = self._request.tensors, self._request.chains.get(index, (index,))
        if specs[chain[0]].is_random:
            source = self._generator.source(index, chain[0])
        else:
            source = self._factories.get(chain[0]) or factory(specs[chain[0]], self._device)
            if chain[0] != index:
                self._factories[chain[0]] = source
        dtype = specs[chain[0]].resolved_dtype
        for link in chain:
            spec = specs[link]
            if spec.resolved_dtype is not dtype:
                source, dtype = cast(source, dtype, spec, self._device), spec.resolved_dtype
            if spec.overwrite:
                edit = self._overwrites.get(link) or overwriting(spec, self._device)
                if link != index:
                    self._overwrites[link] = edit
                source = edit(source)
        return source
