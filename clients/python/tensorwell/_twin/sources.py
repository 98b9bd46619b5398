"""A Model from a checkpoint, or from tensors in this process."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tensorwell._errors import InvalidRequestError, MalformedFileError, require
from tensorwell._storage.checkpoints import Checkpoint
from tensorwell._storage.files import File
from tensorwell._twin.model import SourceModel, TensorInfo
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import shown
from tensorwell_schemas.header import Entry
from tensorwell_schemas.limits import MAX_HEADER_BYTES
from tensorwell_schemas.spellings import parse_dtype

if TYPE_CHECKING:
    import torch


def json_object(file: File | None) -> dict[str, Any]:
    if file is None:
        return {}
    try:
        document = json.loads(file.read(0, min(file.size, MAX_HEADER_BYTES)))
    except (ValueError, RecursionError) as error:
        raise MalformedFileError(f"{file.name}: not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise MalformedFileError(f"{file.name}: not a JSON object")
    return document


def stored_model(checkpoint: Checkpoint, headers_only: bool) -> SourceModel:
    def read(entry: TensorInfo, offset: int, length: int) -> bytes | None:
        _, file, start = checkpoint.tensors[entry.name]
        return None if headers_only else file.read(start + offset, length)

    return SourceModel(
        {name: _stored_info(stored.entry) for name, stored in checkpoint.tensors.items()},
        json_object(checkpoint.config),
        read,
        is_remote=any(file.is_remote for file in checkpoint.files.values()),
    )


def _stored_info(entry: Entry) -> TensorInfo:
    if not isinstance(entry.dtype, DType):
        detail = f"{shown(entry.name)} is {entry.dtype}, which torch lacks, so it can have no twin"
        raise InvalidRequestError(detail, "invalid_request")
    return TensorInfo(entry.name, entry.dtype, entry.shape, entry.scale, entry.zero_point)


def live_model(
    source: "torch.nn.Module | Mapping[str, torch.Tensor]", headers_only: bool
) -> SourceModel:
    """From a module or a state dict, whose tensors may be on the meta device."""
    tensors = source.state_dict() if hasattr(source, "state_dict") else source
    if not isinstance(tensors, Mapping):
        raise TypeError(f"expected a path, a module or a state dict, not {type(source).__name__}")
    require("torch", "to read a state dict")
    import torch

    config: Any = getattr(source, "config", None)
    config = config.to_dict() if hasattr(config, "to_dict") else config

    def read(entry: TensorInfo, offset: int, length: int) -> bytes | None:
        if headers_only or (tensor := tensors[entry.name]).is_meta:
            return None
        flat = tensor.detach().reshape(-1).contiguous().view(torch.uint8)
        return bytes(flat[offset : offset + length].cpu().numpy())

    entries = {name: _live_info(name, tensor) for name, tensor in tensors.items()}
    model = SourceModel(entries, config if isinstance(config, Mapping) else {}, read)
    firsts: dict[object, str] = {}
    for name, tensor in tensors.items():
        view = tensor.untyped_storage()._cdata, tensor.storage_offset(), tensor.stride()
        if (first := firsts.setdefault((view, tensor.shape), name)) != name:
            model.ties[name] = first
    return model


def _live_info(name: str, tensor: object) -> TensorInfo:
    import torch

    try:
        if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
            raise ValueError("a safetensors file holds only dense tensors; leave it out")
        scaling = (tensor.q_scale(), tensor.q_zero_point()) if tensor.is_quantized else (None, None)
        return TensorInfo(name, parse_dtype(str(tensor.dtype)), tuple(tensor.shape), *scaling)
    except (ValueError, RuntimeError) as error:
        raise InvalidRequestError(f"{shown(name)}: {error}", "invalid_request") from None
