"""Checking a checkpoint against a signature."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from tensorwell._check.differences import Difference, Report, prefix_hints
from tensorwell._check.operands import Operand, Side
from tensorwell._check.pairing import Pairing
from tensorwell._errors import UsageError, translated
from tensorwell._requests.signatures import json_of
from tensorwell._storage.spec_files import offline_limits
from tensorwell_schemas.formats import FloatFormat
from tensorwell_schemas.kinds import is_nearly_signature
from tensorwell_schemas.parsing import load_json
from tensorwell_schemas.signatures.checking import check_layouts
from tensorwell_schemas.signatures.model import Signature, TensorSignature, span
from tensorwell_schemas.signatures.parsing import parse_body

if TYPE_CHECKING:
    from tensorwell._check.blocks import Array


def signature_in(against: object) -> Signature | None:
    """None for a request, or for what is nearer to one."""
    if isinstance(against, Signature):
        return against
    with translated():
        if isinstance(against, bytes):
            against = load_json(against)
        if not (isinstance(against, Mapping) and is_nearly_signature(data := dict(against))):
            return None
        return parse_body(Signature, json_of(data), offline_limits())


def refuse_comparing(signature: Signature, values: bool, options: Sequence[object]) -> None:
    """A request that has lost its ops is a signature, and must not pass for a check of values."""
    if options or (values and not any(tensor.is_bounded for tensor in signature.tensors)):
        raise UsageError(
            "with no op this is a signature, so it has no values to compare with; "
            "any min and max are checked without an option"
        )


def check_signature(
    ours: Side,
    signature: Signature,
    pairing: Pairing,
    counter: Callable[[list[Operand]], Callable[[int], None]],
) -> Report:
    """Only the tensors that have a `min` or a `max` are read."""
    wanted = {tensor.name: tensor for tensor in signature.tensors}
    names_only = {name: Operand(tensor.dtype, (), list) for name, tensor in wanted.items()}
    actual, due = pairing.paired(ours, Side(names_only))  # A .npy has only one to answer for.
    part = signature.model_copy(update={"tensors": [wanted[name] for name in due]})
    layout = check_layouts(part, actual.items())
    differences = [Difference(**each.model_dump()) for each in layout.differences]
    bounded = {
        name: operand
        for name, operand in actual.items()
        if name in wanted and wanted[name].is_bounded and operand.dtype is wanted[name].dtype
    }
    advance = counter([*bounded.values()])
    for name, operand in bounded.items():
        differences += _out_of_bounds(operand, wanted[name], advance)
    places = {name: place for place, name in enumerate(wanted)}
    differences.sort(key=lambda difference: places.get(difference.name, len(places)))
    return Report(
        compared=len(actual.keys() & wanted.keys()),
        differences=differences,
        hints=prefix_hints(differences),
        dims=layout.dims,
    )


def _out_of_bounds(
    operand: Operand, wanted: TensorSignature, advance: Callable[[int], None]
) -> Iterator[Difference]:
    import numpy as np

    from tensorwell._check.blocks import blocks

    count = seen = 0
    first: tuple[int, object] | None = None
    for block in blocks(operand):
        outside = np.flatnonzero(~_is_within(block.stored, wanted))
        if first is None and len(outside):
            first = seen + int(outside[0]), block.stored[outside[0]].item()
        count, seen = count + len(outside), seen + len(block.stored)
        advance(len(block.data))
    if first:
        index = tuple(map(int, np.unravel_index(first[0], operand.shape)))
        yield Difference(
            name=wanted.name,
            kind="bounds",
            actual=str(first[1]),
            expected=span(wanted.min, wanted.max),
            mismatches=count,
            elements=seen,
            index=index,
        )


def _is_within(values: "Array", wanted: TensorSignature) -> "Array":
    """A bound is rounded to the dtype, so a float32 0.1 is within a `max` of 0.1. NaN never is."""
    number = wanted.dtype.number
    rounded = number.nearest if isinstance(number, FloatFormat) else int
    within: Array = values == values
    if wanted.min is not None:
        within &= values >= rounded(wanted.min)
    if wanted.max is not None:
        within &= values <= rounded(wanted.max)
    return within
