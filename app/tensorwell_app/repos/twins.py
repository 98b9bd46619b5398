"""Recognising a twin that is served under its source's own name."""

from functools import lru_cache

from tensorwell_app.repos.stored import StoredFile
from tensorwell_schemas.errors import InvalidRequest
from tensorwell_schemas.interruption import cancel_point
from tensorwell_schemas.limits import MAX_HEADER_BYTES
from tensorwell_schemas.source_names import name_hash
from tensorwell_schemas.spec_names import made_from

_CHUNK = 2**20


def refuse_twin_of(repository: str, stored: StoredFile, oid: str) -> None:
    """Refuse a spec or a weight file that holds the hash of this name. This call blocks."""
    if _holds(stored, oid, name_hash(repository).encode()):
        raise InvalidRequest(
            f"{repository} is a twin under its source's own name, so it would replace the real "
            "model in Hugging Face's cache; rename its folder, or start the server with "
            "TENSORWELL_REPOS_KEEP_NAMES=1"
        )


@lru_cache(2**16)
def _holds(stored: StoredFile, oid: str, digest: bytes) -> bool:
    """No text holds a hash by chance, so nothing is parsed. `oid` keeps the cache current."""
    length = _text_length(stored)
    for start in range(0, length, _CHUNK):
        cancel_point()
        if digest in stored.read(range(start, min(start + _CHUNK + len(digest), length))):
            return True
    return False


def _text_length(stored: StoredFile) -> int:
    """The length of the start of the file that may hold metadata."""
    if made_from(stored.name):
        return stored.stamp.size
    if not stored.name.endswith(".safetensors"):
        return 0
    header = int.from_bytes(stored.read(range(8)), "little")
    return min(8 + header, MAX_HEADER_BYTES, stored.stamp.size)
