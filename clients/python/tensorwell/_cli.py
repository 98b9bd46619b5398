"""The `tensorwell` command. It imports only the subcommand that runs, to start quickly."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from tensorwell._errors import (
    DeviceUnavailableError,
    InvalidRequestError,
    MissingPackageError,
    ProblemError,
    TensorwellError,
    TooLargeError,
    UsageError,
    translated,
)
from tensorwell._terminal.arguments import Commands
from tensorwell._terminal.output import complain, logging_to_stderr
from tensorwell_schemas.version import __version__

_MODULES = {
    "make": "_make",
    "twin": "_twin",
    "like": "_twin",
    "check": "_check",
    "trace": "_trace",
    "record": "_record",
    "signature": "_signature",
    "sample": "_signature",
    "plan": "_describe",
    "inspect": "_describe",
    "dtypes": "_describe",
}
_ADDED_BY_THE_APP = ("serve", "doctor", "schema")
_BAD_INPUT = (UsageError, InvalidRequestError, TooLargeError, DeviceUnavailableError)


def run() -> NoReturn:
    """The program: `main`, with the settings that belong to a whole process."""
    # A command that is ended then removes its partial file, as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    if isinstance(sys.stdout, io.TextIOWrapper):  # A tensor's name may be in any script.
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main(sys.argv[1:])
    # With torch loaded, the collections at exit would take a sixth of a small `make`. Triton needs
    # them, or it prints a page about leaks.
    if "triton" not in sys.modules:
        gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str]) -> int:
    try:
        arguments = _parser(argv[0] if argv else "").parse_args(argv)
        with logging_to_stderr(), translated():
            status: int | None = arguments.run(arguments)
        sys.stdout.flush()
        return status or 0
    except TensorwellError as error:
        faults = error.errors if isinstance(error, ProblemError) else ()
        complain(*[f"{at}: {detail}" if at else detail for at, detail in faults] or [str(error)])
        return 2 if isinstance(error, _BAD_INPUT) else 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        complain("interrupted")
    return 1


def _parser(wanted: str) -> argparse.ArgumentParser:
    """With every command unless `wanted` names one."""
    parser = argparse.ArgumentParser(
        prog="tensorwell",
        description="PyTorch's tensors as safetensors files, from a JSON description.",
        epilog="Exit status: 0 success, 1 a difference or a failure, 2 bad usage or a bad spec.",
    )
    parser.add_argument("--version", action="version", version=f"tensorwell {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    if wanted in _ADDED_BY_THE_APP:
        _add_the_apps(commands)
        if wanted not in commands.choices:
            remedy = "install tensorwell in the place of tensorwell-client"
            raise MissingPackageError(f"`{wanted}` needs the engine and the server; {remedy}")
    elif wanted in _MODULES:
        importlib.import_module(f"tensorwell.{_MODULES[wanted]}.command").register(commands)
    elif wanted != "--version":
        for module in dict.fromkeys(_MODULES.values()):
            importlib.import_module(f"tensorwell.{module}.command").register(commands)
        _add_the_apps(commands)
    return parser


def _add_the_apps(commands: Commands) -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group="tensorwell.commands"):
        entry.load()(commands)
