"""Which tensor is compared with which: renaming, transposing, and the array that has no name."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice

from tensorwell._check.operands import Operand, Side
from tensorwell._errors import UsageError
from tensorwell._patterns import Pattern, Patterns, compiled, quoted
from tensorwell_schemas.errors import shown

Renames = Mapping[str, str] | Iterable[tuple[Pattern, str]]
Operands = dict[str, Operand]


class Pairing:
    """Pairs the two sides' tensors.

    It is built before any file is opened, so that a mistyped pattern is refused at once.
    """

    def __init__(self, rename: Renames, transpose: Patterns) -> None:
        if isinstance(rename, str):
            raise TypeError("rename takes a mapping, or pairs, of a pattern and its replacement")
        pairs = rename.items() if isinstance(rename, Mapping) else rename
        self._renames = [_rule(pattern, replacement) for pattern, replacement in pairs]
        self._transposes = compiled("transpose", transpose)

    def paired(self, actual: Side, expected: Side) -> tuple[Operands, Operands]:
        """Both sides' operands, with one name for any two that are to be compared."""
        ours, theirs = self._renamed(actual.operands), expected.operands
        if actual.is_nameless:
            name = _partner(next(iter(ours)), theirs)
            return self._transposed({name: next(iter(ours.values()))}), {name: theirs[name]}
        ours = self._transposed(ours)
        if expected.is_nameless:
            name = _partner(next(iter(theirs)), ours)
            return {name: ours[name]}, {name: next(iter(theirs.values()))}
        return ours, theirs

    def _renamed(self, operands: Operands) -> Operands:
        names = list(operands)
        for pattern, replacement in self._renames:
            if not any(map(pattern.search, names)):
                raise UsageError(f"rename: {quoted(pattern)} matches no name{_among(names)}")
            names = [pattern.sub(replacement, name) for name in names]
        origins: dict[str, str] = {}
        for old, new in zip(operands, names, strict=True):
            if (first := origins.setdefault(new, old)) != old:
                raise UsageError(f"rename: {first!r} and {old!r} would both be {new!r}")
        return dict(zip(names, operands.values(), strict=True))

    def _transposed(self, operands: Operands) -> Operands:
        matrices = [name for name, operand in operands.items() if len(operand.shape) == 2]
        chosen: set[str] = set()
        for pattern in self._transposes:
            if not (names := set(filter(pattern.search, matrices))):
                detail = f"{quoted(pattern)} matches no matrix's name{_among(matrices)}"
                raise UsageError(f"transpose: {detail}")
            chosen |= names
        return operands | {name: operands[name].transposed() for name in chosen}


def _partner(stem: str, others: Operands) -> str:
    """The tensor to compare a .npy with: the other side's only one, or the file's namesake."""
    if len(others) == 1:
        return next(iter(others))
    if stem not in others:
        raise UsageError(
            f"a .npy is compared with the tensor that it is named after, and there is no "
            f"{stem!r}{_among(others)}; rename the file or the tensor"
        )
    return stem


def _rule(source: Pattern, replacement: str) -> tuple[re.Pattern[str], str]:
    [pattern] = compiled("rename", source)
    if pattern.groups and re.search(r"\$[{\d]", replacement):
        raise UsageError(f"rename: in '{replacement}', write a group as \\1 or \\g<name>, not $1")
    try:
        pattern.sub(replacement, "")
    except (re.error, IndexError) as error:
        detail = f"'{replacement}' cannot replace {quoted(pattern)}: {error}"
        raise UsageError(f"rename: {detail}") from None
    return pattern, replacement


def _among(names: Iterable[str]) -> str:
    first = [*map(shown, islice(names, 4))]
    return f" among {', '.join(first[:3])}{' and others' if first[3:] else ''}" if first else ""
