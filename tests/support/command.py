"""Running the `tensorwell` command."""

import io
import json
import os
import subprocess
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

from tensorwell._cli import main
from tests.support.server import COMMAND, environment


def tensorwell(*arguments, spec=None, cwd=None, **env):
    """In this process, which saves importing torch again. `spec` goes to standard input as JSON."""
    stdin = io.TextIOWrapper(io.BytesIO(b"" if spec is None else json.dumps(spec).encode()))
    with (
        chdir(cwd or "."),
        patch.dict(os.environ, environment(**env), clear=True),
        patch("sys.stdin", stdin),
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
    ):
        try:
            status = main([*map(str, arguments)])
        except SystemExit as exit_:
            status = exit_.code
    return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())


def spawned(*arguments, spec=None, cwd=None, **env):
    """The same in a process of its own, for a test of its imports, descriptors or encoding."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input="" if spec is None else json.dumps(spec),
        capture_output=True,
        text=True,
        cwd=cwd,
        env=environment(**env),
    )
