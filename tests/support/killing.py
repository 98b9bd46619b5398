"""Running a command until `kill -9` ends it, at a chosen step."""

import multiprocessing
import os
import signal
import sys
from itertools import count

from tensorwell._cli import main

# Forking a process that has the command's modules and no threads takes a few milliseconds.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        __name__,
        "tensorwell._make.command",
        "tensorwell._twin.command",
        "tensorwell._client.blocking",
    ]
)


def _run(arguments, step):
    steps = count()

    def watch(event, details):
        if event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    sys.exit(main(arguments))


def killed_at(step, *arguments):
    """Dies before its change number `step` to the file system. Gives the exit status."""
    process = _CONTEXT.Process(target=_run, args=([*map(str, arguments)], step))
    process.start()
    process.join()
    return process.exitcode
