"""A twin's names, shapes and dtypes, as the model's own library would save them."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping

from tensorwell._twin.libraries.architecture import Architecture
from tensorwell._twin.model import NUMBER, SourceModel, TensorInfo
from tensorwell._twin.sources import bytes_of, live_info
from tensorwell_schemas.dtypes import DType

_MOST_SHARD_BYTES = 5 * 10**9


def laid_out(
    architecture: Architecture, source: SourceModel | None, *, shares_tables: bool = False
) -> SourceModel:
    """`shares_tables` says that the source's structure holds wherever its shape is the same."""
    theirs = source.entries if source else {}
    dtypes = {NUMBER.sub("", name): entry.dtype for name, entry in theirs.items()}
    entries = {}
    for name, tensor in architecture.saved().items():
        entry, dtype = live_info(name, tensor), dtypes.get(NUMBER.sub("", name))
        is_restyled = dtype and _is_ordinary(dtype) and _is_ordinary(entry.dtype)
        entries[name] = entry._replace(dtype=dtype) if dtype and is_restyled else entry

    def read(entry: TensorInfo, offset: int, length: int) -> bytes | None:
        if source and shares_tables and theirs.get(entry.name) == entry:
            return source.data(entry, offset, length)
        values = architecture.buffer(entry.name)
        return None if values is None else bytes_of(values, entry.dtype, offset, length)

    return SourceModel(entries, architecture.config, read)


def _is_ordinary(dtype: DType) -> bool:
    return dtype.is_signed_float and dtype.byte_length > 1


def sharded(
    sizes: Mapping[str, int], place: str, stem: str, most: int | None
) -> tuple[dict[str, str], str | None]:
    """Each tensor's file, and the index if there are several. A stem may be `model.fp16`."""
    numbers, number, filled = {}, 1, 0
    for name, size in sizes.items():
        if filled and filled + size > (most or _MOST_SHARD_BYTES):
            number, filled = number + 1, 0
        numbers[name], filled = number, filled + size
    path = posixpath.join(place, stem)
    if number == 1:
        return dict.fromkeys(sizes, f"{path}.safetensors"), None
    homes = {name: f"{path}-{k:05}-of-{number:05}.safetensors" for name, k in numbers.items()}
    base, dot, variant = stem.partition(".")
    return homes, posixpath.join(place, f"{base}.safetensors.index{dot}{variant}.json")


def by_file(homes: Mapping[str, str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name, path in homes.items():
        names[path].append(name)
    return names
