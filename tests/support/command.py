"""Running the `tensorwell` command."""

import json
import subprocess

from tests.support.server import COMMAND, environment


def tensorwell(*arguments, spec=None, cwd=None, **env):
    """`spec` is sent as JSON on standard input."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input="" if spec is None else json.dumps(spec),
        capture_output=True,
        text=True,
        cwd=cwd,
        env=environment(**env),
    )
