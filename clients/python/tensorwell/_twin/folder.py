"""`twin`: a twin as a folder that the model's own loader opens."""

import errno
import posixpath
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from tensorwell._errors import UsageError
from tensorwell._patterns import Patterns
from tensorwell._requests.blueprints import validated
from tensorwell._requests.makers import Cursor, InstalledEngine, Maker, Progress
from tensorwell._storage.checkpoints import Checkpoint, open_model
from tensorwell._storage.files import File, MemoryFile, StrPath
from tensorwell._storage.folder_output import FolderOutput
from tensorwell._storage.made import MadeFile
from tensorwell._storage.records import TWIN_MARK
from tensorwell._storage.replacing import real_path
from tensorwell._storage.spec_files import text_of
from tensorwell._twin.companions import companions
from tensorwell._twin.configs import CONFIGS, twin_config, twin_index
from tensorwell._twin.layers import Stack, shortened
from tensorwell._twin.origin import origin_mark
from tensorwell._twin.sharing import Sharing
from tensorwell._twin.sources import stored_model
from tensorwell._twin.specs import float_dtype, request_of, specs_of
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.spec_names import SPEC_SUFFIX


def twin(
    source: StrPath,
    folder: StrPath,
    *,
    layers: int | None = None,
    seed: int = 0,
    dtype: object = None,
    specs: bool = False,
    headers_only: bool = False,
    keep: Patterns = (),
    force: bool = False,
    using: Maker | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Write a random model with the files and layout of `source`, and give its files' paths.

    `source`, `seed`, `dtype` and `headers_only` are as for `like`, and `keep` also matches files
    and keys of the metadata. `layers` keeps the first ones of each stack. With `specs`, a request
    stands in for each weight file. Otherwise `using` makes the weights: a `Client`, or by default
    the engine in this process.

    An earlier twin in the folder is replaced once the new one is whole. Files that Tensorwell did
    not write, or that were edited since, are refused with FileExistsError, unless `force`.
    """
    if layers is not None and layers < 1:
        raise UsageError(f"layers must be at least 1, not {layers}")
    draft = _Draft(layers, seed, float_dtype(dtype), headers_only, Sharing(keep))
    maker, output = using or InstalledEngine(), FolderOutput(folder, force=force)
    output.refuse_inside(source)
    if real_path(source) == real_path(folder):
        raise OSError(errno.EINVAL, "This is the source; choose another folder", str(folder))
    with open_model(source, maker) as model, closing(Cursor(maker)) as cursor:
        for checkpoint in model.checkpoints:
            draft.add_checkpoint(checkpoint, model.files, source)
        draft.add_companions(model.files)
        draft.sharing.conclude()
        files = draft.others
        for path, request in draft.requests.items():
            if specs:
                # Only a name that ends so is known as a spec.
                name = f"{path.removesuffix('.safetensors')}.safetensors{SPEC_SUFFIX}"
                files[name] = MemoryFile(name, text_of(request).encode())
            else:
                files[path] = MadeFile(path, validated(request), cursor)
        output.protect(model.files.values())
        output.write(files, progress)
    return [output.folder / path for path in sorted(files)]


class _Draft:
    """A twin's files, by their paths in the folder."""

    def __init__(
        self,
        layers: int | None,
        seed: int,
        cast: DType | None,
        headers_only: bool,
        sharing: Sharing,
    ) -> None:
        self._layers, self._seed, self._cast, self._headers_only = layers, seed, cast, headers_only
        self.sharing = sharing
        self.requests: dict[str, dict[str, Any]] = {}
        self.others: dict[str, File] = {}
        self._cut: dict[str, set[Stack]] = defaultdict(set)
        """For each folder with weights, the stacks that lost layers."""

    def add_checkpoint(
        self, checkpoint: Checkpoint, files: Mapping[str, File], source: StrPath
    ) -> None:
        model, cut = stored_model(checkpoint, self._headers_only), set[Stack]()
        if self._layers:
            model, cut = shortened(model, self._layers)
        self._cut[checkpoint.place] |= cut
        specs, by_file = specs_of(model, self._seed, self._cast, self.sharing), defaultdict(list)
        for name, spec in specs.items():
            by_file[checkpoint.tensors[name].file].append(spec)
        for path, file in checkpoint.files.items():
            if by_file[file]:
                theirs = file.contents().metadata
                metadata = {key: theirs[key] for key in self.sharing.metadata_keys(theirs)}
                metadata |= origin_mark(source, theirs)
                self.requests[path] = request_of(by_file[file], self._seed, metadata | TWIN_MARK)
        if index := checkpoint.index:
            dtypes = {dtype.value: dtype for dtype in DType}
            sizes = {name: dtypes[s["dtype"]].length_of(s["shape"]) for name, s in specs.items()}
            changed = sizes if cut or self._cast else None
            self.others[index] = twin_index(files[index], changed, self.sharing)

    def add_companions(self, files: Mapping[str, File]) -> None:
        for path in companions(files, self.requests, self.sharing):
            (place, name), file = posixpath.split(path), files[path]
            if name in CONFIGS and place in self._cut:
                file = twin_config(file, self._cut[place], self._layers, self._cast)
            self.others[path] = file
