"""`tensorwell make`."""

import argparse
import sys

from tensorwell import Client
from tensorwell.files import replacing, require_space
from tensorwell_app.cli.inputs import (
    Commands,
    add_command,
    add_server,
    add_spec,
    maker_for,
    positive,
    read_spec,
)
from tensorwell_app.cli.terminal import human_size, printable, progress_bar


def register(commands: Commands) -> None:
    parser = add_command(commands, "make", _make)
    add_spec(parser)
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="the file to write")
    add_server(parser)
    parser.add_argument(
        "--connections",
        metavar="N",
        type=positive,
        default=1,
        help="with --server: download in N ranges at once",
    )


def _make(arguments: argparse.Namespace) -> None:
    """Write a request's file, with or without a server."""
    document, path = read_spec(arguments.spec).to_json(), arguments.output
    with maker_for(arguments.server) as maker, progress_bar() as progress:
        if isinstance(maker, Client):
            plan = maker.save(document, path, connections=arguments.connections, progress=progress)
        else:
            plan, done = maker.plan(document), 0
            require_space(path, plan.size)
            with replacing(path) as file:
                for block in maker.read(plan):
                    progress(done := done + file.write(block), plan.size)
    print(f"wrote {printable(path)} ({human_size(plan.size)})", file=sys.stderr)
