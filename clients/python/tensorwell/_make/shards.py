"""A request in Hugging Face's sharded layout."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import accumulate

from pydantic import ByteSize, TypeAdapter, ValidationError

from tensorwell._errors import FileChangedError, UsageError
from tensorwell._requests.blueprints import RequestLike, leaves_seed_open
from tensorwell._requests.makers import Chunks, Cursor, Maker, Progress, contents_of
from tensorwell._requests.plans import Plan
from tensorwell._storage.files import File, MemoryFile
from tensorwell._storage.folder_output import FolderOutput
from tensorwell._storage.formats import INDEX
from tensorwell._storage.records import ETAG_KEY, metadata_of
from tensorwell_schemas.contents import Contents
from tensorwell_schemas.header import DTYPES_KEY, SEED_KEY, Entry, write_header


class _Shard(File):
    """A run of the tensors of the request's one file, behind a header of its own."""

    def __init__(
        self, name: str, group: list[Entry], whole: Contents, plan: Plan, cursor: Cursor
    ) -> None:
        first, end = group[0].offset, group[-1].offset + group[-1].length
        metadata = {key: value for key, value in whole.metadata.items() if key != DTYPES_KEY}
        self.name, self.etag, self._plan, self._cursor = name, plan.etag, plan, cursor
        self.entries = [entry._replace(offset=entry.offset - first) for entry in group]
        self.data_bytes = end - first
        self._header = write_header(self.entries, {**metadata, ETAG_KEY: plan.etag})
        self._shift = whole.data_start + first - len(self._header)

    @property
    def size(self) -> int:
        return len(self._header) + self.data_bytes

    def chunks(self, start: int, stop: int) -> Chunks:
        yield self._header[start:stop]
        if (start := max(start, len(self._header))) < stop:
            yield from self._cursor.range(self._plan, start + self._shift, stop + self._shift)


def byte_size(size: int | str) -> int:
    """From a count, or text such as 5GB (powers of 1000) or 512MiB (powers of 1024)."""
    with suppress(ValidationError):
        plain = re.fullmatch(r"\s*[0-9.]+\s*([kmgt]i?b?|b)?\s*", str(size), re.IGNORECASE)
        if plain and (parsed := int(TypeAdapter(ByteSize).validate_python(size))):
            return parsed
    raise UsageError(f"{size!r} is not a size; write it like 5GB or 512MiB")


def write_shards(
    request: RequestLike, output: FolderOutput, maker: Maker, most: int, progress: Progress | None
) -> Plan:
    plan = maker.plan(request)
    drew_seed = "seed" in plan.request and leaves_seed_open(request)
    plan = _resumed(plan, output, maker, drew_seed)
    whole = contents_of(maker, plan)
    groups = list(_groups(whole.entries, most))
    with closing(Cursor(maker)) as cursor:
        shards = [
            _Shard(f"model-{number:05}-of-{len(groups):05}.safetensors", group, whole, plan, cursor)
            for number, group in enumerate(groups, 1)
        ]
        files = [*shards, _index_of(shards)]
        output.write({file.name: file for file in files}, progress, weights_only=True)
    return plan


def _index_of(shards: list[_Shard]) -> File:
    index = {
        "metadata": {"total_size": sum(shard.data_bytes for shard in shards)},
        "weight_map": {entry.name: shard.name for shard in shards for entry in shard.entries},
    }
    return MemoryFile(INDEX, json.dumps(index, indent=2, sort_keys=True).encode() + b"\n")


def _resumed(plan: Plan, output: FolderOutput, maker: Maker, drew_seed: bool) -> Plan:
    """The plan that made the folder's shards, if they are of this request, and else `plan`.

    That run may have drawn another seed, or had another ETag for the same bytes.
    """
    places = output.stage, output.folder
    earlier = [metadata_of(path) for place in places for path in place.glob("model-*.safetensors")]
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
