"""Checking a checkpoint against another, or against a request."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, cast

from tensorwell._check.differences import (
    Difference,
    Report,
    layout_differences,
    name_order,
    prefix_hints,
)
from tensorwell._check.operands import Operand, Side
from tensorwell._check.pairing import Pairing, Permutations, Renames
from tensorwell._check.stored import every_checkpoint, one_checkpoint
from tensorwell._check.traced import part_of_trace
from tensorwell._errors import UsageError
from tensorwell._patterns import Patterns
from tensorwell._requests.makers import Cursor, InstalledEngine, Maker, Progress
from tensorwell._storage.files import StrPath
from tensorwell._storage.page_output import PageOutput
from tensorwell._storage.sources import open_folder
from tensorwell._storage.traces import EPS, Precision, trace_in

if TYPE_CHECKING:
    from tensorwell._requests.blueprints import RequestLike
    from tensorwell_schemas.signatures.model import Signature


def check(
    source: StrPath,
    against: "StrPath | RequestLike | Signature",
    *,
    values: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    exact: bool = False,
    any_dtype: bool = False,
    precision: Precision | None = None,
    rename: Renames = (),
    transpose: Patterns = (),
    permute: Permutations = (),
    html: StrPath | None = None,
    using: Maker | None = None,
    progress: Progress | None = None,
) -> Report:
    """Every way in which `source` differs from a checkpoint, NumPy file, request or signature.

    Two folders are compared whole, with their subfolders and adapters.

    Only headers are read unless `values`, `rtol`, `atol`, `exact`, `any_dtype` or `html` is given.
    Values are held to `torch.testing.assert_close`'s tolerances, NaN matching NaN; `exact` compares
    bits. `any_dtype` compares values across dtypes, with the less precise one's tolerances, and
    decodes an FP8 or int8 weight that has a scale beside it. A request's values are made by
    `using`: a `Client`, or by default the engine in this process. `html` is the path of a page to
    write, with each tensor's error and a heat map.

    Against a trace, the values of the tensors that `source` has are held to the trace's rounding
    errors in `precision`, by default their own dtype. A tolerance or `exact` replaces that test.

    Against a signature, the values are held to its `min` and `max`, and `dims` has the lengths.

    `rename` rewrites the names in `source`, by `re.sub` with each pattern and replacement in turn.
    Those of its matrices whose new names match a pattern in `transpose` are then transposed, and
    `permute` gives other tensors' dimensions a new order, as in `{"experts": (0, 2, 1)}`.
    """
    given = [tolerance for tolerance in (rtol, atol) if tolerance is not None]
    if not all(tolerance >= 0 for tolerance in given) or (exact and given):
        raise UsageError("rtol and atol are at least 0, and do not go with exact")
    if precision not in (None, *EPS) or (precision and (exact or given)):
        raise UsageError(f"precision is one of {', '.join(EPS)}, and goes with no tolerance")
    pairing = Pairing(rename, transpose, permute, decode=any_dtype)
    if not isinstance(against, str | os.PathLike):
        from tensorwell._check import signed  # The request's models are slow to import.

        if signature := signed.signature_in(against):
            signed.refuse_comparing(
                signature, values, [*given, *filter(None, (exact, any_dtype, precision, html))]
            )
            with open_folder(source, using) as (folder, name):
                counter = partial(_counter, progress)
                return signed.check_signature(
                    one_checkpoint(folder, name), signature, pairing, counter
                )
    page = None if html is None else PageOutput(html)
    values = values or exact or any_dtype or bool(given or page)
    with ExitStack() as stack:
        ours, theirs = _sides(
            source,
            cast("StrPath | RequestLike", against),
            using or InstalledEngine(),
            values,
            stack,
        )
        actual, expected = pairing.paired(ours, theirs)
        order, left_out, errors = theirs.order, None, None
        if trace := trace_in(theirs.metadata):
            expected = part_of_trace(actual, expected, theirs, trace)
            order, left_out = [*expected], len(trace.tensors) - len(expected)
            values = any_dtype = True
        elif precision:
            raise UsageError("precision is for a check against a trace, and this is none")
        if trace and not (exact or given):
            from tensorwell._check.verdict import Verdict  # Loads NumPy.

            verdict = Verdict(precision)
            verdict.judge(actual, expected, trace, _counter(progress, actual.values()))
            differences, errors = verdict.differences, verdict.errors
        else:
            differences = list(layout_differences(actual, expected, any_dtype))
            if values:
                unlike = {difference.name for difference in differences}
                pairs = {
                    name: (actual[name], expected[name]) for name in expected if name not in unlike
                }
                differences += _value_differences(pairs, rtol, atol, exact, progress)
        compared, key = len(actual.keys() & expected.keys()), name_order(order)
        operands = page and (actual, expected)
        del ours, theirs, actual, expected  # Sorting many differences needs their memory.
        differences.sort(key=lambda difference: key(difference.name))
        report = Report(
            compared=compared,
            differences=differences,
            hints=prefix_hints(differences),
            left_out=left_out,
            errors=errors,
        )
        if page and operands:
            from tensorwell._check.reporting import page_of  # Loads NumPy.

            page.write(page_of(report, (source, against), *operands, order))
    return report


def _value_differences(
    pairs: Mapping[str, tuple[Operand, Operand]],
    rtol: float | None,
    atol: float | None,
    exact: bool,
    progress: Progress | None,
) -> Iterator[Difference]:
    from tensorwell._check.closeness import Tolerance, compare  # Loads NumPy.

    advance = _counter(progress, (actual for actual, _ in pairs.values()))
    for name, pair in pairs.items():
        if difference := compare(name, *pair, Tolerance(rtol, atol, exact), advance):
            yield difference


def _counter(progress: Progress | None, operands: Iterable[Operand]) -> Callable[[int], None]:
    """A function that takes the bytes just compared, and reports the total so far."""
    done, total = 0, sum(operand.length for operand in operands)

    def advance(length: int) -> None:
        nonlocal done
        done += length
        if progress:
            progress(done, total)

    return advance


def _sides(
    source: StrPath, against: "StrPath | RequestLike", maker: Maker, values: bool, stack: ExitStack
) -> tuple[Side, Side]:
    folder, name = stack.enter_context(open_folder(source, maker))
    if isinstance(against, str | os.PathLike):
        other, other_name = stack.enter_context(open_folder(against, maker))
        if name is None and other_name is None:
            return every_checkpoint(folder), every_checkpoint(other)
        return one_checkpoint(folder, name), one_checkpoint(other, other_name)
    from tensorwell._check.requested import requested  # The request's models are slow to import.

    ours = one_checkpoint(folder, name)
    cursor = stack.enter_context(closing(Cursor(maker))) if values else None
    return ours, requested(against, ours.metadata, cursor)
