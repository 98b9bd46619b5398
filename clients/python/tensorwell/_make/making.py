"""Choosing what `make` writes."""

import os
from pathlib import Path

from tensorwell._errors import UsageError
from tensorwell._make.shards import byte_size, write_shards
from tensorwell._requests.blueprints import RequestLike
from tensorwell._requests.makers import InstalledEngine, Maker, Progress
from tensorwell._requests.plans import Plan
from tensorwell._storage.file_output import FileOutput
from tensorwell._storage.files import StrPath
from tensorwell._storage.folder_output import FolderOutput
from tensorwell._storage.sources import open_folder
from tensorwell._storage.spec_files import read_spec


def make(
    request: RequestLike | StrPath,
    path: StrPath,
    *,
    using: Maker | None = None,
    max_shard_size: int | str | None = None,
    force: bool = False,
    connections: int = 1,
    progress: Progress | None = None,
) -> Plan:
    """Write a request to the file `path` or, given `max_shard_size`, to shards in that folder.

    `request` may be the path of a spec file. `using` is a `Client`, or by default the engine in
    this process. Shards hold the values that one file would, and a rerun keeps those that are
    finished. Files that Tensorwell did not write are refused with FileExistsError, unless `force`.
    """
    maker, inputs = using or InstalledEngine(), []
    if isinstance(request, str | os.PathLike):
        inputs = [Path("/dev/stdin" if request == "-" else request)]
        request = read_spec(request)
    if max_shard_size is None:
        file = FileOutput(path, force=force, inputs=inputs)
        file.write(maker, plan := maker.plan(request), connections, progress)
        return plan
    most, folder = byte_size(max_shard_size), FolderOutput(path, force=force, inputs=inputs)
    return write_shards(request, folder, maker, most, progress)


def make_folder(
    source: StrPath,
    path: StrPath,
    *,
    using: Maker | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> list[Path]:
    """Copy a folder to `path`, with the weights that each spec makes in the place of that spec."""
    output = FolderOutput(path, force=force)
    output.refuse_inside(source)
    with open_folder(source, using) as (folder, _):
        made = {each: folder.made(each) for each in folder.listing()}
        if not any(made.values()):
            raise UsageError(f"{source} holds no NAME.safetensors.spec.json; name a spec file")
        output.write({each: file or folder.file(each) for each, file in made.items()}, progress)
    return [output.folder / each for each in made]
