"""Which repository a source is, so that a server can refuse its twin that name."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tensorwell._storage.addresses import BUCKET_SCHEMES, scheme_of
from tensorwell._storage.files import StrPath
from tensorwell_schemas.source_names import SOURCE_KEY, name_hash

_IN_URL = re.compile(r"/([^/]+/[^/]+)/(?:resolve|raw)/[^/]+/.")
_IN_CACHE = re.compile(r"/models--([^/]+?)--([^/]+)")


def origin_mark(source: StrPath, theirs: Mapping[str, str]) -> dict[str, str]:
    """Metadata for a twin of `source`. If that is a twin too, its own sources still count."""
    inherited = re.findall(r"\b[0-9a-f]{64}\b", theirs.get(SOURCE_KEY, ""))
    hashes = {*map(name_hash, _repositories(os.fspath(source))), *inherited}
    return {SOURCE_KEY: " ".join(sorted(hashes))} if hashes else {}


def _repositories(source: str) -> list[str]:
    match scheme_of(source):
        case "hf":
            from tensorwell._storage.hub import parse_address

            return [parse_address(source).id]
        case None:
            # A link may lead into the cache, or out of it.
            paths = [Path(full(source)).as_posix() for full in (os.path.abspath, os.path.realpath)]
            return ["/".join(found) for path in paths for found in _IN_CACHE.findall(path)]
        case scheme if scheme in BUCKET_SCHEMES:
            return ["/".join(found) for found in _IN_CACHE.findall(source)]
        case _:
            return _IN_URL.findall(unquote(urlsplit(source).path))
