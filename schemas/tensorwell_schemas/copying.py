"""Linking each `copy` to the spec that it repeats."""

import math
from collections.abc import Sequence
from functools import cache

from tensorwell_schemas.errors import FieldError, did_you_mean, shown
from tensorwell_schemas.fitting import check_value
from tensorwell_schemas.formats import FloatFormat
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.ops.copies import Copy
from tensorwell_schemas.spec import Spec

MOST_CHANGES = 8
"""The most copies in one chain that may cast or overwrite."""

Chain = tuple[int, ...]
"""How a copy is made: a spec that is no copy, and then each copy that casts or overwrites it."""


def link_copies(specs: Sequence[Spec]) -> dict[int, Chain]:
    """Give each copy its dtype, shape and quantization, check it, and return its chain."""
    chains: dict[int, Chain] = {}
    if not any(type(spec) is Copy for spec in specs):
        return chains
    places: dict[str, list[int]] = {}

    @cache
    def sizes(chain: Chain) -> list[float]:
        """The greatest finite magnitude at the chain's end, and infinity if an element is one."""
        spec = specs[chain[-1]]
        own = sizes(chain[:-1]) if len(chain) > 1 else spec.extremes()
        values = *own, *(each.fill_value for each in spec.overwrite or ())
        found = [abs(value) for value in interruptible(values)]
        number = spec.resolved_dtype.number
        assert isinstance(number, FloatFormat)
        greatest = number.nearest(max(filter(math.isfinite, found), default=0))
        return [greatest, *{math.inf}.intersection(found)]

    for index, spec in enumerate(interruptible(specs)):
        if isinstance(spec, Copy):
            try:
                place = _place_of(spec.of, places, specs)
                chain = chains.get(place, (place,))
                _inherit(spec, specs[place])
                is_cast = spec.dtype is not specs[place].dtype
                for size in sizes(chain) if is_cast else ():
                    _check_cast(size, spec)
                chains[index] = (*chain, index) if is_cast or spec.overwrite else chain
                if len(chains[index]) > 1 + MOST_CHANGES:
                    detail = f"at most {MOST_CHANGES} copies in a chain may cast or overwrite"
                    raise FieldError(f"{detail}; copy an earlier one", "of")
            except FieldError as error:
                raise FieldError(str(error), "tensors", index, *error.path) from None
        places.setdefault(spec.name, []).append(index)
    return chains


def _place_of(name: str, earlier: dict[str, list[int]], specs: Sequence[Spec]) -> int:
    places, whole = earlier.get(name, []), name.rpartition(".")[0]
    if len(places) == 1:
        return places[0]
    if places:
        detail = f"tensors {places[0]} and {places[1]} are both named {shown(name)}; rename one"
    elif any(spec.name == name for spec in specs):
        detail = f"{shown(name)} must come before its copy"
    elif whole in earlier and specs[earlier[whole][0]].split:
        detail = f"{shown(name)} is a part; copy {shown(whole)}, and give the copy a `take`"
    else:
        detail = f"no tensor is named {shown(name)}{did_you_mean(name, list(earlier)[-1000:])}"
    raise FieldError(detail, "of")


def _inherit(copy: Copy, original: Spec) -> None:
    source = original.resolved_dtype
    copy.dtype = target = copy.dtype or source
    if target is not source and not (source.is_signed_float and target.is_signed_float):
        detail = f"a copy casts only between real, signed floats, not from {source} to {target}"
        if source.is_packed or target.is_packed:
            detail = f"a copy cannot cast {source} to {target}, as only one packs two values"
        raise FieldError(detail, "dtype")
    if original.quantization and copy.quantization not in (None, original.quantization):
        raise FieldError("a copy has its original's quantization; leave this out", "quantization")
    copy.quantization = copy.quantization or original.quantization
    if copy.shape is None:
        copy.shape = list(original.dims)
    elif math.prod(copy.shape) != original.numel:
        detail = f"{shown(copy.of)} has {shown(original.numel)} elements, unlike this shape"
        raise FieldError(detail, "shape")
    copy.resolve()


def _check_cast(size: float, copy: Copy) -> None:
    try:
        check_value(size, copy.resolved_dtype)
    except FieldError as error:
        raise FieldError(
            f"this cast of {shown(copy.of)} could overflow: {error}", "dtype"
        ) from None
