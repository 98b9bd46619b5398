"""Running a module in float64 for its values, and in three precisions for their rounding errors."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress

import torch

from tensorwell._errors import LOGGER, TensorwellError, UsageError, some
from tensorwell._patterns import quoted
from tensorwell._storage.traces import EPS, INPUT_PREFIX, Choice, Precision, Trace
from tensorwell._terminal.code import summary_of
from tensorwell._trace.arguments import Arguments, arguments_for
from tensorwell._trace.attention import RoundedScores
from tensorwell._trace.casting import float64_throughout
from tensorwell._trace.reference import Reference
from tensorwell._trace.routing import Routing
from tensorwell._trace.running import run

_DTYPES = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
_MORE_THAN_ROUNDING = 1e-3
"""No model that can be checked in float32 has such an error there."""

_log = logging.getLogger(LOGGER)


def measure(
    module: object, inputs: object, only: Sequence[re.Pattern[str]], seed: int
) -> tuple[dict[str, torch.Tensor], Trace]:
    """The tensors to store, in order, and their metadata."""
    if not isinstance(module, torch.nn.Module):
        raise UsageError(f"the model must be a torch.nn.Module, not {type(module).__name__}")
    runs = _first_runs(module, arguments_for(module, inputs), only, seed)
    for pattern in only:
        if not any(map(pattern.search, runs.names)):
            raise UsageError(f"only: {quoted(pattern)} matches none of {some(runs.names)}")
    if all(name.startswith(INPUT_PREFIX) for name in runs.references):
        raise UsageError("there is nothing to trace: no module gave a tensor")
    for precision in EPS:
        runs.compare(precision)
        runs.warn_of_gaps(precision)
    described = [reference.described for reference in runs.references.values()]
    tensors = {each.name: runs.references.pop(each.name).stored() for each in described}
    return tensors, Trace(version=1, tensors=described)


class _Runs:
    """A first run, whose tensors are kept, and the runs that are compared with it."""

    def __init__(
        self,
        module: torch.nn.Module,
        arguments: Arguments,
        only: Sequence[re.Pattern[str]],
        seed: int,
        dtype: torch.dtype,
        widen: bool = False,
    ) -> None:
        self._module, self._arguments, self._only, self._seed = module, arguments, only, seed
        self._dtype, self._routing = dtype, Routing(dtype, None)
        self._choices: list[Choice] = []
        self._failures: dict[Precision, str | None] = {}
        self.names: list[str] = []
        """Those that `only` leaves out too."""
        self.references: dict[str, Reference] = {}
        context = float64_throughout() if widen else None
        run(module, arguments, dtype, seed, self._routing, self._keep, context)

    def _keep(self, name: str, tensor: torch.Tensor, is_routed: bool) -> None:
        self.names.append(name)
        is_input = name.startswith(INPUT_PREFIX)
        if self._only and not (is_input or any(pattern.search(name) for pattern in self._only)):
            return
        if name in self.references:
            raise ValueError(f"two tensors would be named {name!r}")
        reference = self.references[name] = Reference(name, tensor)
        described, decisions = reference.described, self._routing.decisions
        for decision in decisions[len(self._choices) :]:
            self._choices.append(choice := Choice(rows=len(decision.gaps), near_ties={}))
            described.choices.append(choice)
        if is_routed:
            described.role = "routed"
        elif decisions and tensor.shape == decisions[-1].indices.shape:
            is_one_each = tensor.numel() == len(decisions[-1].gaps)
            described.role = None if is_one_each else "chosen"

    def compare(self, precision: Precision) -> None:
        """Measure the rounding errors, as far as the module runs. A second call does nothing."""
        dtype = getattr(torch, precision)
        if precision in self._failures:
            return
        if torch.finfo(dtype).eps <= torch.finfo(self._dtype).eps:
            self._failures[precision] = "no more precise run to compare with"
            return

        def watch(name: str, tensor: torch.Tensor, _: bool) -> None:
            if name in self.references:
                self.references[name].measure(tensor, precision)

        routing, self._failures[precision] = Routing(dtype, self._routing.decisions), None
        context = RoundedScores() if dtype.itemsize == 2 else None
        try:
            run(self._module, self._arguments, dtype, self._seed, routing, watch, context)
        except Exception as error:
            self._failures[precision] = f"the model raised {summary_of(error)}"
        for choice, rows in zip(self._choices, routing.near_ties, strict=False):
            choice.near_ties[precision] = rows

    def agrees_with_float32(self) -> bool:
        self.compare("float32")
        errors = (each.described.rounding.get("float32", 0) for each in self.references.values())
        return max(errors, default=0) < _MORE_THAN_ROUNDING and not self._gaps("float32")

    def warn_of_gaps(self, precision: Precision) -> None:
        if gaps := self._gaps(precision):
            _log.warning(
                "no rounding error in %s for %d of %d tensors, from %r on, so a %s port cannot be "
                "judged there: %s",
                *(precision, len(gaps), len(self.references), gaps[0], precision),
                self._failures[precision] or "torch's run overflows, or gives other tensors",
            )

    def _gaps(self, precision: Precision) -> list[str]:
        return [
            name
            for name, reference in self.references.items()
            if reference.is_measurable and precision not in reference.described.rounding
        ]


def _first_runs(
    module: torch.nn.Module, arguments: Arguments, only: Sequence[re.Pattern[str]], seed: int
) -> _Runs:
    """The most precise run that the module can make."""
    widened = None
    # Code may depend on float32's own rounding, as when it floors a logarithm, or on its bits.
    with suppress(Exception):
        widened = _Runs(module, arguments, only, seed, torch.float64, widen=True)
        if widened.agrees_with_float32():
            return widened
    failures: dict[torch.dtype, str] = {}
    for dtype in _DTYPES:
        try:
            runs = _Runs(module, arguments, only, seed, dtype)
        except Exception as error:
            if widened:
                return widened
            failures[dtype] = summary_of(error)
            continue
        if failures:
            name, reason = str(dtype).removeprefix("torch."), failures[torch.float64]
            _log.warning("the trace holds the %s run: in float64 the model raised %s", name, reason)
        return runs
    raise TensorwellError(f"the model runs in no dtype; in float32: {failures[torch.float32]}")
