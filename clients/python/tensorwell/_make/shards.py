"""A request in Hugging Face's sharded layout."""

import fnmatch
import json
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import accumulate

from tensorwell._errors import FileChangedError, UsageError
from tensorwell._requests.blueprints import RequestLike, leaves_seed_open
from tensorwell._requests.makers import Chunks, Cursor, Maker, Progress, contents_of
from tensorwell._requests.plans import Plan
from tensorwell._storage.files import File, MemoryFile
from tensorwell._storage.formats import INDEX
from tensorwell._storage.made import GeneratedFile
from tensorwell._storage.model_output import ModelOutput, Outputs
from tensorwell._storage.records import ETAG_KEY, metadata_of
from tensorwell_schemas.contents import Contents
from tensorwell_schemas.header import DTYPES_KEY, SEED_KEY, Entry, write_header


def write_shards(
    request: RequestLike,
    output: ModelOutput,
    maker: Maker,
    most: int,
    *,
    is_part: bool,
    progress: Progress | None,
) -> Plan:
    plan = maker.plan(request)
    drew_seed = "seed" in plan.request and leaves_seed_open(request)
    if is_part and drew_seed:
        raise UsageError('each part would draw another seed; give the request one, as "seed": 0')
    if not is_part:  # Parts must agree on the plan, whenever each one starts.
        plan = _resumed(plan, output, maker, drew_seed)
    whole = contents_of(maker, plan)
    groups = list(_groups(whole.entries, most))
    names = [f"model-{k:05}-of-{len(groups):05}.safetensors" for k in range(1, len(groups) + 1)]
    shards = dict(zip(names, groups, strict=True))
    with closing(Cursor(maker)) as cursor:
        # The cursor would go on through the other parts' shards.
        read = partial(maker.read if is_part else cursor.range, plan)
        files = {name: _shard(name, shards[name], whole, plan.etag, read) for name in names}
        output.write(Outputs(files | {INDEX: _index_of(shards)}, weights_only=True), progress)
    return plan


def _shard(
    name: str, group: list[Entry], whole: Contents, etag: str, read: Callable[[int, int], Chunks]
) -> File:
    """A run of the tensors of the request's one file, behind a header of its own."""
    first, end = group[0].offset, group[-1].offset + group[-1].length
    metadata = {key: value for key, value in whole.metadata.items() if key != DTYPES_KEY}
    entries = [entry._replace(offset=entry.offset - first) for entry in group]
    header = write_header(entries, {**metadata, ETAG_KEY: etag})
    shift = whole.data_start + first - len(header)

    def data(start: int, stop: int) -> Chunks:
        return read(start + shift, stop + shift)

    return GeneratedFile(name, etag, header, len(header) + end - first, data)


def _index_of(shards: dict[str, list[Entry]]) -> File:
    index = {
        "metadata": {"total_size": sum(e.length for group in shards.values() for e in group)},
        "weight_map": {entry.name: name for name, group in shards.items() for entry in group},
    }
    return MemoryFile(INDEX, json.dumps(index, indent=2, sort_keys=True).encode() + b"\n")


def _resumed(plan: Plan, output: ModelOutput, maker: Maker, drew_seed: bool) -> Plan:
    """The plan that made the folder's shards, if they are of this request, and else `plan`.

    That run may have drawn another seed, or had another ETag for the same bytes.
    """
    earlier = [
        metadata_of(place.file(name))
        for place in output.resumable()
        for name in fnmatch.filter(place.names(), "model-*.safetensors")
    ]
    runs = [(notes.get(SEED_KEY), notes[ETAG_KEY]) for notes in earlier if ETAG_KEY in notes]
    for seed, etag in dict.fromkeys(runs):
        first = maker.plan({**plan.request, "seed": seed}) if drew_seed and seed else plan
        if first.etag == etag:
            return first
        first = first.model_copy(update={"etag": etag, "url": None})
        with suppress(FileChangedError):
            b"".join(maker.read(first, 0, 1))
            return first
    return plan


def _groups(entries: list[Entry], most: int) -> Iterator[list[Entry]]:
    """Runs of at most `most` bytes. A larger tensor goes alone, as in Hugging Face's own."""
    widths = (min(entry.dtype.byte_length, 8) for entry in reversed(entries))
    group: list[Entry] = []
    for entry, widest in zip(entries, reversed([*accumulate(widths, max)]), strict=True):
        full = group and entry.offset + entry.length - group[0].offset > most
        if full and entry.offset % widest == 0:  # Any other cut would misalign a later tensor.
            yield group
            group = []
        group.append(entry)
    yield group
