"""Choosing the writer for a model's folder."""

from collections.abc import Iterable

from tensorwell._storage.addresses import in_bucket
from tensorwell._storage.claimed_output import ClaimedOutput
from tensorwell._storage.files import StrPath
from tensorwell._storage.folder_output import FolderOutput
from tensorwell._storage.job_parts import JobPart
from tensorwell._storage.model_output import ModelOutput
from tensorwell._storage.places import place_at


def model_output(
    folder: StrPath, part: JobPart | None, *, force: bool, inputs: Iterable[StrPath] = ()
) -> ModelOutput:
    if part or in_bucket(folder):
        return ClaimedOutput(place_at(folder), force, inputs, part)
    return FolderOutput(folder, force, inputs)
