"""When one file may be written among others: it replaces as `cp` does, but harms no model."""

import errno
from typing import NamedTuple

from tensorwell._errors import UsageError
from tensorwell._storage import formats
from tensorwell._storage.files import StrPath
from tensorwell._storage.places import Place
from tensorwell._storage.records import Records, is_marked, metadata_of
from tensorwell_schemas.request import RESERVED_PREFIX


def require_safetensors_name(path: StrPath, name: str) -> None:
    is_generic = name.endswith(".bin") and not formats.is_sought_by_loaders(name)
    if (kind := formats.other_format(name)) and not is_generic:
        raise UsageError(f"{path}: this name promises {kind}, but the file would be safetensors")


class Spot(NamedTuple):
    place: Place
    name: str

    def is_in_a_model(self) -> bool:
        names = self.place.names()
        return any(name in formats.MODEL_CONFIGS or formats.is_any_index(name) for name in names)

    def refuse_to_harm(self, shown: str) -> None:
        if self._is_weights() and not self._is_ours(self.name):
            detail = "These are a model's weights; choose another name, or pass --force"
            raise FileExistsError(errno.EEXIST, detail, shown)
        if rivals := self._rivals():
            detail = (
                f"Loaders would mix this up with the weights beside it, such as {min(rivals)!r}; "
                "choose another name, or pass --force"
            )
            raise FileExistsError(errno.EEXIST, detail, shown)

    def _is_weights(self) -> bool:
        file = self.place.file(self.name)
        return bool(file and (formats.stands_for_weights(self.name) or file.header_length()))

    def _is_ours(self, name: str) -> bool:
        """A record decides if there is one, since an edit may leave the metadata as it was."""
        if name in (records := Records(self.place)):
            return records.of(name) is not None and not records.edited([name])
        metadata = metadata_of(self.place.file(name))
        return is_marked(metadata) or any(key.startswith(RESERVED_PREFIX) for key in metadata)

    def _rivals(self) -> list[str]:
        """Another model's files, which a loader would pass over for this one, or load with it."""
        if not formats.is_sought_by_loaders(self.name):
            return []
        return [
            other
            for other in self.place.names() - {self.name}
            if other == f"{self.name}.index.json"
            or (formats.is_sought_by_loaders(other) and not self._is_ours(other))
        ]
