"""`tensorwell trace`."""

import argparse
from pathlib import Path

from tensorwell._terminal.arguments import Commands, add_command, add_force, add_server, maker_for
from tensorwell._terminal.code import FORMS, output_to_stderr
from tensorwell._terminal.output import report_written
from tensorwell._trace.models import files_of, load_inputs, load_model
from tensorwell._trace.tracing import Tracer


def register(commands: Commands) -> None:
    parser = add_command(commands, "trace", _trace)
    parser.add_argument(
        "model",
        metavar="MODEL",
        help=f"{FORMS} that returns a module, or a transformers model's folder or hf:// address",
    )
    parser.add_argument(
        "--inputs",
        metavar="SPEC_OR_FILE",
        required=True,
        help="a request in a .json file, - for one on stdin, or a safetensors file",
    )
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help="for the trace")
    parser.add_argument(
        "--seed",
        metavar="N",
        type=_seed,
        default=0,
        help="for the model, and for a request that has none; default: 0",
    )
    parser.add_argument(
        "--only",
        metavar="PATTERN",
        action="append",
        default=[],
        help="save the inputs, and only the outputs whose names match; repeatable",
    )
    parser.add_argument("--weights", metavar="FILE", help="also save the state dict")
    add_force(parser)
    add_server(parser)


def _seed(text: str) -> int:
    if not 0 <= (seed := int(text)) < 2**64:
        raise argparse.ArgumentTypeError("must be from 0 to 2^64 - 1")
    return seed


def _trace(arguments: argparse.Namespace) -> None:
    """Run a PyTorch model, and save what every submodule gave, to check a port against."""
    model, seed = arguments.model, arguments.seed
    sources = files_of(model, arguments.inputs)
    tracer = Tracer(arguments.output, arguments.weights, arguments.only, arguments.force, sources)
    with maker_for(arguments.server) as maker:
        inputs = load_inputs(arguments.inputs, seed, maker)
    with output_to_stderr():
        tracer.write(load_model(model, seed), inputs, seed)
    for path in filter(None, (arguments.weights, arguments.output)):
        report_written(path, Path(path).stat().st_size)
