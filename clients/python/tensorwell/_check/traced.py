"""Which of a trace's tensors a port has."""

from itertools import dropwhile

from tensorwell._check.operands import Side
from tensorwell._check.pairing import Operands
from tensorwell._errors import MalformedFileError, UsageError, some
from tensorwell._storage.traces import INPUT_PREFIX, Trace


def part_of_trace(actual: Operands, expected: Operands, side: Side, trace: Trace) -> Operands:
    """Those of `expected` that the port has, in the order of the run, with or without a batch."""
    order = [tensor.name for tensor in trace.tensors]
    if sorted(order) != sorted(side.operands):
        raise MalformedFileError("the trace's metadata does not list its tensors; make it again")
    outputs = [name for name in order if not name.startswith(INPUT_PREFIX)]
    if unknown := [name for name in actual if name not in expected]:
        raise UsageError(
            f"the trace has no tensor named {some(unknown, 4)}; its outputs are "
            f"{some(outputs, 4)}, and --rename rewrites the port's names"
        )
    if actual.keys().isdisjoint(outputs):
        raise UsageError(f"the port has none of the trace's outputs, which are {some(outputs, 4)}")
    shared = {name: expected[name] for name in order if name in actual}
    for name, theirs in shared.items():
        if _unbatched(shape := actual[name].value_shape) == _unbatched(theirs.shape):
            shared[name] = theirs._replace(shape=shape)
    return shared


def _unbatched(shape: tuple[int, ...]) -> list[int]:
    return [*dropwhile(lambda size: size == 1, shape)]
