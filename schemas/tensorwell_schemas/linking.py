"""Linking each `copy`, `cat` and `after` to the earlier specs that it names."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from tensorwell_schemas.errors import FieldError, did_you_mean, shown
from tensorwell_schemas.fitting import check_value
from tensorwell_schemas.formats import FloatFormat
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.ops.copies import Cat, Copy, Repeat
from tensorwell_schemas.ops.draws import Draw
from tensorwell_schemas.spec import Spec

MOST_CHANGES = 8
"""The most specs in one chain that may cast, overwrite or join."""

Chain = tuple[int, ...]
"""How a copy is made: a spec that is no copy, and then each copy that casts or overwrites it."""


class Effort(NamedTuple):
    """What the limits need to know of the specs that a tensor is made from."""

    pieces: int
    is_random: bool
    bytes_each: int
    """The most bytes that are generated for one element."""

    @classmethod
    def of(cls, spec: Spec) -> "Effort":
        return cls(1, spec.is_random, spec.resolved_dtype.byte_length * spec.passes)


class Join(NamedTuple):
    """How a `cat` is made."""

    pieces: list[int]
    edges: list[int]
    """The element at which each piece starts, and then the end."""
    effort: Effort


class Links:
    """What each spec refers to. Every spec is known by its place in the list."""

    def __init__(self) -> None:
        self.chains: dict[int, Chain] = {}
        self.joins: dict[int, Join] = {}
        self.follows: dict[int, int] = {}
        """For each draw with an `after`, the draw that it names."""

    def original_of(self, index: int) -> int:
        """The spec that a copy's chain starts from, or `index` if it is no copy."""
        return self.chains[index][0] if index in self.chains else index

    def effort_of(self, index: int, specs: Sequence[Spec]) -> Effort:
        original = self.original_of(index)
        join = self.joins.get(original)
        return join.effort if join else Effort.of(specs[original])


def link(specs: Sequence[Spec]) -> Links:
    """Check every reference, and give each `copy` and `cat` its dtype, shape and quantization."""
    linker = _Linker(specs)
    for index, spec in enumerate(interruptible(specs)):
        try:
            linker.add(index, spec)
        except FieldError as error:
            raise FieldError(str(error), "tensors", index, *error.path) from None
    return linker.links


class _Linker:
    def __init__(self, specs: Sequence[Spec]) -> None:
        self.links, self._specs = Links(), specs
        self._places: dict[str, list[int]] = {}
        self._changes: dict[int, int] = {}
        self._known_sizes: dict[Chain, list[float]] = {}

    def add(self, index: int, spec: Spec) -> None:
        if isinstance(spec, Copy):
            self._copy(index, spec)
        elif isinstance(spec, Cat):
            self._cat(index, spec)
        elif isinstance(spec, Draw) and spec.after is not None:
            self.links.follows[index] = self._followed(spec, spec.after)
        self._places.setdefault(spec.name, []).append(index)

    def _copy(self, index: int, copy: Copy) -> None:
        place = self._place_of(copy.of, "its copy", "of")
        original, chain = self._specs[place], self._chain(place)
        _check_castable(copy, original)
        _inherit(copy, original, original.dims, shown(copy.of))
        is_cast = copy.dtype is not original.dtype
        for size in self._sizes(chain) if is_cast else ():
            _check_cast(size, copy)
        is_changed = is_cast or bool(copy.overwrite)
        self.links.chains[index] = (*chain, index) if is_changed else chain
        self._count_changes(index, [place], is_changed)

    def _cat(self, index: int, cat: Cat) -> None:
        places: list[int] = []
        for number, name in enumerate(interruptible(cat.of)):
            places.append(self._place_of(name, "the cat that joins it", "of", number))
            _check_joinable(self._specs[places[-1]], self._specs[places[0]], number)
        pieces = [self._specs[place] for place in places]
        first, rows = pieces[0], sum(piece.dims[0] for piece in interruptible(pieces))
        if cat.dtype not in (None, first.dtype):
            detail = f"a cat has its pieces' dtype, {first.dtype}; cast a copy of it instead"
            raise FieldError(detail, "dtype")
        _inherit(cat, first, (rows, *first.dims[1:]), "the joined tensor")
        self._count_changes(index, places, True)
        efforts = (self.links.effort_of(place, self._specs) for place in interruptible(places))
        counts, are_random, widths = zip(*efforts, strict=True)
        edges = [0, *accumulate(piece.numel for piece in interruptible(pieces))]
        effort = Effort(sum(counts), any(are_random), max(widths))
        self.links.joins[index] = Join(places, edges, effort)

    def _followed(self, draw: Draw, name: str) -> int:
        if draw.seed is not None:
            raise FieldError("give seed or after, since each chooses the generator", "after")
        earlier = self._specs[place := self._place_of(name, "the draw that follows it", "after")]
        if not isinstance(earlier, Draw):
            raise FieldError(f"{shown(name)} is a {earlier.op}, which has no generator", "after")
        if earlier.shares_generator:
            detail = f"{shown(name)} draws from the request's generator; give it a seed of its own"
            raise FieldError(detail, "after")
        return place

    def _chain(self, index: int) -> Chain:
        return self.links.chains.get(index, (index,))

    def _count_changes(self, index: int, originals: Iterable[int], is_changed: bool) -> None:
        self._changes[index] = max(self._changes.get(place, 0) for place in originals) + is_changed
        if self._changes[index] > MOST_CHANGES:
            detail = f"at most {MOST_CHANGES} copies in a chain may cast or overwrite"
            raise FieldError(f"{detail}, and a cat counts as one; use an earlier one", "of")

    def _sizes(self, chain: Chain) -> list[float]:
        """The greatest finite magnitude at the chain's end, and infinity if an element is one."""
        if chain in self._known_sizes:
            return self._known_sizes[chain]
        spec = self._specs[chain[-1]]
        own: Iterable[complex]
        if len(chain) > 1:
            own = self._sizes(chain[:-1])
        elif join := self.links.joins.get(chain[0]):
            chains = map(self._chain, interruptible(join.pieces))
            own = {size for each in chains for size in self._sizes(each)}
        else:
            own = spec.extremes()
        values = *own, *(each.fill_value for each in spec.overwrite or ())
        found = [abs(value) for value in interruptible(values)]
        number = spec.resolved_dtype.number
        assert isinstance(number, FloatFormat)
        greatest = number.nearest(max(filter(math.isfinite, found), default=0))
        return self._known_sizes.setdefault(chain, [greatest, *{math.inf}.intersection(found)])

    def _place_of(self, name: str, user: str, *path: str | int) -> int:
        earlier, specs = self._places, self._specs
        places, whole = earlier.get(name, []), name.rpartition(".")[0]
        if len(places) == 1:
            return places[0]
        if places:
            detail = f"tensors {places[0]} and {places[1]} are both named {shown(name)}; rename one"
        elif any(spec.name == name for spec in specs):
            detail = f"{shown(name)} must come before {user}"
        elif whole in earlier and specs[earlier[whole][0]].split:
            remedy = f"copy {shown(whole)}, and give the copy a `take`"
            remedy = remedy if path == ("of",) else f"name the whole tensor, {shown(whole)}"
            detail = f"{shown(name)} is a part; {remedy}"
        else:
            detail = f"no tensor is named {shown(name)}{did_you_mean(name, list(earlier)[-1000:])}"
        raise FieldError(detail, *path)


def _inherit(spec: Repeat, original: Spec, dims: tuple[int, ...], what: str) -> None:
    spec.dtype = spec.dtype or original.resolved_dtype
    if original.quantization and spec.quantization not in (None, original.quantization):
        detail = f"a {spec.op} has its original's quantization; leave this out"
        raise FieldError(detail, "quantization")
    spec.quantization = spec.quantization or original.quantization
    if spec.shape is None:
        spec.shape = list(dims)
    elif math.prod(spec.shape) != (numel := math.prod(dims)):
        raise FieldError(f"{what} has {shown(numel)} elements, unlike this shape", "shape")
    spec.resolve()


def _check_joinable(piece: Spec, first: Spec, number: int) -> None:
    if not (dims := piece.dims):
        fault = "is a scalar, which has no dimension to join; give it the shape [1]"
    elif piece.dtype is not first.dtype:
        fault = f"is {piece.dtype}, but {shown(first.name)} is {first.dtype}; a cat has one dtype"
    elif piece.quantization != first.quantization:
        fault = f"has another quantization than {shown(first.name)}"
    elif dims[1:] != first.dims[1:]:
        shapes = f"{shown([*dims])}, but {shown(first.name)} has {shown([*first.dims])}"
        fault = f"has the shape {shapes}; only the first dimension may differ"
    else:
        return
    raise FieldError(f"{shown(piece.name)} {fault}", "of", number)


def _check_castable(copy: Copy, original: Spec) -> None:
    source = original.resolved_dtype
    target = copy.dtype or source
    if target is not source and not (source.is_signed_float and target.is_signed_float):
        detail = f"a copy casts only between real, signed floats, not from {source} to {target}"
        if source.is_packed or target.is_packed:
            detail = f"a copy cannot cast {source} to {target}, as only one packs two values"
        raise FieldError(detail, "dtype")


def _check_cast(size: float, copy: Copy) -> None:
    try:
        check_value(size, copy.resolved_dtype)
    except FieldError as error:
        raise FieldError(
            f"this cast of {shown(copy.of)} could overflow: {error}", "dtype"
        ) from None
