"""Runs a command with TENSORWELL_TEST_URL set to a server that lives as long as the command."""

import os
import subprocess
import sys

from tests.support.server import running

if __name__ == "__main__":
    with running() as server:
        sys.exit(
            subprocess.call(sys.argv[1:], env={**os.environ, "TENSORWELL_TEST_URL": server.url})
        )
