"""Writing one safetensors file to a bucket, under the same rules as on a disk."""

import errno
import os
from functools import partial

from tensorwell._errors import UsageError
from tensorwell._requests.makers import Maker, Progress
from tensorwell._requests.plans import Plan
from tensorwell._storage.addresses import canonical
from tensorwell._storage.files import StrPath
from tensorwell._storage.made import GeneratedFile
from tensorwell._storage.model_output import put_all
from tensorwell._storage.neighbours import Spot, require_safetensors_name
from tensorwell._storage.places import place_at
from tensorwell._storage.records import Record, Records
from tensorwell._storage.survey import Owner


class ObjectOutput:
    """Made before the request is planned, so that a wrong address is refused at once."""

    def __init__(self, address: StrPath, *, force: bool = False) -> None:
        self._address, self._force = canonical(address), force
        folder, _, name = self._address.rpartition("/")
        if os.fspath(address).endswith("/") or folder.endswith(":/"):
            raise IsADirectoryError(errno.EISDIR, "This names a folder; name a file in it", address)
        require_safetensors_name(address, name)
        self._spot = Spot(place_at(folder), name)
        self._spot.place.require_room(name)

    def write(
        self, maker: Maker, plan: Plan, connections: int = 1, progress: Progress | None = None
    ) -> None:
        if connections != 1:
            raise UsageError("an upload streams in order, so it takes one connection")
        place, name = self._spot
        file = GeneratedFile(name, plan.etag, b"", plan.size, partial(maker.read, plan))
        place.require_space([file.size])
        if self._spot.is_in_a_model():
            owner = Owner(place, {name: file}, Records(place).edited([name]))
            if owner.is_right(name):
                return
        self._refuse_to_harm()

        def when_whole(record: Record) -> None:
            place.refresh()
            self._refuse_to_harm()
            if self._spot.is_in_a_model():
                Records(place).add(record.model_copy(update={"alone": True}))

        put_all({name: file}, place, when_whole, progress)
        place.refresh()
        Records(place).drop(lambda old: old.path == name and old.etag != plan.etag)

    def _refuse_to_harm(self) -> None:
        if not self._force and self._spot.is_in_a_model():
            self._spot.refuse_to_harm(self._address)
