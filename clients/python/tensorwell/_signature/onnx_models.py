"""The inputs or outputs of an ONNX model. Weights in external files are not read."""

from typing import Any

import onnx
from google.protobuf.message import DecodeError

from tensorwell._errors import MalformedFileError, UsageError
from tensorwell._storage.files import File
from tensorwell_schemas.errors import shown

_LARGEST_PROTOBUF = 2**31


def onnx_signature(file: File, outputs: bool) -> dict[str, Any]:
    if file.is_lfs_pointer():
        file.contents()  # This raises the error that explains it.
    try:
        if file.size > _LARGEST_PROTOBUF:
            raise DecodeError
        model = onnx.load_model_from_string(file.read(0, file.size))
        if not model.HasField("graph"):
            raise DecodeError
    except DecodeError:
        raise MalformedFileError(f"{file.name}: not an ONNX model, or not a whole one") from None
    graph = model.graph
    # Old exporters list the weights as inputs too.
    weights = {each.name for each in graph.initializer}
    weights |= {each.values.name for each in graph.sparse_initializer}
    values = graph.output if outputs else [v for v in graph.input if v.name not in weights]
    return {"tensors": [_tensor(value, file.name) for value in values]}


def _tensor(value: onnx.ValueInfoProto, source: str) -> dict[str, Any]:
    is_optional, name = value.type.HasField("optional_type"), f"{source}: {shown(value.name)}"
    held = value.type.optional_type.elem_type if is_optional else value.type
    if (kind := held.WhichOneof("value")) != "tensor_type":
        what = (kind or "value of no type").removesuffix("_type").replace("_", " ")
        raise UsageError(f"{name} is a {what}, and a signature holds only dense tensors")
    if not held.tensor_type.HasField("shape"):
        raise UsageError(f"{name} has no stated rank, which a signature needs")
    shape, code = [*map(_length, held.tensor_type.shape.dim)], held.tensor_type.elem_type
    if code == onnx.TensorProto.FLOAT4E2M1:  # ONNX counts single values, and torch counts pairs.
        if not (shape and isinstance(last := shape[-1], int) and last % 2 == 0):
            raise UsageError(f"{name} is float4, so its last length must be an even number")
        shape[-1] = last // 2
    known = onnx.TensorProto.DataType
    dtype = f"onnx:{known.Name(code) if code in known.values() else code}"
    return {"name": value.name, "dtype": dtype, "shape": shape, "optional": is_optional}


def _length(dimension: onnx.TensorShapeProto.Dimension) -> int | str | None:
    if dimension.HasField("dim_value"):
        return dimension.dim_value if dimension.dim_value >= 0 else None
    # Exporters write "?" and "None" for lengths that have nothing to do with each other.
    name = dimension.dim_param
    return name if any(map(str.isalpha, name)) and name != "None" else None
