"""`record`. torch and the engine are imported only when it runs."""

from collections.abc import Callable
from typing import Any

from tensorwell._errors import require
from tensorwell._requests.makers import Maker


def record(
    build: Callable[[], object], seed: int = 0, *, using: Maker | None = None
) -> dict[str, Any]:
    """The request for the tensors that `build()` returns after `torch.manual_seed(seed)`.

    `build` returns a module, whose `state_dict` is taken, a tensor, or a dict, tuple or list of
    tensors. The request is proved by making it and comparing every bit, in this process unless
    `using` is a `Client`.

    A tensor that no op can say goes in as `bytes` and is listed on standard error. Past 8 MiB of
    those, a `TensorwellError` names them. torch's generators are left as they were.
    """
    require("torch", "to record")
    from tensorwell._record.recorder import request_for

    return request_for(build, seed, using)
