"""`tensorwell serve`."""

import argparse
import gc
import socket
from contextlib import suppress
from importlib.metadata import version
from ipaddress import ip_address

from tensorwell._errors import UsageError
from tensorwell._terminal.arguments import Commands, add_command
from tensorwell_app.settings import read_settings

TESTED_UVICORN = "0.58"
"""api/http/connection.py builds on uvicorn's private parts, which any minor release may change."""


def register(commands: Commands) -> None:
    parser = add_command(commands, "serve", _serve)
    parser.add_argument("--host", help="the address to listen on (default 127.0.0.1)")
    parser.add_argument("--port", type=int, help="the port to listen on (default 8000)")
    parser.add_argument(
        "--repos", metavar="DIR", help="serve each DIR/owner/name as a Hugging Face repository"
    )
    parser.add_argument(
        "--allow-anonymous",
        action="store_true",
        default=None,
        help="serve beyond loopback without TENSORWELL_API_KEYS",
    )


def _is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
    except (socket.gaierror, UnicodeError):
        raise UsageError(f"the host {host!r} is not an address or a known name") from None
    return all(ip_address(address[0]).is_loopback for *_, address in found)


def _serve(arguments: argparse.Namespace) -> None:
    """Run the server."""
    names = "host", "port", "repos", "allow_anonymous"
    flags = {name: getattr(arguments, name) for name in names}
    settings = read_settings(**{name: value for name, value in flags.items() if value is not None})
    if not (_is_loopback(settings.host) or settings.api_keys or settings.allow_anonymous):
        raise UsageError(
            f"anyone who can reach {settings.host} could use this server; "
            "set TENSORWELL_API_KEYS, or pass --allow-anonymous"
        )
    if not (found := version("uvicorn")).startswith(f"{TESTED_UVICORN}."):
        raise UsageError(
            f"the server needs uvicorn {TESTED_UVICORN}, but {found} is installed; "
            f"run: pip install 'uvicorn=={TESTED_UVICORN}.*'"
        )

    gc.disable()  # Until the server listens. Collections would take a sixth of the time to start.
    from tensorwell_app.api.server import serve
    from tensorwell_app.engine import Engine

    # uvicorn raises the signal again once it has drained, and by then it is a clean exit.
    with suppress(KeyboardInterrupt):
        serve(settings, Engine(settings))
