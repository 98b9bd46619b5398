"""What a twin starts from: a checkpoint, a config, or tensors in this process."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tensorwell._errors import InvalidRequestError, MalformedFileError, require
from tensorwell._requests.makers import Maker
from tensorwell._storage.checkpoints import Checkpoint, ModelFiles, read_model
from tensorwell._storage.files import File, StrPath
from tensorwell._storage.folders import Folder
from tensorwell._storage.formats import CONFIG, is_index, is_safetensors
from tensorwell._storage.sources import open_folder
from tensorwell._twin.libraries.finding import library_of
from tensorwell._twin.model import SourceModel, TensorInfo
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.errors import shown
from tensorwell_schemas.header import Entry
from tensorwell_schemas.limits import MAX_HEADER_BYTES
from tensorwell_schemas.spellings import parse_dtype

if TYPE_CHECKING:
    import torch


@contextmanager
def open_source(source: StrPath, maker: Maker) -> Iterator[ModelFiles]:
    """It has no checkpoints if `source` is a config, or a folder with configs and no weights."""
    with open_folder(source, maker) as (folder, name):
        if name and _is_config(folder, name):
            # Only a config under its usual name belongs with the files around it.
            listing = folder.listing(depth=0) if name == CONFIG else []
            paths = [path for path in listing if not (is_safetensors(path) or is_index(path))]
            files = {path: folder.file(path) for path in paths} | {CONFIG: folder.file(name)}
            yield ModelFiles(files, [], folder.commit)
        elif not name and _has_only_configs(listing := folder.listing()):
            files = {path: folder.file(path) for path in listing if not is_index(path)}
            yield ModelFiles(files, [], folder.commit)
        else:
            yield read_model(folder, name)


def _is_config(folder: Folder, name: str) -> bool:
    if not name.endswith(".json") or is_index(name) or folder.file(name).header_length():
        return False
    return name == CONFIG or library_of(json_object(folder.file(name))) is not None


def _has_only_configs(listing: list[str]) -> bool:
    return not any(map(is_safetensors, listing)) and bool({CONFIG, "model_index.json"} & {*listing})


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
    tensors = _saved_tensors(source) if hasattr(source, "state_dict") else source
    if not isinstance(tensors, Mapping):
        raise TypeError(f"expected a path, a module or a state dict, not {type(source).__name__}")
    require("torch", "to read a state dict")
    config: Any = getattr(source, "config", None)
    config = config.to_dict() if hasattr(config, "to_dict") else config

    def read(entry: TensorInfo, offset: int, length: int) -> bytes | None:
        if headers_only or (tensor := tensors[entry.name]).is_meta:
            return None
        return bytes_of(tensor, entry.dtype, offset, length)

    entries = {name: live_info(name, tensor) for name, tensor in tensors.items()}
    model = SourceModel(entries, config if isinstance(config, Mapping) else {}, read)
    firsts: dict[object, str] = {}
    for name, tensor in tensors.items():
        view = tensor.untyped_storage()._cdata, tensor.storage_offset(), tensor.stride()
        if (first := firsts.setdefault((view, tensor.shape), name)) != name:
            model.ties[name] = first
    return model


def _saved_tensors(module: Any) -> Any:
    transformers = sys.modules.get("transformers")
    if not (transformers and isinstance(module, transformers.PreTrainedModel)):
        return module.state_dict()
    from tensorwell._twin.libraries.transformers_models import saved_tensors

    return saved_tensors(module)


def bytes_of(tensor: "torch.Tensor", dtype: DType, offset: int, length: int) -> bytes:
    import torch

    flat = tensor.detach().to(getattr(torch, dtype.value)).reshape(-1).contiguous()
    return bytes(flat.view(torch.uint8)[offset : offset + length].cpu().numpy())


def live_info(name: str, tensor: object) -> TensorInfo:
    import torch

    try:
        if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
            raise ValueError("a safetensors file holds only dense tensors; leave it out")
        scaling = (tensor.q_scale(), tensor.q_zero_point()) if tensor.is_quantized else (None, None)
        return TensorInfo(name, parse_dtype(str(tensor.dtype)), tuple(tensor.shape), *scaling)
    except (ValueError, RuntimeError) as error:
        raise InvalidRequestError(f"{shown(name)}: {error}", "invalid_request") from None
