"""`tensorwell check`."""

import argparse

from tensorwell._check.checking import check
from tensorwell._check.wording import described, scope, summary
from tensorwell._errors import UsageError
from tensorwell._storage.traces import EPS
from tensorwell._terminal.arguments import (
    SOURCES,
    Commands,
    add_command,
    add_json,
    add_server,
    is_spec,
    maker_for,
)
from tensorwell._terminal.output import print_table, printable, progress_bar


def register(commands: Commands) -> None:
    parser = add_command(commands, "check", _check)
    parser.add_argument("file", metavar="FILE", help=f"a .npy or .npz file, {SOURCES}")
    parser.add_argument(
        "--against",
        metavar="SPEC_OR_FILE",
        required=True,
        help="a request or signature in a .json file, - for stdin, or anything that FILE may be",
    )
    parser.add_argument("--values", action="store_true", help="compare the data too")
    parser.add_argument("--rtol", type=_tolerance, help="default: torch's for the dtype")
    parser.add_argument("--atol", type=_tolerance, help="default: torch's for the dtype")
    parser.add_argument("--exact", action="store_true", help="compare the data bit for bit")
    parser.add_argument(
        "--any-dtype",
        action="store_true",
        help="compare the data across dtypes, with the less precise one's tolerances",
    )
    parser.add_argument(
        "--precision",
        choices=EPS,
        help="against a trace, the dtype that the port computes in; default: that of its tensors",
    )
    parser.add_argument(
        "--rename",
        metavar="PATTERN=REPLACEMENT",
        type=_rename,
        action="append",
        default=[],
        help=r"first rewrite FILE's names by a regular expression, with \1 for a group; repeatable",
    )
    parser.add_argument(
        "--transpose",
        metavar="PATTERN",
        action="append",
        default=[],
        help="transpose FILE's matrices whose names, after any --rename, match; repeatable",
    )
    parser.add_argument(
        "--permute",
        metavar="PATTERN=0,2,1",
        type=_permutation,
        action="append",
        default=[],
        help="reorder the dimensions of FILE's tensors that match, as torch.permute; repeatable",
    )
    parser.add_argument(
        "--html", metavar="FILE", help="also write each tensor's error and a heat map as one page"
    )
    add_server(parser)
    add_json(parser)


def _tolerance(text: str) -> float:
    if not (value := float(text)) >= 0:
        raise argparse.ArgumentTypeError("must be at least 0")
    return value


def _rename(text: str) -> tuple[str, str]:
    # Split at the last "=", since a pattern's lookahead can contain one too.
    pattern, _, replacement = text.rpartition("=")
    if not pattern:
        raise argparse.ArgumentTypeError("write PATTERN=REPLACEMENT; '^=model.' adds a prefix")
    return pattern, replacement


def _permutation(text: str) -> tuple[str, list[int]]:
    pattern, _, axes = text.rpartition("=")
    if not (pattern and all(axis.strip().isdecimal() for axis in axes.split(","))):
        raise argparse.ArgumentTypeError("write a pattern and the new order, as in experts=0,2,1")
    return pattern, [*map(int, axes.split(","))]


def _check(arguments: argparse.Namespace) -> int:
    """List every difference from a request, a signature, a trace or another checkpoint."""
    tolerances = {"rtol": arguments.rtol, "atol": arguments.atol}
    tolerant = any(value is not None for value in tolerances.values())
    if arguments.exact and tolerant:
        raise UsageError("--exact allows no difference, so it takes no --rtol or --atol")
    values = arguments.values or arguments.exact or arguments.any_dtype or tolerant
    values = values or arguments.html is not None
    if is_spec(against := arguments.against):
        from tensorwell._storage.spec_files import read_spec_or_signature  # Slow to import.

        against = read_spec_or_signature(against)
    with maker_for(arguments.server) as using, progress_bar() as progress:
        report = check(
            arguments.file,
            against,
            values=values,
            exact=arguments.exact,
            any_dtype=arguments.any_dtype,
            precision=arguments.precision,
            rename=arguments.rename,
            transpose=arguments.transpose,
            permute=arguments.permute,
            html=arguments.html,
            using=using,
            progress=progress,
            **tolerances,
        )
    if arguments.json:
        print(report.model_dump_json(indent=2, exclude_none=True, ensure_ascii=True))
        return 0 if report.ok else 1
    if not report.ok:
        rows = ((d.name, d.kind, described(d)) for d in report.differences)
        print_table(["tensor", "difference", "detail"], rows)
        for hint in report.hints:
            print(f"\nhint: {printable(hint)}")
        print()
    what = "names, shapes, dtypes and values" if values else "names, shapes and dtypes"
    what = "names, shapes and values" if arguments.any_dtype else what
    if report.dims is not None:  # It was a signature.
        is_bounded = any(tensor.is_bounded for tensor in against.tensors)
        what = "names, shapes, dtypes and bounds" if is_bounded else what
    for line in summary(report, what if report.left_out is None else "values"), *scope(report):
        print(printable(line))
    return 0 if report.ok else 1
