"""Watching a run choose among scores, as a router chooses among experts.

Rounding may tip a near tie, and the row is then computed by other weights. That is no measure of
rounding, so later runs are made to choose as the first did, and the near ties are noted.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

_LARGEST = {"topk": True, "argmax": True, "max": True, "argmin": False, "min": False}
_DISPATCHING = ("nonzero", "argwhere", "argsort", "sort", "bincount")
# A gap is a near tie if it is within this many times its error in torch's own run. Long sums, in
# whatever order a port makes them, add to the error in float32 alone.
_NEAR = {torch.float32: 30, torch.bfloat16: 6, torch.float16: 6}


class Decision(NamedTuple):
    indices: torch.Tensor
    """As torch gave them."""
    shape: torch.Size
    """That of the scores."""
    border: torch.Tensor
    """For each row, the places of the last score that was chosen and the first that was not."""
    gaps: torch.Tensor
    """How far apart those two were."""


class Routing(TorchFunctionMode):
    """Records decisions or, given those of an earlier run, repeats them."""

    def __init__(self, dtype: torch.dtype, earlier: Sequence[Decision] | None) -> None:
        super().__init__()
        self._dtype, self._earlier = dtype, earlier
        self.decisions: list[Decision] = []
        self.near_ties: list[list[int]] = []
        """The rows, for each decision that was repeated."""
        self.depth = 0
        """How many calls of modules are under way."""
        self._dispatcher: int | None = None

    def leave_module(self) -> bool:
        """Whether the module that now returns was given only the rows that were routed to it."""
        if self._dispatcher == self.depth:
            self._dispatcher = None
        self.depth -= 1
        return self._dispatcher is not None

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        result = func(*args, **kwargs)
        if name in _LARGEST and args and _chooses_in_rows(name, args, kwargs):
            largest = args[3] if name == "topk" and args[3:] else _LARGEST[name]
            return self._decide(args[0], result, kwargs.get("largest", largest))
        dispatches = name in _DISPATCHING or (name == "where" and len(args) + len(kwargs) == 1)
        if dispatches and self.decisions and self._dispatcher is None:
            self._dispatcher = self.depth
        return result

    def _decide(self, scores: torch.Tensor, result: Any, largest: bool) -> Any:
        indices = result if isinstance(result, torch.Tensor) else result.indices
        rows = scores.reshape(-1, scores.shape[-1]).double()
        if not 0 < (count := indices.numel() // len(rows)) < rows.shape[1]:
            return result
        if self._earlier is None:
            border = rows.topk(count + 1, largest=largest).indices[:, -2:]
            gaps = rows.gather(1, border).diff()[:, 0]
            self.decisions.append(Decision(indices.clone(), scores.shape, border, gaps))
            return result
        due = self._earlier[len(self.decisions) :][:1]
        if not due or (due[0].shape, due[0].indices.shape) != (scores.shape, indices.shape):
            raise RuntimeError("it takes another path through the model")
        self.decisions.append(decision := due[0])
        self.near_ties.append(self._near_ties(decision, rows))
        indices = decision.indices.clone()
        if isinstance(result, torch.Tensor):
            return indices
        values = scores.gather(-1, indices.reshape(*scores.shape[:-1], count))
        return type(result)((values.reshape(indices.shape), indices))

    def _near_ties(self, decision: Decision, rows: torch.Tensor) -> list[int]:
        pair = rows.gather(1, decision.border).nan_to_num(0, 0, 0)
        errors = (pair.diff()[:, 0] - decision.gaps).nan_to_num(0, 0, 0)
        least = pair[:, 0].abs() * torch.finfo(self._dtype).eps / 4
        noise = least.clamp(min=errors.square().mean().sqrt()).maximum(errors.abs() / 2)
        return (decision.gaps.abs() <= _NEAR[self._dtype] * noise).nonzero()[:, 0].tolist()


def _chooses_in_rows(name: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bool:
    scores, (place, default) = args[0], (2, -1) if name == "topk" else (1, None)
    dim = args[place] if args[place:] else kwargs.get("dim", default)
    is_last = isinstance(dim, int) and dim in (-1, scores.ndim - 1)
    return bool(is_last and scores.is_floating_point() and scores.ndim and scores.numel())
