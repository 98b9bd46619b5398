"""The steps of a recording: run the code, describe its tensors, write the request and prove it."""

from collections.abc import Callable
from typing import Any

from tensorwell._errors import TensorwellError, translated
from tensorwell._record.assembly import assemble
from tensorwell._record.building import run
from tensorwell._record.describing import describe
from tensorwell._record.literals import Literals
from tensorwell._record.proof import differing
from tensorwell._record.recipes import Literal, Repeat
from tensorwell._record.tracing import Tracer
from tensorwell._requests.makers import InstalledEngine, Maker
from tensorwell_schemas.parsing import validate_request


def request_for(build: Callable[[], object], seed: int, maker: Maker | None) -> dict[str, Any]:
    seed, maker, tracer = _checked(seed), maker or InstalledEngine(), Tracer()
    tensors = run(build, seed, tracer)
    recipes = describe(tensors, tracer.catalogue)
    while True:
        literals = Literals(tensors, recipes, tracer.history)
        literals.check_size()
        request = assemble(tensors, recipes, seed)
        wrong = differing(request, tensors, maker)
        if not wrong:
            literals.report()
            return request
        # A repeat is wrong only because its original is, so mending the original mends it.
        mendable = [name for name in wrong if not isinstance(recipes[name], Literal | Repeat)]
        if not mendable:
            raise TensorwellError(f"{wrong[0]!r} was not made bit for bit, even from its own bytes")
        for name in mendable:
            recipes[name] = Literal("the nearest op gave other bits")


def _checked(seed: int) -> int:
    """The seed as torch keeps it, with negatives wrapped."""
    with translated():
        probe = {"seed": str(seed), "tensors": [{"name": "x", "op": "zeros", "shape": []}]}
        return (validate_request(probe).seed or 0) % 2**64
