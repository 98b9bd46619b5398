"""`--part I/N`: which of a model's files one of several writers makes."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from tensorwell._errors import UsageError
from tensorwell._storage.formats import is_any_index, stands_for_weights

PartLike = str | tuple[int, int]


class JobPart(NamedTuple):
    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def files(self, paths: Iterable[str]) -> set[str]:
        """Every Nth weight file and, for part 0, all that is neither weights nor an index."""
        plain = sorted(path for path in paths if not is_any_index(path))
        weights = [*filter(stands_for_weights, plain)]
        others = {*plain}.difference(weights) if self.number == 0 else ()
        return {*weights[self.number :: self.total], *others}


def job_part(part: PartLike | None) -> JobPart | None:
    if part is None:
        return None
    text = part if isinstance(part, str) else "/".join(map(str, part))
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not (match and int(match[1]) < int(match[2])):
        raise UsageError(f"{text!r} is not a part; write I/N, where I counts from 0 to N - 1")
    return JobPart(int(match[1]), int(match[2]))
