"""`tensorwell make`."""

import argparse
import sys
from pathlib import Path

from tensorwell._errors import UsageError
from tensorwell._make.making import make, make_folder
from tensorwell._storage.addresses import in_bucket
from tensorwell._storage.spec_files import read_spec
from tensorwell._terminal.arguments import (
    Commands,
    add_command,
    add_force,
    add_server,
    add_sharding,
    maker_for,
)
from tensorwell._terminal.output import progress_bar, report_written


def register(commands: Commands) -> None:
    parser = add_command(commands, "make", _make)
    parser.add_argument(
        "spec",
        metavar="SPEC",
        help="a request in a JSON file, - for stdin, or a folder from `twin --specs`",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        required=True,
        help="a file, a folder, - for stdout, or an s3://, gs:// or az:// address",
    )
    add_sharding(parser)
    add_force(parser)
    add_server(parser)
    parser.add_argument(
        "--connections", metavar="N", type=int, default=1, help="download N ranges at once"
    )


def _make(arguments: argparse.Namespace) -> None:
    """Write a request's file or shards, with or without a server."""
    spec, path, connections = arguments.spec, arguments.output, arguments.connections
    most, part = arguments.max_shard_size, arguments.part
    is_folder = in_bucket(spec) or (spec != "-" and Path(spec).is_dir())
    is_sharded = is_folder or most is not None
    if connections < 1 or (connections > 1 and (is_sharded or not arguments.server)):
        raise UsageError("--connections is at least 1, and is for one file from a --server")
    if path == "-" and (is_sharded or part or connections > 1 or sys.stdout.isatty()):
        raise UsageError("-o - writes one file, over one connection, to a pipe or a redirection")
    if is_folder and most is not None:
        raise UsageError("each spec in a folder makes one file, so it takes no --max-shard-size")
    with maker_for(arguments.server) as maker, progress_bar() as progress:
        options = {"using": maker, "part": part, "force": arguments.force, "progress": progress}
        if path == "-":
            sys.stdout.buffer.writelines(maker.read(maker.plan(read_spec(spec))))
            return
        if is_folder:
            size = make_folder(spec, path, **options)
        else:
            size = make(spec, path, max_shard_size=most, connections=connections, **options).size
    report_written(path, size, part=part)
