"""`tensorwell make`."""

import argparse
import sys
from pathlib import Path

from tensorwell._errors import UsageError
from tensorwell._make.making import make, make_folder
from tensorwell._make.shards import byte_size
from tensorwell._storage.spec_files import read_spec
from tensorwell._terminal.arguments import Commands, add_command, add_force, add_server, maker_for
from tensorwell._terminal.output import progress_bar, report_written


def register(commands: Commands) -> None:
    parser = add_command(commands, "make", _make)
    parser.add_argument(
        "spec",
        metavar="SPEC",
        help="a request in a JSON file, - for stdin, or a folder from `twin --specs`",
    )
    parser.add_argument(
        "-o", "--output", metavar="PATH", required=True, help="a file, - for stdout, or a folder"
    )
    parser.add_argument(
        "--max-shard-size", metavar="SIZE", type=_size, help="write Hugging Face shards, of 5GB say"
    )
    add_force(parser)
    add_server(parser)
    parser.add_argument(
        "--connections", metavar="N", type=int, default=1, help="download N ranges at once"
    )


def _size(text: str) -> int:
    try:
        return byte_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _make(arguments: argparse.Namespace) -> None:
    """Write a request's file or shards, with or without a server."""
    spec, path, most = arguments.spec, arguments.output, arguments.max_shard_size
    is_folder, connections = spec != "-" and Path(spec).is_dir(), arguments.connections
    if connections < 1 or (connections > 1 and (most or is_folder or not arguments.server)):
        raise UsageError("--connections is at least 1, and is for one file from a --server")
    if path == "-" and (most or is_folder or connections > 1 or sys.stdout.isatty()):
        raise UsageError("-o - writes one file, over one connection, to a pipe or a redirection")
    if is_folder and most:
        raise UsageError("each spec in a folder makes one file, so it takes no --max-shard-size")
    with maker_for(arguments.server) as maker, progress_bar() as progress:
        options = {"using": maker, "force": arguments.force, "progress": progress}
        if path == "-":
            sys.stdout.buffer.writelines(maker.read(maker.plan(read_spec(spec))))
            return
        if is_folder:
            size = sum(file.stat().st_size for file in make_folder(spec, path, **options))
        else:
            size = make(spec, path, max_shard_size=most, connections=connections, **options).size
    report_written(path, size)
