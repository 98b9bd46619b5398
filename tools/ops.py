"""The ops as the code generators see them. Everything here is read from the models."""

import inspect
from enum import Enum, auto
from typing import Any, NamedTuple, get_args, get_type_hints

from tensorwell_schemas import numbers, spec
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.ops import OP_NAMES, AnyOp, Values
from tensorwell_schemas.ops.copies import Names


class Kind(Enum):
    """What a field holds. Reals, wide integers and seeds travel as text, to lose no digit."""

    SHAPE = auto()
    COUNT = auto()
    """An integer from 0 up."""
    INDEX = auto()
    """An integer of either sign."""
    REAL = auto()
    INTEGER = auto()
    """From -2^63 to 2^64."""
    SEED = auto()
    SCALAR = auto()
    """A bool, a real number or a complex one."""
    SCALARS = auto()
    NAME = auto()
    NAMES = auto()
    BYTES = auto()
    """Base64 on the wire."""
    DTYPE = auto()


_KINDS: list[tuple[Any, Kind]] = [
    (spec.Shape, Kind.SHAPE),
    (numbers.Count, Kind.COUNT),
    (numbers.Positive, Kind.COUNT),
    (numbers.Index, Kind.INDEX),
    (numbers.Finite, Kind.REAL),
    (numbers.WideInteger, Kind.INTEGER),
    (numbers.Seed, Kind.SEED),
    (numbers.Scalar, Kind.SCALAR),
    (get_type_hints(Values, include_extras=True)["values"], Kind.SCALARS),
    (spec.Name, Kind.NAME),
    (Names, Kind.NAMES),
    (numbers.Base64, Kind.BYTES),
    (spec.AnyDType, Kind.DTYPE),
]


class Field(NamedTuple):
    name: str
    kind: Kind
    doc: str
    required: bool
    default: int | None
    """None if the field is required, or if no fixed value stands in for it."""
    is_added: bool
    """Whether the model declares it with `added`. Clients leave such a field out at its default,
    because a server refuses any field that it does not know."""


class Op(NamedTuple):
    name: str
    type_name: str
    doc: str
    fields: list[Field]
    """The op's own fields, and `dtype` if the op requires it, in the order of the clients'
    arguments."""
    is_random: bool
    default_dtype: DType | None
    """None if the op requires a dtype, or takes another tensor's."""
    dtype_follows: tuple[str, ...]
    """The fields whose widest value gives the dtype, in place of `default_dtype`."""

    @property
    def required(self) -> list[Field]:
        return [field for field in self.fields if field.required]

    @property
    def optional(self) -> list[Field]:
        return [field for field in self.fields if not field.required]


def _kind(annotation: Any) -> Kind:
    for known, kind in _KINDS:
        if annotation in (known, known | None):
            return kind
    raise TypeError(f"no client has a type for {annotation}; add a Kind for it")


def _op(name: str, model: type[spec.Spec]) -> Op:
    annotations = get_type_hints(model, include_extras=True)
    fields = [
        Field(
            key,
            _kind(annotations[key]),
            " ".join((info.description or "").split()),
            info.is_required(),
            None if info.is_required() else info.default,
            info.exclude_if is not None,
        )
        for key, info in model.model_fields.items()
        if key not in spec.Spec.model_fields or (key == "dtype" and info.is_required())
    ]
    fields.sort(
        key=lambda f: (f.is_added, not f.required and f.default is None, f.kind is not Kind.SHAPE)
    )
    doc = " ".join(inspect.cleandoc(model.__doc__ or "").split())
    facts = model.is_random, model.default_dtype, model.dtype_follows
    return Op(name, model.__name__, doc, fields, *facts)


OPS = [_op(name, model) for name, model in zip(OP_NAMES, get_args(AnyOp), strict=True)]
