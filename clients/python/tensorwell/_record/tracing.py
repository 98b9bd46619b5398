"""Watching every torch call that the code makes."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from tensorwell._record.catalogue import Catalogue, cut
from tensorwell._record.draws import DrawCall, Drawn, fields_of, takes_pairs
from tensorwell._record.elements import plain_number, readable
from tensorwell._record.history import History
from tensorwell._record.positions import Positions, State, state_of
from tensorwell._record.truncations import Truncations
from tensorwell._record.zeroing import zeroed

# The scale and the shift that each call applies, given its plain number.
_ARITHMETIC: dict[str, Callable[[float], tuple[float, float]]] = {
    "mul": lambda number: (number, 0),
    "div": lambda number: (1 / number if number else 0, 0),
    "add": lambda number: (1, number),
    "sub": lambda number: (1, -number),
}
_JOINS = ("cat", "concat", "concatenate", "stack", "hstack", "vstack")
_RAMPS: dict[str, dict[str, int | None]] = {
    "arange": {"start": 0, "end": None, "step": 1},
    "linspace": {"start": None, "end": None},
}


Parts = list[tuple[int, Drawn | None]]
"""A tensor as the length of each of its parts, with the draw that the part is, if any."""


class Tracer(TorchDispatchMode):
    """Runs each torch call, and notes its draws, joins, ramps and history."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.catalogue, self.history, self._positions = Catalogue(), History(), Positions()
        self._truncations = Truncations(self.catalogue)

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

        outputs = readable(tree_leaves(result))
        self.history.note(call, readable(tree_leaves(arguments)), outputs)
        # An optimiser's calls on lists of tensors change them and return nothing.
        if result is None and func._schema.is_mutable:
            for changed in readable(tree_leaves(arguments.get("self"))):
                self.history.note(call, [changed], [changed])
        if not (outputs and outputs[0].numel()):
            return result
        if before:
            self._note_draw(call, arguments, outputs[0], before, state_of(generator))
        elif any(drawn for _, drawn in derived):
            self._note_parts(derived, outputs[0])
        elif call in _JOINS:
            self._note_join(readable(tree_leaves(arguments.get("tensors"))), outputs[0])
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
            draw = DrawCall(before, start, stop, in_pairs, arguments.get("generator") is None)
            self.catalogue.add(Drawn(draw, fields, length, result.dtype), result)

    def _note_parts(self, parts: Parts, result: Tensor) -> None:
        lengths = tuple(length for length, _ in parts)
        if sum(lengths) != result.numel():
            return
        if len(parts) > 1:
            self.catalogue.add_join(lengths, result)
        for (_, drawn), part in zip(parts, cut(result, lengths), strict=True):
            if drawn:
                self.catalogue.add(drawn, part)

    def _note_join(self, tensors: list[Tensor], result: Tensor) -> None:
        parts = [part for each in tensors if each.numel() for part in self.catalogue.parts_of(each)]
        lengths = tuple(part.numel() for part in parts)
        if sum(lengths) == result.numel() and any(map(self.catalogue.matches, parts)):
            self.catalogue.add_join(lengths, result)

    def _note_ramp(self, op: str, arguments: Mapping[str, Any], length: int) -> None:
        fields = {field: arguments.get(field, default) for field, default in _RAMPS[op].items()}
        if all(type(value) in (int, float) for value in fields.values()):
            ramp = {"op": op, **fields, **({"steps": length} if op == "linspace" else {})}
            if ramp not in self.catalogue.ramps[length]:
                self.catalogue.ramps[length].append(ramp)

    def _derived(self, call: str, arguments: Mapping[str, Any]) -> Parts:
        """What the call will give, if it truncates, casts, scales or shifts draws."""
        if truncated := self._truncations.follow(call, arguments):
            return [(truncated.length, truncated)]
        if call in ("to", "_to_copy", "copy_"):
            source = arguments["src" if call == "copy_" else "self"]
            dtype = arguments["self"].dtype if call == "copy_" else arguments.get("dtype")
            if dtype is None or not isinstance(source, Tensor) or dtype == source.dtype:
                return []
            return self._changed(source, lambda drawn: drawn.cast(dtype))
        arithmetic = _ARITHMETIC.get(call.removesuffix("_"))
        if arithmetic and (number := plain_number(arguments.get("other"))) is not None:
            scale, shift = arithmetic(number * arguments.get("alpha", 1))
            return self._changed(arguments.get("self"), lambda drawn: drawn.mapped(scale, shift))
        return []

    def _changed(self, source: object, change: Callable[[Drawn], Drawn | None]) -> Parts:
        parts = (part for each in readable([source]) for part in self.catalogue.parts_of(each))
        matched = ((part.numel(), self.catalogue.likeliest(part)) for part in parts)
        return [(length, drawn and change(drawn)) for length, drawn in matched]
