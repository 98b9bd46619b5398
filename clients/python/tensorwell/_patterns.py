"""The regular expressions that options such as --rename and --keep take."""

import re
from collections.abc import Iterable

from tensorwell._errors import UsageError

Pattern = str | re.Pattern[str]
Patterns = Pattern | Iterable[Pattern]


def compiled(option: str, patterns: Patterns) -> list[re.Pattern[str]]:
    result = []
    for pattern in [patterns] if isinstance(patterns, str | re.Pattern) else patterns:
        try:
            result.append(re.compile(pattern))
        except (re.error, OverflowError) as error:
            detail = f"'{pattern}' is not a regular expression: {error}"
            raise UsageError(f"{option}: {detail}") from None
    return result


def quoted(pattern: re.Pattern[str]) -> str:
    """As it was typed, where `repr` would double its backslashes."""
    return f"'{pattern.pattern}'"
