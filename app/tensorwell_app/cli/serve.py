"""`tensorwell serve`."""

import argparse
from contextlib import suppress

from tensorwell_app.cli.inputs import Commands, add_command
from tensorwell_app.settings import Settings


def register(commands: Commands) -> None:
    parser = add_command(commands, "serve", _serve)
    parser.add_argument("--host", help="the address to listen on (default 127.0.0.1)")
    parser.add_argument("--port", type=int, help="the port to listen on (default 8000)")


def _serve(arguments: argparse.Namespace) -> None:
    """Run the server."""
    flags = {name: getattr(arguments, name) for name in ("host", "port")}
    settings = Settings(**{name: value for name, value in flags.items() if value is not None})

    from tensorwell_app.api.server import serve
    from tensorwell_app.engine import Engine

    # uvicorn raises the signal again once it has drained, and by then it is a clean exit.
    with suppress(KeyboardInterrupt):
        serve(settings, Engine(settings))
