"""The arguments that several commands take."""

import argparse
import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from tensorwell._errors import UsageError
from tensorwell._requests.makers import InstalledEngine, Maker
from tensorwell._storage.formats import CONFIG, is_index

if TYPE_CHECKING:
    from tensorwell._client.blocking import Client

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Run = Callable[[argparse.Namespace], int | None]
SOURCES = (
    "a safetensors file, a model's folder or index, a URL, hf://owner/model or s3://bucket/path"
)


def add_command(commands: Commands, name: str, run: Run) -> argparse.ArgumentParser:
    """The function's docstring is the command's help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_server(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--server", metavar="URL", help="use this server, with the key in TENSORWELL_API_KEY"
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force",
        action="store_true",
        help="replace files that Tensorwell did not write, and write beside other weights",
    )


def add_sharding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-shard-size", metavar="SIZE", help="write Hugging Face shards, of 5GB say"
    )
    parser.add_argument(
        "--part", metavar="I/N", help="write every Nth weight file, from file I; I counts from 0"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for programs")


def is_spec(name: str) -> bool:
    """Whether an argument that may name a request or a checkpoint names a request."""
    path = Path(name)
    if name == "-" or path.is_fifo():
        return True
    if path.suffix.lower() != ".json" or "://" in name or path.is_dir():
        return False
    try:
        keys = dict(json.loads(path.read_bytes())).keys()
    except (OSError, ValueError, TypeError, RecursionError):
        return not is_index(name)  # The reader that is then chosen will explain the fault.
    return "tensors" in keys or not ("weight_map" in keys or is_index(name) or path.name == CONFIG)


def client_for(url: str) -> "Client":
    from tensorwell._client.blocking import Client  # httpx is slow to import.

    try:
        return Client(url, api_key=os.environ.get("TENSORWELL_API_KEY"))
    except ValueError as error:
        raise UsageError(str(error)) from None


def maker_for(url: str | None) -> AbstractContextManager[Maker]:
    return client_for(url) if url else nullcontext(InstalledEngine())
