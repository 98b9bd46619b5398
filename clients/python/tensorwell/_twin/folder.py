"""`twin`: a twin as a folder that the model's own loader opens."""

import errno
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from tensorwell._patterns import Patterns
from tensorwell._requests.makers import Cursor, InstalledEngine, Maker, Progress
from tensorwell._storage.files import StrPath
from tensorwell._storage.folder_output import FolderOutput
from tensorwell._storage.replacing import real_path
from tensorwell._twin.changes import Changes
from tensorwell._twin.draft import Draft
from tensorwell._twin.parts import parts_of
from tensorwell._twin.sharing import Sharing
from tensorwell._twin.sources import open_source
from tensorwell._twin.specs import float_dtype


class TwinFiles(list[Path]):
    """The paths of a twin's files."""

    def __init__(self, paths: Iterable[Path], proof: str) -> None:
        super().__init__(paths)
        self.proof = proof
        """Which proof was made, in words."""


def twin(
    source: StrPath,
    folder: StrPath,
    *,
    tiny: bool = False,
    layers: int | None = None,
    set: Mapping[str, Any] | None = None,
    unchecked: bool = False,
    seed: int = 0,
    dtype: object = None,
    specs: bool = False,
    headers_only: bool = False,
    keep: Patterns = (),
    force: bool = False,
    using: Maker | None = None,
    progress: Progress | None = None,
) -> TwinFiles:
    """Write a random model with the files and layout of `source`, and give its files' paths.

    `source`, `seed`, `dtype` and `headers_only` are as for `like`, but the source may also be a
    config.json or a folder with no weights. `keep` also matches files and keys of the metadata.
    With `specs`, a request stands in for each weight file. Otherwise `using` makes the weights: a
    `Client`, or by default the engine in this process.

    `tiny` gives the smallest model that takes the same paths through an engine, `layers` keeps the
    first ones of each stack, and `set` gives values of the config by their dotted keys. The model's
    own library then lays the twin out.

    A twin that fails its proof raises TensorwellError, and nothing is written. The result's `proof`
    says which was made. `unchecked` makes none, and cuts `layers` by their names.

    An earlier twin in the folder is replaced once the new one is whole. Files that Tensorwell did
    not write, or that were edited since, are refused with FileExistsError, unless `force`.
    """
    changes, sharing = Changes(tiny, layers, set or {}, unchecked), Sharing(keep)
    draft = Draft(source, changes, seed, float_dtype(dtype), sharing)
    maker, output = using or InstalledEngine(), FolderOutput(folder, force=force)
    output.refuse_inside(source)
    if real_path(source) == real_path(folder):
        raise OSError(errno.EINVAL, "This is the source; choose another folder", str(folder))
    with open_source(source, maker) as model, closing(Cursor(maker)) as cursor:
        for part in parts_of(model, changes, headers_only):
            draft.add_part(part, model.files)
        draft.add_companions(model.files)
        sharing.conclude()
        files, proofs = draft.files(cursor, as_specs=specs), list[str]()
        output.protect(model.files.values())
        output.write(files, progress, when_clear=lambda: proofs.append(draft.prove(cursor)))
    return TwinFiles((output.folder / path for path in sorted(files)), proofs[0])
