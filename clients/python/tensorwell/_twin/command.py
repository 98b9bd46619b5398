"""`tensorwell twin` and `like`."""

import argparse
import json
import sys

from tensorwell._storage.spec_files import text_of
from tensorwell._terminal.arguments import (
    SOURCES,
    Commands,
    add_command,
    add_force,
    add_server,
    add_sharding,
    maker_for,
)
from tensorwell._terminal.output import progress_bar, report_written
from tensorwell._twin.folder import twin
from tensorwell._twin.request import like

# As text, each of these would count as true.
_PYTHON_SPELLINGS = {"True": "true", "False": "false", "None": "null"}


def register(commands: Commands) -> None:
    folder = add_command(commands, "twin", _twin)
    folder.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        required=True,
        help="the twin's folder, which may be in a bucket",
    )
    folder.add_argument(
        "--tiny", action="store_true", help="the smallest model that takes the same code paths"
    )
    folder.add_argument("--layers", metavar="N", type=_count, help="keep the first N of each stack")
    folder.add_argument(
        "--set",
        metavar="KEY=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="change a value of the config, dotted for a nested one; repeatable",
    )
    folder.add_argument(
        "--unchecked", action="store_true", help="make no proof, and cut --layers by their names"
    )
    folder.add_argument("--specs", action="store_true", help="write requests in place of weights")
    add_sharding(folder)
    add_force(folder)
    add_server(folder)
    for parser in (folder, add_command(commands, "like", _like)):
        parser.add_argument("source", metavar="SOURCE", help=SOURCES)
        parser.add_argument("--seed", type=int, default=0, help="default: 0")
        parser.add_argument("--dtype", help="cast the ordinary floats, for example to bfloat16")
        parser.add_argument(
            "--headers-only", action="store_true", help="read no tensor, not even an index table"
        )
        parser.add_argument(
            "--keep",
            metavar="PATTERN",
            action="append",
            default=[],
            help="also copy what matches this regular expression from the source; repeatable",
        )


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError("must be a whole number, at least 1")
    return int(text)


def _setting(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError("must be KEY=VALUE, such as hidden_size=64")
    try:
        return key, json.loads(_PYTHON_SPELLINGS.get(value, value))
    except (ValueError, RecursionError):
        return key, value


def _twin(arguments: argparse.Namespace) -> None:
    """Write a random model that the source's own loader opens."""
    names = ("tiny", "layers", "unchecked", "seed", "dtype", "specs", "headers_only", "keep")
    options = {name: getattr(arguments, name) for name in (*names, "max_shard_size", "part")}
    options |= {"set": dict(arguments.set), "force": arguments.force}
    with maker_for(arguments.server) as using, progress_bar() as progress:
        files = twin(arguments.source, arguments.output, using=using, progress=progress, **options)
    report_written(arguments.output, files.size, f"; proof: {files.proof}", arguments.part)


def _like(arguments: argparse.Namespace) -> None:
    """Print a request with a checkpoint's names, shapes and dtypes."""
    options = {name: getattr(arguments, name) for name in ("seed", "dtype", "headers_only", "keep")}
    sys.stdout.write(text_of(like(arguments.source, **options)))
