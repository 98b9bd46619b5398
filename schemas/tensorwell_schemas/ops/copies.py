"""The ops that repeat earlier specs."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.spec import Name, Shape, Spec

Names = Annotated[list[Name], Field(fail_fast=True, min_length=1)]


class Repeat(Spec):
    """An op whose elements are those of earlier specs."""

    default_dtype: ClassVar[DType | None] = None
    can_pack: ClassVar[bool] = True
    synonyms: ClassVar[dict[str, str]] = {**Spec.synonyms, "source": "of", "from": "of"}

    of: str | list[str]
    shape: Shape | None = None
    """Reshape it to this, which must have as many elements."""

    @property
    def refers_back(self) -> bool:
        return True

    @property
    def dims(self) -> tuple[int, ...]:
        assert self.shape is not None, "only a request can resolve this op"
        return tuple(self.shape)

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        return self  # The request resolves it, since that needs the originals; see `linking`.


class Copy(Repeat):
    """An earlier tensor again, unsplit, and cast if another float dtype is given."""

    op: Literal["copy"]
    of: Name
    """The name of an earlier spec."""


class Cat(Repeat):
    """Earlier tensors of one dtype, joined along the first dimension, as `torch.cat`."""

    op: Literal["cat"]
    of: Names
    """The names of earlier specs."""
