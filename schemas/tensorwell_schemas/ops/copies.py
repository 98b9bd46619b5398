"""The op that repeats another spec."""

from typing import ClassVar, Literal, Self

from pydantic import model_validator

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.spec import Name, Shape, Spec


class Copy(Spec):
    """An earlier tensor again, unsplit, and cast if another float dtype is given."""

    default_dtype: ClassVar[DType | None] = None
    can_pack: ClassVar[bool] = True
    synonyms: ClassVar[dict[str, str]] = {**Spec.synonyms, "source": "of", "from": "of"}

    op: Literal["copy"]
    of: Name
    """The name of an earlier spec."""
    shape: Shape | None = None
    """Reshape it to this, which must have as many elements."""

    @property
    def dims(self) -> tuple[int, ...]:
        assert self.shape is not None, "only a request can resolve a copy"
        return tuple(self.shape)

    @model_validator(mode="after")
    def _resolve(self) -> Self:
        return self  # The request resolves a copy, since that needs the original; see `copying`.
