"""`tensorwell signature` and `sample`."""

import argparse
import sys

from tensorwell._errors import UsageError
from tensorwell._signature.reading import signature
from tensorwell._signature.sampling import sample
from tensorwell._storage.spec_files import text_of
from tensorwell._terminal.arguments import Commands, add_command

_SOURCES = "an ONNX model, a Triton config.pbtxt, KServe v2 metadata or a checkpoint"


def register(commands: Commands) -> None:
    parser = add_command(commands, "signature", _signature)
    parser.add_argument("source", metavar="SOURCE", help=f"{_SOURCES}, by its path or address")
    parser.add_argument("--outputs", action="store_true", help="the model's outputs, not inputs")
    parser = add_command(commands, "sample", _sample)
    parser.add_argument(
        "source", metavar="SIGNATURE", help=f"a JSON file, - for stdin, or {_SOURCES}"
    )
    parser.add_argument(
        "--dim",
        metavar="NAME=N",
        type=_dim,
        action="append",
        default=[],
        help="a length that the signature leaves open, such as batch=8 or pixels.2=224; repeatable",
    )
    parser.add_argument("--seed", metavar="N", type=int, help="default: a new one for each file")


def _dim(text: str) -> tuple[str, int]:
    name, _, length = (piece.strip() for piece in text.rpartition("="))
    if not (name and length.isdecimal()):
        raise argparse.ArgumentTypeError("write a name and a whole number, as in batch=8")
    return name, int(length)


def _signature(arguments: argparse.Namespace) -> None:
    """Print the names, dtypes and shapes that a model takes."""
    sys.stdout.write(text_of(signature(arguments.source, outputs=arguments.outputs).to_dict()))


def _sample(arguments: argparse.Namespace) -> None:
    """Print a request for tensors that fit a signature."""
    dims: dict[str, int] = {}
    for name, length in arguments.dim:
        if dims.setdefault(name, length) != length:
            raise UsageError(f"--dim gives {name!r} two lengths")
    sys.stdout.write(text_of(sample(arguments.source, dims, seed=arguments.seed)))
