"""Copies of a module and its inputs in another precision."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tensorwell._storage.traces import MASKED

_WIDER = {torch.float32: torch.float64, torch.complex64: torch.complex128}


def cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """A copy, in which a mask holds the new dtype's minimum."""
    tensor = tensor.detach()
    if tensor.is_complex():
        return tensor.to(torch.complex128 if dtype is torch.float64 else torch.complex64, copy=True)
    if not tensor.is_floating_point():
        return tensor.clone()
    result, mask = tensor.to(dtype, copy=True), MASKED * torch.finfo(tensor.dtype).min
    if tensor.numel() and tensor.itemsize > 1 and not tensor.min() > mask:
        result[(tensor <= mask) & tensor.isfinite()] = torch.finfo(dtype).min
    return result


def module_in(module: torch.nn.Module, dtype: torch.dtype) -> torch.nn.Module:
    """A copy in evaluation mode. Each weight is cast as it is copied, so it is read once."""
    copies: dict[int, Any] = {}
    for weight in module.parameters():
        data = weight.detach()
        data = data.to(dtype, copy=True) if data.is_floating_point() else cast(data, dtype)
        copies[id(weight)] = torch.nn.Parameter(data, requires_grad=False)
    for part in module.modules():
        for value in (*part.buffers(recurse=False), *vars(part).values()):
            if isinstance(value, torch.Tensor) and id(value) not in copies:
                copies[id(value)] = cast(value, dtype)
    result = copy.deepcopy(module, copies).eval()
    for part in result.modules():
        # transformers' grouped kernel for experts has no float64.
        if choose := getattr(part, "set_experts_implementation", None):
            choose("eager")
    return result


@contextmanager
def float64_throughout() -> Iterator[None]:
    """Gives float64 to code that asks for float32, as norms and rotary embeddings often do.

    Such a step would otherwise round alike in both runs, and seem to have no rounding error.
    """
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with _Widening():
            yield
    finally:
        torch.set_default_dtype(default)


class _Widening(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func is torch.Tensor.float:
            func = torch.Tensor.double
        return func(*map(_wider, args), **{k: _wider(v) for k, v in (kwargs or {}).items()})


def _wider(value: object) -> object:
    return _WIDER.get(value, value) if isinstance(value, torch.dtype) else value
