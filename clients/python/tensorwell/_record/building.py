"""Running the caller's code, and checking what it returns."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager

import torch
from torch import Tensor

from tensorwell._errors import InvalidRequestError, TensorwellError
from tensorwell._record.elements import obstacle_in
from tensorwell._record.seeding import seeded
from tensorwell._record.zeroing import numpy_zeroed
from tensorwell._terminal.code import summary_of


def run(
    build: Callable[[], object], seed: int, tracer: AbstractContextManager[object]
) -> dict[str, Tensor]:
    """The tensors by name, detached and on the CPU."""
    _check_callable(build)
    try:
        with seeded(seed), numpy_zeroed(), tracer:
            built = build()
            if isinstance(built, torch.nn.Module):
                built = built.state_dict()
    except (Exception, SystemExit) as error:
        raise TensorwellError(f"the recorded code raised {summary_of(error)}") from error
    if not (named := _named(built)):
        raise _refusal("the code returned no tensors")
    return {name: _checked(name, tensor) for name, tensor in named.items()}


def _named(built: object) -> Mapping[str, object]:
    if isinstance(built, Mapping):
        return built
    if isinstance(built, Tensor):
        return {"output": built}
    if isinstance(built, tuple | list):
        names = getattr(built, "_fields", map(str, range(len(built))))
        return dict(zip(names, built, strict=True))
    raise _refusal(
        "the code must return a module, a tensor, or a dict, tuple or list of tensors, "
        f"not {type(built).__name__}"
    )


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
