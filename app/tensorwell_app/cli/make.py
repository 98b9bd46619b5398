"""`tensorwell make`."""

import argparse
import sys

from tensorwell import Client, make
from tensorwell.checkpoints.shards import byte_size
from tensorwell_app.cli.inputs import (
    Commands,
    UsageError,
    add_command,
    add_server,
    add_spec,
    maker_for,
    read_spec,
)
from tensorwell_app.cli.terminal import human_size, printable, progress_bar


def register(commands: Commands) -> None:
    parser = add_command(commands, "make", _make)
    add_spec(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        required=True,
        help="a file, - for stdout, or the shards' folder",
    )
    parser.add_argument(
        "--max-shard-size", metavar="SIZE", type=_size, help="write Hugging Face shards, of 5GB say"
    )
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
    path, most, connections = arguments.output, arguments.max_shard_size, arguments.connections
    if connections < 1 or (connections > 1 and (most or not arguments.server)):
        raise UsageError("--connections is at least 1, and is for one file from a --server")
    if path == "-" and (most or connections > 1 or sys.stdout.isatty()):
        raise UsageError("-o - writes one file, over one connection, to a pipe or a redirection")
    request = read_spec(arguments.spec).to_json()
    with maker_for(arguments.server) as maker, progress_bar() as progress:
        if path == "-":
            sys.stdout.buffer.writelines(maker.read(maker.plan(request)))
            return
        if isinstance(maker, Client) and not most:
            plan = maker.save(request, path, connections=connections, progress=progress)
        else:
            plan = make(request, path, using=maker, max_shard_size=most, progress=progress)
    print(f"wrote {printable(path)} ({human_size(plan.size)})", file=sys.stderr)
