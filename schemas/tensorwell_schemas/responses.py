"""The JSON that the server answers with. Readers ignore fields that they do not know."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer
from pydantic_core import to_json

from tensorwell_schemas.dtypes import DType, Kind
from tensorwell_schemas.formats import FloatFormat
from tensorwell_schemas.interruption import interruptible
from tensorwell_schemas.plan import ResolvedPlan
from tensorwell_schemas.request import TensorRequest
from tensorwell_schemas.spellings import spellings_of

Long = Annotated[int, Field(json_schema_extra={"format": "int64"})]


def _without_nulls(request: TensorRequest) -> Any:
    return request.model_dump(mode="json", exclude_none=True)


class Response(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class PlannedTensor(Response):
    """One tensor of a planned file."""

    name: str
    dtype: DType
    shape: list[Long]
    """As torch has it: without a carrier's extra dimension, or a packed dtype's doubling."""
    offset: Long
    """Where its bytes start in the file."""
    length: Long
    """In bytes."""


class FilePlan(Response):
    """What a request's file will hold."""

    request: Annotated[TensorRequest, PlainSerializer(_without_nulls)]
    """The request with its dtypes, seed and device resolved. Posting it gives this file."""
    size: Long
    """The file's length in bytes."""
    etag: str
    """Equal ETags mean equal bytes."""
    url: str | None
    """A path that GET serves the file at, or null if the request is too long for one."""
    tensors: list[PlannedTensor]
    """In the order of the file's data."""

    @classmethod
    def of(cls, plan: ResolvedPlan, url: str | None) -> Self:
        tensors = [
            PlannedTensor(
                name=entry.name,
                dtype=entry.dtype,
                shape=list(entry.shape),
                offset=len(plan.header) + entry.offset,
                length=entry.length,
            )
            for entry, _, _ in plan.parts
        ]
        return cls(request=plan.request, size=plan.size, etag=plan.etag, url=url, tensors=tensors)

    @staticmethod
    def json_of(plan: ResolvedPlan, url: str | None) -> bytes:
        """The JSON of `FilePlan.of(plan, url)`, without building a model for each tensor."""
        start = len(plan.header)
        tensors = [
            {
                "name": name,
                "dtype": str(dtype),
                "shape": shape,
                "offset": start + offset,
                "length": patch.rows * patch.run * dtype.byte_length,
            }
            for (name, dtype, shape, offset, _, _), _, patch in interruptible(plan.parts)
        ]
        rest = to_json({"size": plan.size, "etag": plan.etag, "url": url, "tensors": tensors})
        return b'{"request":%b,%b' % (plan.request.to_json(), rest[1:])


class FloatLayout(Response):
    """The bits of a floating-point number."""

    sign_bits: int
    exponent_bits: int
    mantissa_bits: int
    bias: int
    epsilon: str
    """The distance from 1 to the next value."""
    smallest_normal: str
    has_infinity: bool
    nan_bits: str
    """The NaN that is written, in hexadecimal. Without a NaN, it is too wide to match any value."""
    has_nan: bool = True

    @classmethod
    def of(cls, number: FloatFormat) -> Self:
        return cls(
            sign_bits=int(number.has_sign),
            exponent_bits=number.exponent_bits,
            mantissa_bits=number.mantissa_bits,
            bias=number.bias,
            epsilon=repr(2.0**-number.mantissa_bits),
            smallest_normal=repr(number.smallest_normal),
            has_infinity=number.has_infinity,
            nan_bits=f"{number.nan_bits:x}",
            has_nan=number.has_nan,
        )


class DTypeLimits(Response):
    """The least and greatest finite value of each stored number."""

    min: str
    max: str


class Carrier(Response):
    """How a dtype travels in safetensors."""

    tag: str
    dtype: DType
    """The dtype that a plain safetensors reader sees."""
    extra_dimension: bool
    """Whether a last dimension of 2 holds the real and imaginary halves."""
    packed: bool = False
    """Whether each element is a byte with two values, so that the last dimension is doubled."""


class DTypeInfo(Response):
    """One row of the dtype table."""

    name: DType
    kind: Kind
    byte_length: int
    is_integral: bool
    is_complex: bool
    limits: DTypeLimits
    layout: FloatLayout | None
    """Null unless the numbers are floating-point."""
    carrier: Carrier
    dialects: dict[str, str]
    """Its usual name in each library that has it."""
    spellings: dict[str, list[str]]
    """Every spelling that `dialect:spelling` accepts."""
    accepted: list[str] = []
    """Every whole spelling that the server takes, prefixed or not. Before you look one up, put it
    in lower case and take the spaces from its ends and from around its colon."""

    @classmethod
    def of(cls, dtype: DType) -> Self:
        number = dtype.number
        return cls(
            name=dtype,
            kind=dtype.kind,
            byte_length=dtype.byte_length,
            is_integral=dtype.is_integral,
            is_complex=dtype.is_complex,
            limits=DTypeLimits(min=repr(number.min), max=repr(number.max)),
            layout=FloatLayout.of(number) if isinstance(number, FloatFormat) else None,
            carrier=Carrier(
                tag=dtype.tag,
                dtype=dtype.component if dtype.is_carried else dtype,
                extra_dimension=dtype.is_carried and dtype.is_complex,
                packed=dtype.is_packed,
            ),
            dialects={dialect: names[0] for dialect, names in dtype.dialects.items()},
            spellings={dialect: list(names) for dialect, names in dtype.dialects.items()},
            accepted=spellings_of(dtype),
        )


class ServerInfo(Response):
    """What a server runs, and what it allows."""

    versions: dict[str, str]
    devices: list[str]
    default_device: str
    platforms: dict[str, str]
    """For each device, what torch's random stream depends on there."""
    limits: dict[str, Long]
    kernels: dict[str, str] | None = None
    """For each kind of draw from torch's CPU generator, whose code makes it: `tensorwell`,
    `torch`, or `torch, whole` where it cannot start in the middle."""
    gpus: dict[str, str] | None = None
    """The names that a request's `gpu` takes, each with its multiprocessors x threads."""


class ProblemFault(Response):
    """One thing wrong in a request."""

    pointer: str
    """Where, as an RFC 6901 JSON pointer."""
    detail: str


class Problem(Response):
    """An RFC 9457 problem."""

    type: str
    title: str
    status: int
    code: str
    """Stable, for programs. Treat one that you do not know by its status."""
    detail: str
    """The cause and the remedy, for people."""
    errors: list[ProblemFault] | None = None
    request_id: str | None = None
    """Matches the server's log."""
