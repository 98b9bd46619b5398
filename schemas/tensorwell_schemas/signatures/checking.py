"""Whether tensors fit a signature, by their names, dtypes and shapes."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Protocol

from tensorwell_schemas.errors import shown
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.responses import Long, Response
from tensorwell_schemas.signatures.model import LengthRange, Signature, TensorSignature


class Layout(Protocol):
    @property
    def dtype(self) -> object: ...

    @property
    def shape(self) -> Sequence[int]: ...


class SignatureDifference(Response):
    """One way in which a tensor does not fit."""

    name: str
    kind: Literal["missing", "extra", "shape", "dtype"]
    actual: str | None = None
    expected: str | None = None
    hint: str | None = None
    """For a shape, which lengths are at fault."""


class SignatureReport(Response):
    """Whether tensors fit a signature."""

    ok: bool
    dims: dict[str, Long]
    """Each length that was found, from the first tensor that has it."""
    differences: list[SignatureDifference]
    """In the signature's order, and then the extra tensors."""

    def __bool__(self) -> bool:
        return self.ok


def check_layouts(signature: Signature, tensors: Iterable[tuple[str, Layout]]) -> SignatureReport:
    found, lengths, differences = dict(tensors), _Lengths(signature.length_ranges()), []
    for wanted in interruptible(signature.tensors):
        tensor, name, shape = found.pop(wanted.name, None), wanted.name, _shown(wanted.shape)
        if tensor is None:
            if not wanted.optional:
                summary = f"{wanted.dtype} {shape}"
                differences.append(SignatureDifference(name=name, kind="missing", expected=summary))
            continue
        if hint := "; ".join(lengths.faults(wanted, tensor.shape)):
            sides = {"actual": _shown(tensor.shape), "expected": shape}
            differences.append(SignatureDifference(name=name, kind="shape", hint=hint, **sides))
        if tensor.dtype is not wanted.dtype:
            sides = {"actual": str(tensor.dtype), "expected": str(wanted.dtype)}
            differences.append(SignatureDifference(name=name, kind="dtype", **sides))
    differences += [
        SignatureDifference(name=name, kind="extra", actual=f"{each.dtype} {_shown(each.shape)}")
        for name, each in interruptible(found.items())
    ]
    return SignatureReport(ok=not differences, dims=lengths.found, differences=differences)


class _Lengths:
    """Gives each name the first length that it meets, and holds the later ones to that."""

    def __init__(self, ranges: dict[str, LengthRange]) -> None:
        self._ranges, self._firsts = ranges, dict[str, str]()
        self.found: dict[str, int] = {}

    def faults(self, wanted: TensorSignature, shape: Sequence[int]) -> Iterator[str]:
        if len(shape) != len(wanted.shape):
            yield f"its rank is {len(shape)}, not {len(wanted.shape)}"
            return
        for axis, (due, length) in enumerate(zip(wanted.lengths, shape, strict=True)):
            if isinstance(due, int):
                if length != due:
                    yield f"dimension {axis} is {length}, not {due}"
                continue
            first = self._firsts.setdefault(due, wanted.name)
            if length != (known := self.found.setdefault(due, length)):
                yield f"{shown(due)} is {length} here, but {known} in {shown(first)}"
            elif length not in self._ranges[due]:
                yield f"{shown(due)} must be {self._ranges[due]}"


def _shown(shape: Sequence[int | str | None]) -> str:
    return json.dumps([*shape], ensure_ascii=False)
