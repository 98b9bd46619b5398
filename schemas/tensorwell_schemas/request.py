"""A request: the tensors of one file."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cache, cached_property
from typing import Annotated, Any, Self, cast, get_args

from pydantic import BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from tensorwell_schemas.canonical import fields_after_name
from tensorwell_schemas.devices import Device
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import FieldError, shown
from tensorwell_schemas.gpus import Gpu
from tensorwell_schemas.header import quoted
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.linking import Links, link
from tensorwell_schemas.model import Document, added, keyword, text
from tensorwell_schemas.numbers import Seed
from tensorwell_schemas.ops import OP_NAMES, AnyOp, Bernoulli, Draw, Rand, Randint, Randn
from tensorwell_schemas.spec import Spec

RESERVED_PREFIX = "tensorwell."
ONLY_TEMPLATES = object()
"""A validation context: the tensors are only templates, so `check_together` is yet to come."""
_FIELDS = {field for op in get_args(AnyOp) for field in op.model_fields}


class Rng(StrEnum):
    """`torch` gives torch's own numbers on the device. `portable` gives the same on every one.
    `cuda` gives torch's numbers on the card that `gpu` names, computed on the CPU."""

    TORCH = "torch"
    PORTABLE = "portable"
    CUDA = "cuda"


def _known_op(data: object) -> object:
    if not isinstance(data, dict):
        return data
    if data.get("op") is None:
        raise FieldError(f"op is required; use one of {', '.join(OP_NAMES)}", "op")
    # Generated clients have one class for all ops, and send null for the other ops' fields.
    given = {key: value for key, value in data.items() if value is not None or key not in _FIELDS}
    try:
        return {**given, "op": keyword(data["op"], "op", OP_NAMES)}
    except ValueError as error:
        raise FieldError(str(error), "op") from None


def _metadata(data: object) -> object:
    if not isinstance(data, dict):
        return data
    data = {key: value for key, value in data.items() if value is not None}
    for key, value in interruptible(data.items()):
        try:
            text(value)
            if text(key).startswith(RESERVED_PREFIX):
                raise ValueError(f"{shown(key)} has the reserved prefix {RESERVED_PREFIX!r}")
        except ValueError as error:
            raise FieldError(str(error), key) from None
    return dict(sorted(data.items()))


TensorSpec = Annotated[AnyOp, Field(discriminator="op"), BeforeValidator(_known_op)]
_RNG_NAMES = [rng.value for rng in Rng]


class TensorRequest(Document):
    """Describes one safetensors file, down to its last byte."""

    model_config = ConfigDict(title="Request")

    seed: Seed | None = None
    """Seeds the tensors that have no seed of their own. Left out, the server draws one."""
    rng: Annotated[Rng, BeforeValidator(lambda v: keyword(v, "rng", _RNG_NAMES))] = Rng.TORCH
    """Which generator draws the random tensors."""
    gpu: Gpu | None = added(None)
    """For `"rng": "cuda"`: a card's name, or its multiprocessors x threads on each."""
    device: Device = "default"
    """Where to make the tensors: default, cuda_if_available, cpu, cuda, cuda:N or N."""
    metadata: Annotated[dict[str, str], BeforeValidator(_metadata)] | None = None
    """Text to store in the file's header."""
    tensors: Annotated[list[TensorSpec], Field(fail_fast=True, min_length=1)]
    """The tensors, in the order in which they draw from a shared generator."""

    @cached_property
    def draws(self) -> dict[int, Draw]:
        """The random specs, by their place in the list."""
        random = {id(spec) for spec in self.distinct_draws}
        pairs = enumerate(zip(self.tensors, self.templates, strict=True))
        return {place: cast(Draw, spec) for place, (spec, like) in pairs if id(like) in random}

    @property
    def templates(self) -> Sequence[Spec]:
        """For each tensor, a spec that differs from it at most in name, to share work with."""
        return cast("Sequence[Spec]", self.__dict__.get("_templates", self.tensors))

    @property
    def distinct(self) -> Mapping[int, Spec]:
        """Each of the templates once, by its place in the list."""
        return self.__dict__.get("_distinct") or dict(enumerate(self.tensors))

    @cached_property
    def distinct_draws(self) -> list[Draw]:
        return cast("list[Draw]", [spec for spec in self.distinct.values() if spec.is_random])

    @cached_property
    def links(self) -> Links:
        """What each `copy`, `cat` and `after` refers to."""
        return self._link()

    def _link(self) -> Links:
        refers_back = any(spec.refers_back for spec in interruptible(self.distinct.values()))
        return link(self.tensors) if refers_back else Links()

    def first_for_cpu_only(self) -> tuple[int, str, str] | None:
        """The first use of what only torch's CPU generator has: its spec, field and name."""
        for index, spec in self.distinct.items():
            if spec.op == "trunc_normal":
                return index, "op", spec.op
            if index in self.links.follows:
                return index, "after", "after"
        return None

    def check_together(self) -> None:
        """Raise a FieldError unless the specs fit each other and the generator."""
        self.__dict__["links"] = self._link()
        if all(spec.hidden for spec in self.distinct.values()):
            detail = "every tensor is hidden, which leaves no file; show one, or add a copy"
            raise FieldError(detail, "tensors", len(self.tensors) - 1, "hidden")
        if self.rng is not Rng.TORCH and (found := self.first_for_cpu_only()):
            index, field, what = found
            detail = f'{what} is built only for torch\'s generator on the CPU, not for "{self.rng}"'
            raise FieldError(f'{detail}; use "rng": "torch"', "tensors", index, field)
        self._check_gpu()
        for index, spec in interruptible(
            self.distinct.items() if self.rng is not Rng.PORTABLE else ()
        ):
            if type(spec) is Randint and spec.high >= 2**63:
                detail = 'torch\'s generator needs high below 2^63; "rng": "portable" does not'
                raise FieldError(detail, "tensors", index, "high")
            if spec.is_random and spec.resolved_dtype.is_packed:
                detail = f"{spec.op} has no meaning in {spec.dtype} under torch's generators"
                raise FieldError(f'{detail}; use "rng": "portable"', "tensors", index, "dtype")

    def _check_gpu(self) -> None:
        if self.rng is not Rng.CUDA:
            if self.gpu:
                raise FieldError('gpu goes with "rng": "cuda"; for a real card, set device', "gpu")
            return
        if not self.gpu:
            raise FieldError('"rng": "cuda" needs the card, such as "gpu": "h100-sxm"', "gpu")
        instead = 'for a real card\'s own draws, use "rng": "torch" with "device": "cuda"'
        if self.device.partition(":")[0] == "cuda":
            raise FieldError(f'"rng": "cuda" runs on the CPU; {instead}', "device")
        for index, spec in interruptible(self.distinct.items()):
            if isinstance(spec, Rand | Randn | Bernoulli):
                if spec.resolved_dtype.computed_as is DType.FLOAT64:
                    detail = "a card draws float64 in another way, which is not modelled"
                    raise FieldError(f"{detail}; {instead}", "tensors", index, "dtype")
            elif spec.is_random and not isinstance(spec, Randint):
                detail = f"a card's {spec.op} takes steps that are not modelled"
                raise FieldError(f"{detail}; {instead}", "tensors", index, "op")

    def repeated(self, names: Sequence[str], choices: Sequence[int], firsts: Sequence[int]) -> Self:
        """A request whose tensor k is this one's tensor `choices[k]`, named `names[k]`.

        `firsts` says where each of this one's tensors is first chosen. The result's specs share
        their fields, so it must not be changed.
        """
        templates = [self.tensors[choice] for choice in choices]
        named = interruptible(zip(templates, names, strict=True))
        tensors = [template.renamed(name) for template, name in named]
        distinct = dict(zip(firsts, self.tensors, strict=True))
        for first, template in distinct.items():
            tensors[first] = template
        request = self.model_copy(update={"tensors": tensors})
        request.__dict__.update(_templates=templates, _distinct=distinct)
        return request

    @property
    def uses_seed(self) -> bool:
        """Whether any tensor needs the request's seed."""
        return any(spec.shares_generator for spec in self.distinct_draws)

    @property
    def uses_torch_generator(self) -> bool:
        return self.rng is Rng.TORCH and bool(self.distinct_draws)

    def to_json(self, with_device: bool = True) -> bytes:
        """The request's JSON, in the canonical form that ETags hash."""
        after_name = {id(spec): fields_after_name(spec) for spec in self.distinct.values()}
        pairs = interruptible(zip(self.tensors, self.templates, strict=True))
        specs = ",".join([f'{{"name":{quoted(s.name)},{after_name[id(like)]}' for s, like in pairs])
        settings = {
            "seed": None if self.seed is None else str(self.seed),
            "rng": str(self.rng),
            "gpu": self.gpu,
            "device": self.device if with_device else None,
            "metadata": self.metadata,
        }
        given = to_json({key: value for key, value in settings.items() if value is not None})
        return b'%b,"tensors":[%b]}' % (given[:-1], specs.encode())

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if info.context is not ONLY_TEMPLATES:
            self.check_together()
        return self


@cache
def request_schema() -> dict[str, Any]:
    return {"$schema": GenerateJsonSchema.schema_dialect, **TensorRequest.model_json_schema()}
