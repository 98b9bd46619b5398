"""What a twin takes from its source. It is made to be shared, so that is listed."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from tensorwell._errors import LOGGER, UsageError, some
from tensorwell._patterns import Patterns, compiled, quoted
from tensorwell._twin.model import NUMBER
from tensorwell_schemas.request import RESERVED_PREFIX

_NEEDED_METADATA = re.compile(
    r"format|total_(size|parameters)"
    r"|_quantization_metadata|quantization_(config|format|level|map_base64)"
    r"|gptq_(bits|group_size|desc_act)"
)
_MOST_LISTED = 50

_log = logging.getLogger(LOGGER)


class Sharing:
    def __init__(self, keep: Patterns) -> None:
        self._patterns = compiled("keep", keep)
        self._unmatched = [*self._patterns]
        self._notes: dict[str, dict[str, None]] = defaultdict(dict)

    def keeps(self, name: str) -> bool:
        """Whether the caller asked for this file, tensor or key of the metadata."""
        matching = [pattern for pattern in self._patterns if pattern.search(name)]
        self._unmatched = [pattern for pattern in self._unmatched if pattern not in matching]
        return bool(matching)

    def note(self, what: str, names: Iterable[str]) -> None:
        self._notes[what] |= dict.fromkeys(names)

    def metadata_keys(self, metadata: Mapping[str, object]) -> list[str]:
        """Those to copy, of a file's metadata or an index's."""
        needed = {*filter(_NEEDED_METADATA.fullmatch, metadata), *_torchao_keys(metadata)}
        theirs = [key for key in metadata if not key.startswith(RESERVED_PREFIX)]
        kept = [key for key in theirs if self.keeps(key) or key in needed]
        self.note("copied metadata", kept)
        self.note("left out metadata", sorted({*theirs} - {*kept}))
        return kept

    def conclude(self) -> None:
        """Refuse a pattern that matched nothing, and otherwise list what was taken and left."""
        if self._unmatched:
            detail = "matches no file, tensor or key of the metadata that could be copied"
            raise UsageError(f"keep: {quoted(self._unmatched[0])} {detail}")
        for what, noted in sorted(self._notes.items()):
            names = [*noted]
            if len(names) > _MOST_LISTED:  # Most are then the same tensor of each layer.
                names = [*dict.fromkeys(NUMBER.sub("*", name) for name in names)]
            if names:
                _log.info("%s: %s", what, some(names, _MOST_LISTED))


def _torchao_keys(metadata: Mapping[str, object]) -> list[str]:
    """torchao lists its tensors in the metadata, and describes each under its own name."""
    with suppress(KeyError, TypeError, ValueError):
        names = json.loads(str(metadata["tensor_names"]))
        if all("_type" in json.loads(str(metadata[name])) for name in names):
            return ["tensor_names", *names]
    return []
