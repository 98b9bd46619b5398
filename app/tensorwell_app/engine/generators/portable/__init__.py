"""`"rng": "portable"`: each element is a function of seed, stream and index, on any device."""

import torch
from torch import Tensor

from tensorwell_app.engine.encoding import from_numbers, numbers_per_element, store, unwrapped
from tensorwell_app.engine.generators.interface import Generator, Job
from tensorwell_app.engine.generators.portable import fused, kernels, tensor_ops
from tensorwell_app.engine.generators.portable.rules import (
    Integers,
    Key,
    Rule,
    drawn_as,
    key_of,
    rule_of,
)
from tensorwell_app.engine.narrowing import Storage, narrowed
from tensorwell_app.engine.sources import Source, elements_per_step, in_steps, is_worth_a_kernel
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.ops import Draw
from tensorwell_schemas.patches import Patch


class Portable(Generator):
    def __init__(self, job: Job) -> None:
        self._request, self._device = job.request, job.device

    def source(self, spec: int, draw: int) -> Source:
        drawn = self._request.draws[draw]
        rule, key = rule_of(drawn), key_of(drawn, self._request.seed or 0)
        if self._device.type == "cpu":
            return by_kernel(drawn, rule, key)
        return on_gpu(drawn, rule, key, self._device)


def on_gpu(spec: Draw, rule: Rule, key: Key, device: torch.device) -> Source:
    if device in fused.trusted and fused.variant_of(spec, rule):
        return fused.source(spec, rule, key, device)
    if is_worth_a_kernel(spec.numel):
        return by_tensor_ops(spec, rule, key, device)
    source = by_kernel(spec, rule, key)

    # One upload is quicker than the hundred or more launches that torch operations take.
    def fill(patch: Patch, out: Tensor) -> None:
        source(patch, made := torch.empty(len(out), dtype=torch.uint8))
        out.copy_(made)

    return fill


def by_kernel(spec: Draw, rule: Rule, key: Key) -> Source:
    made_as = DType.UINT64 if _greatest(rule) >= 2**63 else drawn_as(rule)
    dtype = narrowed(made_as, spec.resolved_dtype)
    return from_numbers(spec, dtype, kernels.numbers(rule, key, Storage.of(dtype, made_as)))


def by_tensor_ops(spec: Draw, rule: Rule, key: Key, device: torch.device) -> Source:
    each = numbers_per_element(spec, drawn_as(rule))

    def fill(patch: Patch, out: Tensor) -> None:
        numbers = tensor_ops.numbers(rule, key, patch.scaled(each), device)
        store(unwrapped(numbers, _greatest(rule), spec), spec, out)

    return in_steps(fill, elements_per_step(device))


def _greatest(rule: Rule) -> int:
    """The largest integer that the rule gives, where that could pass int64."""
    return rule.low + rule.choices - 1 if isinstance(rule, Integers) else 0
