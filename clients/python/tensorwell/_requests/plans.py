"""A plan, as a maker gives it."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from tensorwell_schemas.dtypes import DType


class PlannedTensor(BaseModel):
    """One tensor of a planned file. `offset` and `length` are in bytes of the file."""

    name: str
    dtype: Annotated[DType | str, Field(union_mode="left_to_right")]
    shape: tuple[int, ...]
    offset: int
    length: int


class Plan(BaseModel):
    """What a request's file will hold. `request` is resolved, and gives exactly that file."""

    request: dict[str, Any]
    size: int
    etag: str
    url: str | None = None
    tensors: list[PlannedTensor]
