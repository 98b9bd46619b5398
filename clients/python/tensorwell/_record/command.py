"""`tensorwell record`."""

import argparse
import sys

from tensorwell._record.recording import record
from tensorwell._storage.spec_files import text_of
from tensorwell._terminal.arguments import Commands, add_command
from tensorwell._terminal.code import FORMS, load_code, output_to_stderr


def register(commands: Commands) -> None:
    parser = add_command(commands, "record", _record)
    parser.add_argument(
        "code",
        metavar="CODE",
        help=f"{FORMS}, which takes no arguments and returns a module or tensors",
    )
    parser.add_argument("--seed", type=int, default=0, help="default: 0")


def _record(arguments: argparse.Namespace) -> None:
    """Run PyTorch code, and print the request that makes the same tensors."""
    with output_to_stderr():
        request = record(load_code(arguments.code), arguments.seed)
    sys.stdout.write(text_of(request))
