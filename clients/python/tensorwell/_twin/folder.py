"""`twin`: a twin as a folder that the model's own loader opens."""

import errno
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from tensorwell._patterns import Patterns
from tensorwell._requests.makers import Cursor, InstalledEngine, Maker, Progress
from tensorwell._storage.addresses import canonical, in_bucket
from tensorwell._storage.destinations import model_output
from tensorwell._storage.files import StrPath
from tensorwell._storage.job_parts import PartLike, job_part
from tensorwell._storage.model_output import Outputs
from tensorwell._terminal.sizes import byte_size
from tensorwell._twin.changes import Changes
from tensorwell._twin.draft import Draft
from tensorwell._twin.parts import parts_of
from tensorwell._twin.sharing import Sharing
from tensorwell._twin.sources import open_source
from tensorwell._twin.specs import float_dtype


class TwinFiles(list[Path | str]):
    """The paths of a twin's files or, in a bucket, their addresses."""

    def __init__(self, paths: Iterable[Path | str], size: int, proof: str) -> None:
        super().__init__(paths)
        self.size = size
        """Of them all, in bytes."""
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
    max_shard_size: int | str | None = None,
    part: PartLike | None = None,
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

    `max_shard_size` cuts the weights into new files. `part`, such as "1/4" or (1, 4), writes only
    every fourth of them; part 0 adds the other files and the proof. `folder` may be in a bucket.

    An earlier twin in the folder is replaced once the new one is whole. Files that Tensorwell did
    not write, or that were edited since, are refused with FileExistsError, unless `force`.
    """
    changes, sharing = Changes(tiny, layers, set or {}, unchecked), Sharing(keep)
    most = None if max_shard_size is None else byte_size(max_shard_size)
    draft = Draft(source, changes, seed, float_dtype(dtype), sharing, most)
    maker, share = using or InstalledEngine(), job_part(part)
    output = model_output(folder, share, force=force)
    output.refuse_inside(source)
    if canonical(source) == canonical(folder):
        raise OSError(errno.EINVAL, "This is the source; choose another folder", str(folder))
    with open_source(source, maker) as model, closing(Cursor(maker)) as cursor:
        for each in parts_of(model, changes, headers_only):
            draft.add_part(each, model.files)
        draft.add_companions(model.files)
        sharing.conclude()
        files, proofs = draft.files(cursor, as_specs=specs), list[str]()

        def prove() -> None:
            proofs.append("left to part 0" if share and share.number else draft.prove(cursor))

        output.protect(model.files.values())
        output.write(Outputs(files, when_clear=prove, commit=model.commit), progress)
        size = sum(file.size for file in files.values())
    paths = map(output.place.shown, sorted(files))
    return TwinFiles(paths if in_bucket(folder) else map(Path, paths), size, proofs[0])
