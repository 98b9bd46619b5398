"""`tensorwell plan`, `inspect` and `dtypes`, which describe things without torch."""

import argparse
import json
from collections.abc import Mapping, Sequence
from typing import Any

from tensorwell._errors import UsageError
from tensorwell._storage.checkpoints import Stored, open_checkpoint
from tensorwell._storage.files import File
from tensorwell._storage.ranks import JoinedFile
from tensorwell._storage.spec_files import offline_limits, read_spec
from tensorwell._terminal.arguments import (
    SOURCES,
    Commands,
    add_command,
    add_json,
    add_server,
    client_for,
)
from tensorwell._terminal.output import human_size, print_json, print_table, printable
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.links import url_of
from tensorwell_schemas.plan import plan_offline
from tensorwell_schemas.responses import DTypeInfo, FilePlan
from tensorwell_schemas.spellings import parse_dtype


def register(commands: Commands) -> None:
    plan = add_command(commands, "plan", _plan)
    plan.add_argument("spec", metavar="SPEC", help="a request in a JSON file, or - for stdin")
    add_server(plan)
    inspect = add_command(commands, "inspect", _inspect)
    inspect.add_argument("file", metavar="SOURCE", help=SOURCES)
    dtypes = add_command(commands, "dtypes", _dtypes)
    dtypes.add_argument("name", metavar="NAME", nargs="?", help="any spelling, such as numpy:i8")
    for parser in (plan, inspect, dtypes):
        add_json(parser)


def _plan(arguments: argparse.Namespace) -> None:
    """Show what a request's file would hold."""
    if arguments.server:
        with client_for(arguments.server) as client:
            plan = client.plan(read_spec(arguments.spec)).model_dump(mode="json")
    else:
        plan = _offline_plan(arguments.spec)
    if arguments.json:
        print_json(plan)
    else:
        _print_tensors(plan["tensors"], plan["size"])


def _offline_plan(path: str) -> dict[str, Any]:
    request = read_spec(path)
    plan = plan_offline(request, offline_limits())
    described: dict[str, Any] = json.loads(FilePlan.json_of(plan, url_of(plan)))
    # Only the machine that will run torch's generator knows the ETag.
    return {**described, "etag": None, "url": None} if request.uses_torch_generator else described


def _inspect(arguments: argparse.Namespace) -> None:
    """Show what a checkpoint holds, from its headers."""
    with open_checkpoint(arguments.file) as checkpoint:
        paths = {file: path for path, file in checkpoint.sources.items()}
        size = sum(file.size for file in paths)
    named = paths if checkpoint.index or len(paths) > 1 else {}
    tensors = [
        {
            **{key: value for key, value in stored.entry._asdict().items() if value is not None},
            "length": stored.entry.length,
            **_whereabouts(stored, named),
        }
        for stored in checkpoint.tensors.values()
    ]
    if arguments.json:
        print_json({"size": size, "metadata": checkpoint.metadata, "tensors": tensors})
        return
    _print_tensors(tensors, size)
    for key, value in checkpoint.metadata.items():
        print(printable(f"{key}: {value}"))


def _whereabouts(stored: Stored, paths: Mapping[File, str]) -> dict[str, Any]:
    """A tensor that several ranks saved is listed at its first piece."""
    entry, file, start = stored
    if not isinstance(file, JoinedFile):
        return {"offset": start, **({"file": paths[file]} if paths else {})}
    pieces = [
        {
            "file": piece.path,
            "offset": piece.start,
            "origin": [span.start for span in piece.box],
            "shape": piece.entry.shape,
        }
        for piece in file.pieces[entry.name]
    ]
    return {"offset": pieces[0]["offset"], "file": pieces[0]["file"], "pieces": pieces}


def _print_tensors(tensors: Sequence[dict[str, Any]], size: int) -> None:
    more = [key for key in ("file", "pieces") if tensors and key in tensors[0]]
    tensors = [tensor | {"pieces": len(tensor.get("pieces", ()))} for tensor in tensors]
    rows = (
        (t["name"], t["dtype"], list(t["shape"]), t["offset"], t["length"], *map(t.get, more))
        for t in tensors
    )
    print_table(["name", "dtype", "shape", "offset", "bytes", *more], rows)
    print(f"\n{len(tensors):,} tensor{'s' * (len(tensors) != 1)}, {human_size(size)}")


def _dtypes(arguments: argparse.Namespace) -> None:
    """List the dtypes, or show one with its name in each library."""
    try:
        chosen = list(DType) if arguments.name is None else [parse_dtype(arguments.name)]
    except ValueError as error:
        raise UsageError(str(error)) from None
    infos = [DTypeInfo.of(dtype) for dtype in chosen]
    if arguments.json:
        dumped = [info.model_dump(mode="json") for info in infos]
        print_json(dumped if arguments.name is None else dumped[0])
        return
    rows = (
        (i.name, i.byte_length, i.kind, i.carrier.tag, i.limits.min, i.limits.max) for i in infos
    )
    print_table(["name", "bytes", "kind", "stored as", "min", "max"], rows)
    if arguments.name is not None:
        print()
        print_table(
            ["dialect", "spellings"], ((d, " ".join(s)) for d, s in infos[0].spellings.items())
        )
