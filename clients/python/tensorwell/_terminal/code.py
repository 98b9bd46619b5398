"""Loading the user's own code, for the commands that run it."""

import importlib
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import Any

from tensorwell._errors import TensorwellError, UsageError

FORMS = "package.module:callable or path/to/file.py:callable"
# A file's own name might be that of a module which is already imported.
_FILE_MODULE = "__tensorwell_code__"
_LIBRARIES = ("torch", "importlib", "tensorwell", "tensorwell_app")


def load_code(code: str) -> Any:
    """The object that `package.module:name` or `path/to/file.py:name` names.

    The current directory becomes importable, and so does a file's own folder.
    """
    source, _, name = code.rpartition(":")
    is_file = source.endswith(".py")
    if not name or not (is_file or (all(source.split(".")) and "/" not in source)):
        raise UsageError(f"name the code as {FORMS}, unlike {code!r}")
    if is_file and not Path(source).is_file():
        raise UsageError(f"cannot import {source}: there is no such file")
    sys.path.insert(0, str(Path.cwd()))
    try:
        module = _run_file(Path(source).resolve()) if is_file else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and not is_file and f"{source}.".startswith(f"{missing}."):
            raise UsageError(f"cannot import {source}: {error}") from None
        raise TensorwellError(f"importing {source} raised {summary_of(error)}") from None
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError as error:
        reason = str(error).replace(_FILE_MODULE, source)
        raise UsageError(f"cannot find {code}: {reason}") from None


def _run_file(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.parent))
    loader = SourceFileLoader(_FILE_MODULE, str(path))
    spec = spec_from_loader(_FILE_MODULE, loader)
    assert spec
    module = sys.modules[_FILE_MODULE] = module_from_spec(spec)
    loader.exec_module(module)
    return module


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """Keeps what the code prints off standard output, even from a child process."""
    stdout, saved = sys.stdout, os.dup(1)
    stdout.flush()
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def summary_of(error: BaseException) -> str:
    """One line, with the last place in the user's own code that the error passed."""
    places = [
        f" ({frame.f_code.co_filename}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES
    ]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"
