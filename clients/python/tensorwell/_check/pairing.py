"""Which tensor is compared with which: renaming, reordering, and the array that has no name."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from tensorwell._check.operands import Axes, Operand, Side
from tensorwell._check.scales import decoded
from tensorwell._errors import UsageError
from tensorwell._patterns import Pattern, Patterns, compiled, quoted
from tensorwell_schemas.errors import shown

Renames = Mapping[str, str] | Iterable[tuple[Pattern, str]]
Permutations = Mapping[str, Sequence[int]] | Iterable[tuple[Pattern, Sequence[int]]]
Operands = dict[str, Operand]


class Pairing:
    """Pairs the two sides' tensors.

    It is built before any file is opened, so that a mistyped pattern is refused at once.
    """

    def __init__(
        self, rename: Renames, transpose: Patterns, permute: Permutations, decode: bool
    ) -> None:
        if isinstance(rename, str):
            raise TypeError("rename takes a mapping, or pairs, of a pattern and its replacement")
        pairs = rename.items() if isinstance(rename, Mapping) else rename
        self._renames = [_rule(pattern, replacement) for pattern, replacement in pairs]
        self._transposes = compiled("transpose", transpose)
        if isinstance(permute, str):
            raise TypeError("permute takes a mapping, or pairs, of a pattern and its dimensions")
        orders = permute.items() if isinstance(permute, Mapping) else permute
        self._permutations = [_permutation(pattern, axes) for pattern, axes in orders]
        self._decode = decode

    def paired(self, actual: Side, expected: Side) -> tuple[Operands, Operands]:
        """Both sides' operands, with one name for any two that are to be compared."""
        ours, theirs = self._renamed(actual.operands), expected.operands
        if self._decode:
            ours, theirs = decoded(ours, theirs)
        if actual.is_nameless:
            name = _partner(next(iter(ours)), theirs)
            return self._reordered({name: next(iter(ours.values()))}), {name: theirs[name]}
        ours = self._reordered(ours)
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

    def _reordered(self, operands: Operands) -> Operands:
        chosen: dict[str, Axes] = {}
        for pattern, axes in self._permutations:
            for name in _matching("permute", pattern, len(axes), operands):
                if chosen.setdefault(name, axes) != axes:
                    raise UsageError(f"permute: {shown(name)} is given two orders")
        # Passing over a tensor that a pattern matches would approve a port that forgot it too.
        left = [name for name in operands if len(operands[name].shape) > 2 and name not in chosen]
        rules = [("permute", pattern) for pattern, _ in self._permutations]
        for option, pattern in [*rules, *(("transpose", each) for each in self._transposes)]:
            for name in filter(pattern.search, left):
                raise _no_order(option, pattern, name, operands[name].shape)
        for pattern in self._transposes:
            for name in _matching("transpose", pattern, 2, operands):
                if chosen.setdefault(name, (1, 0)) != (1, 0):
                    raise UsageError(f"transpose: {shown(name)} is given another order by permute")
        return operands | {name: operands[name].permuted(axes) for name, axes in chosen.items()}


def _matching(option: str, pattern: re.Pattern[str], rank: int, operands: Operands) -> list[str]:
    eligible = [name for name, operand in operands.items() if len(operand.shape) == rank]
    if not (names := [*filter(pattern.search, eligible)]):
        what = "matrix's name" if rank == 2 else f"name of a tensor with {rank} dimensions"
        raise UsageError(f"{option}: {quoted(pattern)} matches no {what}{_among(eligible)}")
    return names


def _no_order(
    option: str, pattern: re.Pattern[str], name: str, shape: tuple[int, ...]
) -> UsageError:
    *batch, rows, columns = range(len(shape))
    swapped = ",".join(map(str, [*batch, columns, rows]))
    return UsageError(
        f"{option}: {quoted(pattern)} matches {shown(name)}, which has {len(shape)} dimensions; "
        f"give their order, as with --permute PATTERN={swapped}, or narrow the pattern"
    )


def _permutation(source: Pattern, axes: Sequence[int]) -> tuple[re.Pattern[str], Axes]:
    [pattern] = compiled("permute", source)
    if len(axes) < 2 or sorted(axes) != [*range(len(axes))]:
        detail = "does not list each of two or more dimensions once, counting from 0"
        raise UsageError(f"permute: {[*axes]} {detail}")
    return pattern, tuple(axes)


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
