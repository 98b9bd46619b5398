"""`tensorwell record`."""

import argparse
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from pathlib import Path
from typing import Any

from tensorwell._errors import TensorwellError, UsageError
from tensorwell._record.recording import record
from tensorwell._storage.spec_files import text_of
from tensorwell._terminal.arguments import Commands, add_command


def register(commands: Commands) -> None:
    parser = add_command(commands, "record", _record)
    parser.add_argument(
        "code",
        metavar="package.module:callable",
        help="takes no arguments, and returns a module or a dict of tensors",
    )
    parser.add_argument("--seed", type=int, default=0, help="default: 0")


def _record(arguments: argparse.Namespace) -> None:
    """Run PyTorch code, and print the request that makes the same tensors."""
    with _output_to_stderr():
        request = record(_imported(arguments.code), arguments.seed)
    sys.stdout.write(text_of(request))


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keeps what the code prints out of the request, even from a child process."""
    stdout, saved = sys.stdout, os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _imported(code: str) -> Any:
    module_name, _, path = code.partition(":")
    if not (all(module_name.split(".")) and path) or "/" in module_name:
        raise UsageError(f"name the code as package.module:callable, unlike {code!r}")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{module_name}.".startswith(f"{missing}."):
            hint = "; leave out the .py" if module_name.endswith(".py") else ""
            raise UsageError(f"cannot import {module_name}: {error}{hint}") from None
        from tensorwell._record.building import summary_of

        raise TensorwellError(f"importing {module_name} raised {summary_of(error)}") from None
    try:
        return reduce(getattr, path.split("."), module)
    except AttributeError as error:
        raise UsageError(f"cannot find {code}: {error}") from None
