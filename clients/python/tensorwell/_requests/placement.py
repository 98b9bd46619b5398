"""Where a fetched tensor is put."""

from typing import Any, TypedDict


class Placement(TypedDict, total=False):
    """torch's arguments for a tensor in this process. They apply in `Tensor.torch`."""

    device: Any
    requires_grad: bool
    pin_memory: bool
    memory_format: Any
    layout: Any
    out: Any
