"""`"rng": "portable"`: each element is a function of seed, stream and index, on any device."""

import torch
from torch import Tensor

from tensorwell_app.engine.encoding import TORCH, store, unwrapped
from tensorwell_app.engine.portable import tensor_ops
from tensorwell_app.engine.portable.rules import Integers, Key, Rule, drawn_as, key_of, rule_of
from tensorwell_app.engine.sources import Source, grain, in_grains
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.ops import Draw
from tensorwell_schemas.plan import Patch


def portable(spec: Draw, request_seed: int, device: torch.device) -> Source:
    rule, key = rule_of(spec), key_of(spec, request_seed)
    if device.type == "cpu":
        return by_kernel(spec, rule, key)
    return by_tensor_ops(spec, rule, key, device)


def by_kernel(spec: Draw, rule: Rule, key: Key) -> Source:
    from tensorwell_app.engine.portable.kernel import fused  # numba is slow to import.

    kernel, drawn, lanes = fused(rule, key), drawn_as(rule), _lanes(spec, rule)
    if (drawn, lanes) == (spec.element.component, spec.element.lanes):
        return lambda patch, out: kernel(_of_numbers(patch, lanes), out.numpy())

    def fill(patch: Patch, out: Tensor) -> None:
        numbers = torch.empty(patch.size * lanes, dtype=TORCH[drawn])
        kernel(_of_numbers(patch, lanes), numbers.view(torch.uint8).numpy())
        _store(numbers, spec, rule, out)

    return in_grains(fill, grain(torch.device("cpu")))


def by_tensor_ops(spec: Draw, rule: Rule, key: Key, device: torch.device) -> Source:
    lanes = _lanes(spec, rule)

    def fill(patch: Patch, out: Tensor) -> None:
        _store(tensor_ops.numbers(rule, key, _of_numbers(patch, lanes), device), spec, rule, out)

    return in_grains(fill, grain(device))


def _lanes(spec: Draw, rule: Rule) -> int:
    return 1 if drawn_as(rule) is DType.INT64 else spec.element.lanes


def _of_numbers(patch: Patch, lanes: int) -> Patch:
    return Patch(patch.first * lanes, patch.rows, patch.run * lanes, patch.stride * lanes)


def _store(numbers: Tensor, spec: Draw, rule: Rule, out: Tensor) -> None:
    if isinstance(rule, Integers):
        numbers = unwrapped(numbers, rule.low + rule.choices - 1, spec)
    store(numbers, spec, out)
