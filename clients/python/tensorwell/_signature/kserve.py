"""KServe v2 model metadata, which is plain JSON. Triton and MLServer serve it too."""

from typing import Any

from pydantic import BaseModel, ValidationError

from tensorwell._errors import UsageError
from tensorwell_schemas.errors import pointer
from tensorwell_schemas.numbers import Index
from tensorwell_schemas.parsing import faults_of


class _Tensor(BaseModel):
    name: str
    datatype: str
    shape: list[Index]


class _Metadata(BaseModel):
    inputs: list[_Tensor] = []
    outputs: list[_Tensor] = []


def is_kserve(data: object) -> bool:
    """A file that has `tensors` is a signature, and a stray `inputs` must not replace those."""
    keys = data.keys() if isinstance(data, dict) else set[str]()
    return "tensors" not in keys and bool(keys & {"inputs", "outputs"})


def kserve_signature(data: object, outputs: bool, name: str) -> dict[str, Any]:
    try:
        metadata = _Metadata.model_validate(data)
    except ValidationError as error:
        path, detail = next(faults_of(error))
        raise UsageError(f"{name}: not KServe v2 metadata: {pointer(*path)}: {detail}") from None
    return {
        "tensors": [
            # Triton's names are KServe's, with BF16 added.
            {"name": each.name, "dtype": f"triton:{each.datatype}", "shape": each.shape}
            for each in (metadata.outputs if outputs else metadata.inputs)
        ]
    }
