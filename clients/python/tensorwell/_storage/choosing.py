"""Which of a folder's files belong together, and which of those groups a loader would take."""

import logging
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from itertools import groupby
from typing import NamedTuple

from tensorwell._errors import LOGGER, MalformedFileError
from tensorwell._storage.files import fetch_headers
from tensorwell._storage.folders import Folder
from tensorwell._storage.formats import is_index, is_safetensors
from tensorwell._storage.indexes import read_index

_NUMBER = re.compile(r"[-_](\d{1,9})-of-(\d{1,9})")
_RANK = re.compile(r"shard-\d{1,9}-(?=model-\d{1,9}-of-\d{1,9}\.safetensors$)")
_PRECISION = re.compile(r"(b?f|fp|float|int)\d+\w*|(non_|no_)?ema")
_TRAINING_STATE = re.compile(
    r"(optimizer|optim|(lr_)?scheduler|scaler|(rng|random|train|training|trainer)_state)s?"
    r"([-_](\d+|state\w*))?"
)

log = logging.getLogger(LOGGER)


class Role(IntEnum):
    """What a file's name says that it is, the likeliest to be the model first."""

    TRANSFORMERS = auto()
    DIFFUSERS = auto()
    OTHER_INDEX = auto()
    CONSOLIDATED = auto()
    OTHER = auto()
    ADAPTER = auto()
    TRAINING_STATE = auto()


class Form(IntEnum):
    """transformers tries `model.safetensors` before its index, and both before anything else."""

    USUAL_FILE = auto()
    INDEXED = auto()
    LOOSE = auto()


class Rank(NamedTuple):
    role: Role
    is_variant: bool
    form: Form


_ROLES = {
    "model": Role.TRANSFORMERS,
    "diffusion_pytorch_model": Role.DIFFUSERS,
    "consolidated": Role.CONSOLIDATED,
    "adapter_model": Role.ADAPTER,
}


@dataclass
class Candidate:
    """Files that may be one checkpoint."""

    rank: Rank
    paths: list[str]
    index: str | None = None
    listed: dict[str, str] = field(default_factory=dict)
    fault: Exception | None = None
    """Why it cannot be opened, which matters only if it is wanted."""
    is_per_rank: bool = False
    """Whether each file holds one rank's pieces of the tensors."""

    @property
    def name(self) -> str:
        return self.index or self.paths[0]

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.name)

    @property
    def stem(self) -> str:
        """Its name without the folder, the suffixes and any shard's number: `model.fp16`, say."""
        return ".".join(_words(self.name))


def named(folder: Folder, path: str) -> Candidate:
    """The one file, or the index, that was asked for."""
    if path.lower().endswith(".json") and not folder.file(path).header_length():
        return _from_index(folder, path)
    return Candidate(_rank(path, Form.LOOSE), [path])


def _from_index(folder: Folder, path: str) -> Candidate:
    listed = read_index(folder.file(path), path)
    return Candidate(_rank(path, Form.INDEXED), sorted(set(listed.values())), path, listed)


def candidates(folder: Folder, listing: Sequence[str]) -> list[Candidate]:
    """Each weight file is in just one of them. They come by folder, and then by rank."""
    found: list[Candidate] = []
    claimed: set[str] = set()
    for candidate in sorted(_indexed(folder, listing), key=_order):
        if shared := claimed.intersection(candidate.paths):
            detail = f"shares {min(shared)!r} with another index"
            fault = MalformedFileError(f"{folder.file(candidate.name).name}: {detail}")
            candidate.paths, candidate.fault = [], fault
        claimed.update(candidate.paths)
        found.append(candidate)
    found += _loose(
        folder, [path for path in listing if is_safetensors(path) and path not in claimed]
    )
    return sorted(_without_stale_indexes(folder, found), key=_order)


def joined(folder: Folder, peers: Sequence[Candidate]) -> list[Candidate]:
    """Files with no index are one checkpoint if no two share a tensor's name."""
    if len(peers) == 1 or any(peer.index or peer.fault or peer.is_per_rank for peer in peers):
        return list(peers)
    paths = sorted(path for peer in peers for path in peer.paths)
    fetch_headers(files := [folder.file(path) for path in paths])
    names = [entry.name for file in files for entry in file.contents().entries]
    return [Candidate(peers[0].rank, paths)] if len(set(names)) == len(names) else list(peers)


def first_choice(
    folder: Folder, found: Sequence[Candidate]
) -> tuple[list[Candidate], list[Candidate]]:
    """Of one folder's candidates, the one that a loader takes or those that tie, and the rest."""
    peers = by_rank(found)[0]
    best, rest = joined(folder, peers), [*found[len(peers) :]]
    if len(best) == 1 and best[0].rank.form is Form.LOOSE:
        # Only a loader that lists the folder opens these, and it takes the files beside them too.
        extras = [each for each in rest if each.rank == Rank(Role.OTHER, False, Form.LOOSE)]
        if len(whole := joined(folder, [*best, *extras])) == 1:
            return whole, [each for each in rest if each not in extras]
    return best, rest


def by_rank(found: Sequence[Candidate]) -> list[list[Candidate]]:
    return [list(peers) for _, peers in groupby(found, _order)]


def _order(candidate: Candidate) -> tuple[str, Rank]:
    return candidate.folder, candidate.rank


def _words(path: str) -> list[str]:
    stem, *rest = _NUMBER.sub("", posixpath.basename(path)).split(".")
    return [stem, *(word for word in rest if word not in ("safetensors", "index", "json"))]


def _rank(path: str, form: Form) -> Rank:
    stem, *marks = _words(path)
    role = _ROLES.get(stem, Role.TRAINING_STATE if _TRAINING_STATE.fullmatch(stem) else Role.OTHER)
    if role > Role.DIFFUSERS:
        # Any word is a variant of a loader's own name, but other names have dots of their own.
        marks = [mark for mark in marks if _PRECISION.fullmatch(mark)]
        if role is Role.OTHER and form is Form.INDEXED and not marks:
            role = Role.OTHER_INDEX
    elif form is Form.LOOSE and not _NUMBER.search(posixpath.basename(path)):
        form = Form.USUAL_FILE
    return Rank(role, bool(marks), form)


def _indexed(folder: Folder, listing: Sequence[str]) -> Iterator[Candidate]:
    for path in filter(is_index, listing):
        try:
            yield _from_index(folder, path)
        except (MalformedFileError, FileNotFoundError) as fault:
            yield Candidate(_rank(path, Form.INDEXED), [], path, fault=fault)


def _loose(folder: Folder, paths: Sequence[str]) -> Iterator[Candidate]:
    """Each file alone, but for numbered shards, which go together and must all be there.

    The shards of all the ranks of a distributed save are one series.
    """
    series: dict[tuple[str, bool, int, str], dict[str, int]] = defaultdict(dict)
    for path in paths:
        if match := _NUMBER.search(path, name_start := path.rfind("/") + 1):
            is_per_rank = _RANK.match(path, name_start) is not None
            before = path[: name_start if is_per_rank else match.start()]
            series[before, is_per_rank, int(match[2]), path[match.end() :]][path] = int(match[1])
        else:
            yield Candidate(_rank(path, Form.LOOSE), [path])
    for (_, is_per_rank, total, _), numbers in series.items():
        candidate = Candidate(
            _rank(min(numbers), Form.LOOSE), list(numbers), is_per_rank=is_per_rank
        )
        # Some count from 0, and of those some end at the total and some just before it.
        needed = max(total, max(numbers.values()) + (0 in numbers.values()))
        if (there := len({*numbers.values()} if is_per_rank else numbers)) < needed:
            detail = f"has no index and only {there} of {needed} shards; it may be unfinished"
            candidate.fault = MalformedFileError(f"{folder.file(candidate.name).name}: {detail}")
        yield candidate


def _without_stale_indexes(folder: Folder, found: Sequence[Candidate]) -> Iterator[Candidate]:
    """An index often outlives its shards: they were merged, or only a variant was downloaded."""
    stale = [
        bool(each.listed and each.paths) and not any(map(folder.find, each.paths)) for each in found
    ]
    supplied = {
        each.folder
        for each, is_stale in zip(found, stale, strict=True)
        if not (is_stale or each.fault) and each.rank.role <= Role.OTHER
    }
    for each, is_stale in zip(found, stale, strict=True):
        if is_stale and each.folder in supplied:
            log.warning("%s: ignored, as none of its shards is there", folder.file(each.name).name)
        else:
            yield each
