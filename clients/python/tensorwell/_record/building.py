"""Running the caller's code, and checking what it returns."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

import torch
from torch import Tensor

from tensorwell._errors import InvalidRequestError, TensorwellError
from tensorwell._record.elements import obstacle_in
from tensorwell._record.zeroing import numpy_zeroed
from tensorwell._terminal.code import summary_of


def run(
    build: Callable[[], object], seed: int, tracer: AbstractContextManager[object]
) -> dict[str, Tensor]:
    """The tensors by name, detached and on the CPU."""
    _check_callable(build)
    # The count includes GPUs whose driver is too old, and asking for their state would raise.
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    with torch.random.fork_rng(devices=range(gpus)):
        torch.manual_seed(seed)
        try:
            with numpy_zeroed(), tracer:
                built = build()
                if isinstance(built, torch.nn.Module):
                    built = built.state_dict()
        except (Exception, SystemExit) as error:
            raise TensorwellError(f"the recorded code raised {summary_of(error)}") from error
    if not isinstance(built, Mapping):
        kind = type(built).__name__
        raise _refusal(f"the code must return a module or a dict of tensors, not {kind}")
    if not built:
        raise _refusal("the code returned no tensors")
    return {name: _checked(name, tensor) for name, tensor in built.items()}


def _refusal(detail: str) -> InvalidRequestError:
    return InvalidRequestError(detail, "invalid_request")


def _check_callable(build: object) -> None:
    if isinstance(build, torch.nn.Module):
        raise _refusal("this module is already built; give a function that builds it")
    if not callable(build):
        raise _refusal(f"this {type(build).__name__} is not callable; give a function or a class")
    try:
        inspect.signature(build).bind()
    except TypeError as error:
        raise _refusal(f"the code is called with no arguments, but is {error}") from None
    except ValueError:
        pass  # A built-in may have no signature, and then only the call can tell.


def _checked(name: object, tensor: object) -> Tensor:
    if not isinstance(name, str) or name in ("", "__metadata__"):
        raise _refusal(f"{name!r} cannot name a tensor in a safetensors file")
    if not isinstance(tensor, Tensor):
        raise _refusal(f"{name!r} must be a tensor, not {type(tensor).__name__}")
    if obstacle := obstacle_in(tensor):
        raise _refusal(f"{name!r} {obstacle}")
    return tensor.detach().cpu()
