"""Zeros in the place of uninitialised memory, since a request is made to be shared."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor


def zeroed(call: str, arguments: Mapping[str, Any], run: Callable[[], Any]) -> Any:
    """The result of one torch call, with zeros in any memory that it allocates and leaves unset."""
    resized = arguments.get("self") if call.startswith("resize") else None
    is_in_place = call.endswith("_") and _is_dense(resized)
    kept = resized.untyped_storage().nbytes() if resized is not None and is_in_place else 0
    result = run()
    if ("empty" in call.split("_") or is_in_place) and _is_dense(result):
        result.untyped_storage()[kept:].fill_(0)
    return result


def _is_dense(value: object) -> bool:
    return isinstance(value, Tensor) and not value.is_meta and str(value.layout) == "torch.strided"


@contextmanager
def numpy_zeroed() -> Iterator[None]:
    """Make `np.empty` and `np.empty_like` give zeros, since torch cannot see NumPy allocate."""
    originals: dict[str, Any] = {"empty": np.empty, "empty_like": np.empty_like}

    def allocated(allocate: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        array = allocate(*args, **kwargs)
        if type(array) is np.ndarray and array.dtype.kind in "biufc":
            array.fill(0)
        return array

    vars(np).update({name: partial(allocated, each) for name, each in originals.items()})
    try:
        yield
    finally:
        vars(np).update(originals)
