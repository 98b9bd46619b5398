"""Sizes as people write them."""

import re
from contextlib import suppress

from pydantic import ByteSize, TypeAdapter, ValidationError

from tensorwell._errors import UsageError


def byte_size(size: int | str) -> int:
    """From a count, or text such as 5GB (powers of 1000) or 512MiB (powers of 1024)."""
    with suppress(ValidationError):
        plain = re.fullmatch(r"\s*[0-9.]+\s*([kmgt]i?b?|b)?\s*", str(size), re.IGNORECASE)
        if plain and (parsed := int(TypeAdapter(ByteSize).validate_python(size))):
            return parsed
    raise UsageError(f"{size!r} is not a size; write it like 5GB or 512MiB")
