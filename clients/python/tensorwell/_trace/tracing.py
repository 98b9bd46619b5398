"""`trace`. torch is imported only when it runs."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tensorwell._errors import UsageError, require
from tensorwell._patterns import Patterns, compiled
from tensorwell._storage.file_output import FileOutput
from tensorwell._storage.files import StrPath
from tensorwell._storage.replacing import real_path
from tensorwell._storage.traces import TRACE_KEY

if TYPE_CHECKING:
    from torch.nn import Module


def trace(
    module: "Module",
    inputs: object,
    path: StrPath,
    *,
    only: Patterns = (),
    weights: StrPath | None = None,
    seed: int = 0,
    force: bool = False,
) -> list[str]:
    """Save what every submodule gives for `inputs`, for `check` to hold a port to.

    `inputs` is a dict, a tuple or a tensor. Copies of the module run in evaluation mode, in
    float64, float32, bfloat16 and float16, so the module and torch's generators stay as they were.
    A dtype in which it cannot run is logged as a warning. Returns the tensors' names, in order.

    `only` keeps the inputs, and the outputs whose names match a pattern. `weights` is a file for
    the state dict. `seed` is for a module that draws numbers as it runs.

    >>> trace(torch.nn.Sequential(torch.nn.Linear(4, 4)), torch.randn(2, 4), "trace.safetensors")
    ['input:input', '0', 'output']
    """
    return Tracer(path, weights, only, force).write(module, inputs, seed)


class Tracer:
    """Made before the model is loaded, so that a wrong path or pattern is refused at once."""

    def __init__(
        self,
        path: StrPath,
        weights: StrPath | None,
        only: Patterns,
        force: bool,
        sources: Iterable[Path] = (),
    ) -> None:
        require("torch", "to trace")
        self._only, sources = compiled("only", only), list(sources)
        self._trace = FileOutput(path, force=force, inputs=sources)
        self._weights = FileOutput(weights, force=force, inputs=sources) if weights else None
        if weights and real_path(weights) == real_path(path):
            raise UsageError(f"{path}: the trace and the weights need a file each")

    def write(self, module: "Module", inputs: object, seed: int) -> list[str]:
        from tensorwell._trace.measuring import measure
        from tensorwell._trace.saving import TensorFile

        tensors, described = measure(module, inputs, self._only, seed)
        file = TensorFile(tensors, {TRACE_KEY: described.model_dump_json(exclude_defaults=True)})
        if self._weights:
            self._weights.copy(TensorFile(module.state_dict(), {}))
        self._trace.copy(file)
        return list(tensors)
