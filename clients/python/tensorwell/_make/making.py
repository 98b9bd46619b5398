"""Choosing what `make` writes."""

import os
from pathlib import Path

from tensorwell._errors import UsageError
from tensorwell._make.shards import write_shards
from tensorwell._requests.blueprints import RequestLike
from tensorwell._requests.makers import InstalledEngine, Maker, Progress
from tensorwell._requests.plans import Plan
from tensorwell._storage.addresses import in_bucket
from tensorwell._storage.destinations import model_output
from tensorwell._storage.file_output import FileOutput
from tensorwell._storage.files import StrPath
from tensorwell._storage.job_parts import PartLike, job_part
from tensorwell._storage.model_output import Outputs
from tensorwell._storage.object_output import ObjectOutput
from tensorwell._storage.sources import open_folder
from tensorwell._storage.spec_files import read_spec
from tensorwell._terminal.sizes import byte_size


def make(
    request: RequestLike | StrPath,
    path: StrPath,
    *,
    using: Maker | None = None,
    max_shard_size: int | str | None = None,
    part: PartLike | None = None,
    force: bool = False,
    connections: int = 1,
    progress: Progress | None = None,
) -> Plan:
    """Write a request to the file `path` or, given `max_shard_size`, to shards in that folder.

    `request` may be the path of a spec file, and `path` an address in a bucket. `using` is a
    `Client`, or by default the engine in this process. Shards hold the values that one file would,
    and a rerun keeps those that are finished. `part`, such as "1/4" or (1, 4), writes only every
    fourth shard. Files that Tensorwell did not write are refused with FileExistsError, unless
    `force`.
    """
    maker, share, inputs = using or InstalledEngine(), job_part(part), []
    if isinstance(request, str | os.PathLike):
        inputs = [Path("/dev/stdin" if request == "-" else request)]
        request = read_spec(request)
    if max_shard_size is not None:
        most = byte_size(max_shard_size)
        folder = model_output(path, share, force=force, inputs=inputs)
        return write_shards(request, folder, maker, most, is_part=bool(share), progress=progress)
    if share:
        raise UsageError("a part writes some of the shards, so it needs --max-shard-size")
    file = (
        ObjectOutput(path, force=force)
        if in_bucket(path)
        else FileOutput(path, force=force, inputs=inputs)
    )
    file.write(maker, plan := maker.plan(request), connections, progress)
    return plan


def make_folder(
    source: StrPath,
    path: StrPath,
    *,
    using: Maker | None = None,
    part: PartLike | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> int:
    """Copy a folder to `path`, with the weights that each spec makes in the place of that spec.

    Gives the size of the whole.
    """
    output = model_output(path, job_part(part), force=force)
    output.refuse_inside(source)
    with open_folder(source, using) as (folder, name):
        made = {} if name else {each: folder.made(each) for each in folder.listing()}
        if not any(made.values()):
            detail = "is no folder with a NAME.safetensors.spec.json"
            raise UsageError(f"{source} {detail}; name a spec file on this machine")
        files = {each: file or folder.file(each) for each, file in made.items()}
        output.write(Outputs(files, commit=folder.commit), progress)
        return sum(file.size for file in files.values())
