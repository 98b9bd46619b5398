"""How a twin notes the repositories that it was made from, without giving their names away."""

import hashlib

SOURCE_KEY = "made_from_v1"
"""In the metadata of a twin's weights. Its value is hashes of names, separated by spaces."""


def name_hash(repository: str) -> str:
    """The hash of `owner/name`. Case is ignored, as it is by the Hub and by a cache on macOS."""
    return hashlib.sha256(repository.lower().encode(errors="replace")).hexdigest()
