"""The two sides of a check, when they are files or folders."""

import logging
import posixpath
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath

from tensorwell._check.operands import Operand, Side
from tensorwell._errors import LOGGER, MalformedFileError, some
from tensorwell._storage.checkpoints import Checkpoint, read_checkpoint, read_checkpoints
from tensorwell._storage.folders import Folder
from tensorwell._storage.formats import NUMPY_SUFFIXES, other_weights
from tensorwell_schemas.errors import shown

_log = logging.getLogger(LOGGER)


def one_checkpoint(folder: Folder, name: str | None) -> Side:
    """The file that is named, or else the checkpoint that a loader would take."""
    if name and name.lower().endswith(NUMPY_SUFFIXES):
        from tensorwell._check.numpy_files import read_numpy  # Loads NumPy.

        return read_numpy(folder.file(name), PurePosixPath(name).stem)
    checkpoint = read_checkpoint(folder, name)
    return Side(dict(_operands(checkpoint)), checkpoint.metadata)


def every_checkpoint(folder: Folder) -> Side:
    """All of a folder's checkpoints as one side.

    Each name has a prefix for its checkpoint, such as `2_Dense/` or `adapter_model:`. The model in
    the folder itself has none. No prefix depends on how a checkpoint is sharded.
    """
    listing = folder.listing()
    operands: dict[str, Operand] = {}
    prefixes: set[str] = set()
    for checkpoint in read_checkpoints(folder, listing, skip_broken=False):
        prefix = posixpath.join(
            checkpoint.place, "" if checkpoint.is_main else f"{checkpoint.stem}:"
        )
        prefixes.add(prefix := f"{checkpoint.name}:" if prefix in prefixes else prefix)
        for name, operand in _operands(checkpoint):
            if operands.setdefault(prefix + name, operand) is not operand:
                detail = f"two checkpoints give the name {shown(prefix + name)}; name one of them"
                raise MalformedFileError(f"{folder.name}: {detail}")
    if others := [*filter(other_weights, listing)]:
        _log.warning("%s: only safetensors are compared, and not %s", folder.name, some(others))
    return Side(operands)


def _operands(checkpoint: Checkpoint) -> Iterator[tuple[str, Operand]]:
    for entry, file, start in checkpoint.tensors.values():
        yield entry.name, Operand.of(entry, partial(file.chunks, start, start + entry.length))
