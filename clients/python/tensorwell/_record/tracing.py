"""Watching every torch call that the code makes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tensorwell._record.catalogue import Catalogue
from tensorwell._record.draws import DrawCall, Drawn, fields_of, takes_pairs
from tensorwell._record.elements import obstacle_in
from tensorwell._record.history import History
from tensorwell._record.positions import Positions, State, state_of
from tensorwell._record.zeroing import zeroed

# The scale and the shift that each call applies, given its plain number.
_ARITHMETIC: dict[str, Callable[[float], tuple[float, float]]] = {
    "mul": lambda number: (number, 0),
    "div": lambda number: (1 / number if number else 0, 0),
    "add": lambda number: (1, number),
    "sub": lambda number: (1, -number),
}
_RAMPS: dict[str, dict[str, int | None]] = {
    "arange": {"start": 0, "end": None, "step": 1},
    "linspace": {"start": None, "end": None},
}


def _readable(values: Iterable[object]) -> list[Tensor]:
    return [v for v in values if isinstance(v, Tensor) and v.is_cpu and not obstacle_in(v)]


class Tracer(TorchDispatchMode):
    """Runs each torch call, and notes its draws, ramps and history."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.catalogue, self.history, self._positions = Catalogue(), History(), Positions()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise torch imports its compiler at the first call, which takes seconds.
        return False

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, torch._ops.OpOverload):
            return func(*args, **kwargs)
        call = func.overloadpacket.__name__
        # In inference mode a cast arrives as `to`, which counts as a view since it may not copy.
        if func.is_view and call != "to":
            return func(*args, **kwargs)
        names = (argument.name for argument in func._schema.arguments)
        arguments = {**dict(zip(names, args, strict=False)), **kwargs}
        generator = arguments.get("generator") or torch.default_generator
        is_random = torch.Tag.nondeterministic_seeded in func.tags
        before = state_of(generator) if is_random and generator.device.type == "cpu" else None
        # `_derived` reads the input, so it must run before an in-place call changes that.
        derived = self._derived(call, arguments)

        result = zeroed(call, arguments, lambda: func(*args, **kwargs))

        outputs = _readable(tree_leaves(result))
        self.history.note(call, _readable(tree_leaves(arguments)), outputs)
        # An optimiser's calls on lists of tensors change them and return nothing.
        if result is None and func._schema.is_mutable:
            for changed in _readable(tree_leaves(arguments.get("self"))):
                self.history.note(call, [changed], [changed])
        if not (outputs and outputs[0].numel()):
            return result
        if before:
            self._note_draw(call, arguments, outputs[0], before, state_of(generator))
        elif derived and derived.length == outputs[0].numel():
            self.catalogue.add(derived, outputs[0])
        elif call in _RAMPS:
            self._note_ramp(call, arguments, outputs[0].numel())
        return result

    def _note_draw(
        self, call: str, arguments: Mapping[str, Any], result: Tensor, before: State, after: State
    ) -> None:
        fields, length = fields_of(call, arguments), result.numel()
        in_pairs = bool(fields and takes_pairs(fields, result))
        is_regular = fields and not in_pairs and result.is_contiguous()
        kind = (repr(fields), length, result.dtype) if is_regular else None
        self._positions.advance(before, after, length, kind)
        start, stop = self._positions.of(before), self._positions.of(after)
        if fields and start and stop:
            draw = DrawCall(before, start, stop, in_pairs)
            self.catalogue.add(Drawn(draw, fields, length, result.dtype), result)

    def _note_ramp(self, op: str, arguments: Mapping[str, Any], length: int) -> None:
        fields = {field: arguments.get(field, default) for field, default in _RAMPS[op].items()}
        if all(type(value) in (int, float) for value in fields.values()):
            ramp = {"op": op, **fields, **({"steps": length} if op == "linspace" else {})}
            if ramp not in self.catalogue.ramps[length]:
                self.catalogue.ramps[length].append(ramp)

    def _derived(self, call: str, arguments: Mapping[str, Any]) -> Drawn | None:
        """What the call will give, if it casts, scales or shifts a draw."""
        if call in ("to", "_to_copy", "copy_"):
            source = arguments["src" if call == "copy_" else "self"]
            dtype = arguments["self"].dtype if call == "copy_" else arguments.get("dtype")
            if dtype is None or not isinstance(source, Tensor) or dtype == source.dtype:
                return None
            drawn = self._match(source)
            return drawn and drawn.cast(dtype)
        arithmetic, number = _ARITHMETIC.get(call.removesuffix("_")), arguments.get("other")
        if isinstance(number, Tensor) and arithmetic and number.dim() == 0 and _readable([number]):
            number = number.item()
        if arithmetic and isinstance(number, int | float):
            drawn = self._match(arguments.get("self"))
            return drawn and drawn.mapped(*arithmetic(number * arguments.get("alpha", 1)))
        return None

    def _match(self, value: object) -> Drawn | None:
        matches = (drawn for each in _readable([value]) for drawn in self.catalogue.matches(each))
        return next(matches, None)
