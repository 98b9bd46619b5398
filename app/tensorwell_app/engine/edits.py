"""Changing a source's elements on their way out: a copy's cast, and `overwrite`."""

from bisect import bisect_right
from collections.abc import Callable

import torch
from torch import Tensor

from tensorwell_app.engine.encoding import TORCH, WORDS, for_one_rounding, literals, store, wrapped
from tensorwell_app.engine.sources import Source, elements_per_step, in_steps, indices
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.formats import FloatFormat
from tensorwell_schemas.patches import Patch
from tensorwell_schemas.spec import Spec

Edit = Callable[[Source], Source]

# If a patch meets more overwrite ranges than this, they are set in one pass instead of one by one.
_FEW_RANGES = 16


def cast(source: Source, original: DType, spec: Spec, device: torch.device) -> Source:
    """Cast a source's elements from the real float dtype `original` to the spec's dtype."""
    number = spec.resolved_dtype.number
    assert isinstance(number, FloatFormat)
    word, nan = WORDS[number.bits // 8], wrapped(number.nan_bits, number.bits)

    def fill(patch: Patch, out: Tensor) -> None:
        numbers = torch.empty(patch.size, dtype=TORCH[original], device=device)
        source(patch, numbers.view(torch.uint8))
        numbers = for_one_rounding(numbers, spec) if original is DType.FLOAT64 else numbers.float()
        store(numbers, spec, out)
        # The sum is NaN if any element is, and is far quicker than a mask.
        if numbers.sum().isnan():
            out.view(word).masked_fill_(numbers.isnan(), nan)

    return in_steps(fill, 4 * elements_per_step(device))


def overwriting(spec: Spec, device: torch.device) -> Edit:
    ranges = spec.overwrite or []
    starts, stops = [each.start for each in ranges], [each.stop for each in ranges]
    words = literals([each.fill_value for each in ranges], spec).to(device)
    edges = torch.tensor([starts, stops], device=device)

    def set_many(patch: Patch, out: Tensor) -> None:
        index, elements = indices(patch, device), out.view(words.dtype).view(patch.size, -1)
        latest = torch.searchsorted(edges[0], index, right=True).sub_(1)
        inside = (latest >= 0) & (index < edges[1][latest])
        torch.where(inside[:, None], words[latest], elements, out=elements)

    def edit(source: Source) -> Source:
        def fill(patch: Patch, out: Tensor) -> None:
            source(patch, out)
            met = range(bisect_right(stops, patch.first), bisect_right(starts, patch.last))
            if len(met) > _FEW_RANGES:
                in_steps(set_many, elements_per_step(device))(patch, out)
                return
            for k in met:
                elements = out.view(words.dtype).view(patch.size, -1)
                elements[patch.count_before(starts[k]) : patch.count_before(stops[k])] = words[k]

        return fill

    return edit
