"""Making a request, and comparing it with the tensors a block at a time."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any

import numpy as np
from torch import Tensor

from tensorwell._record.elements import bytes_of, dtype_name
from tensorwell._requests.makers import Cursor, Maker


def differing(request: Mapping[str, Any], tensors: Mapping[str, Tensor], maker: Maker) -> list[str]:
    """The names of the tensors that the request does not give bit for bit."""
    plan, same = maker.plan(request), set()
    with closing(Cursor(maker)) as cursor:
        for made in sorted(plan.tensors, key=lambda made: made.offset):
            tensor = tensors[made.name]
            layout = dtype_name(tensor.dtype), tuple(tensor.shape), tensor.nbytes
            blocks = cursor.range(plan, made.offset, made.offset + made.length)
            if (made.dtype, made.shape, made.length) == layout and _holds(tensor, blocks):
                same.add(made.name)
    return [name for name in tensors if name not in same]


def _holds(tensor: Tensor, blocks: Iterable[memoryview]) -> bool:
    rest = bytes_of(tensor)
    for block in blocks:
        if not np.array_equal(np.frombuffer(block, np.uint8), rest[: len(block)]):
            return False
        rest = rest[len(block) :]
    return not len(rest)
