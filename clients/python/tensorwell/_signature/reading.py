"""Choosing the reader for a source of a signature."""

import os
from pathlib import Path
from typing import Any

from tensorwell._errors import InvalidRequestError, UsageError, require, translated
from tensorwell._requests.signatures import SignatureLike, json_of
from tensorwell._signature.kserve import is_kserve, kserve_signature
from tensorwell._storage.addresses import scheme_of
from tensorwell._storage.checkpoints import read_checkpoint
from tensorwell._storage.files import File, StrPath
from tensorwell._storage.folders import Folder
from tensorwell._storage.formats import is_index, is_safetensors, other_format
from tensorwell._storage.sources import open_folder
from tensorwell._storage.spec_files import offline_limits, read_document
from tensorwell_schemas.errors import Fault, shown
from tensorwell_schemas.limits import MAX_HEADER_BYTES
from tensorwell_schemas.parsing import load_json
from tensorwell_schemas.signatures.model import VERSION, Signature
from tensorwell_schemas.signatures.parsing import validate_body

_TRITON_CONFIG = "config.pbtxt"
Json = dict[str, Any]


def signature(source: StrPath | SignatureLike, *, outputs: bool = False) -> Signature:
    """The signature of a model's inputs or `outputs`, or of a checkpoint's tensors.

    `source` is the path or address of an ONNX model, a Triton config.pbtxt, KServe v2 metadata, a
    checkpoint or a signature. It may also be the JSON data of such metadata, or of a signature.
    """
    with translated():
        if not isinstance(source, str | os.PathLike):
            data = source.to_dict() if isinstance(source, Signature) else dict(source)
            return _from_json(load_json(json_of(data)), outputs, "this")
        if source == "-" or (not scheme_of(source) and Path(source).is_fifo()):
            return _from_json(read_document(source), outputs, str(source))
        with open_folder(source) as (folder, name):
            return _from_folder(folder, name, outputs)


def _from_folder(folder: Folder, name: str | None, outputs: bool) -> Signature:
    if name is None and folder.find(_TRITON_CONFIG):
        name = _TRITON_CONFIG
    file, ending = folder.file(name) if name else None, (name or "").lower()
    if file and ending.endswith(".onnx"):
        require("onnx", "to read an ONNX model")
        from tensorwell._signature.onnx_models import onnx_signature

        return _of_model(onnx_signature(file, outputs), file.name, outputs)
    if file and ending.endswith(".pbtxt"):
        require("tritonclient[grpc]", "to read a config.pbtxt", modules=("tritonclient", "grpc"))
        from tensorwell._signature.triton_configs import triton_signature

        return _of_model(triton_signature(file, outputs), file.name, outputs)
    if file and _is_json(file, ending):
        return _from_json(load_json(file.read(0, MAX_HEADER_BYTES)), outputs, file.name)
    _refuse_outputs(outputs, "a checkpoint")
    entries = (stored.entry for stored in read_checkpoint(folder, name).tensors.values())
    tensors = [{"name": e.name, "dtype": str(e.dtype), "shape": [*e.shape]} for e in entries]
    return _of_model({"tensors": tensors}, file.name if file else folder.name, None)


def _is_json(file: File, name: str) -> bool:
    """KServe's own address for a model's metadata has no suffix."""
    if is_index(name) or is_safetensors(name) or other_format(name) not in (None, "JSON"):
        return False
    return not file.header_length()


def _from_json(data: Any, outputs: bool, name: str) -> Signature:
    if is_kserve(data):
        return _of_model(kserve_signature(data, outputs, name), name, outputs)
    if not (isinstance(data, dict) and data.keys() & {"tensors", "dims", "version"}):
        detail = 'has neither "tensors", as a signature has, nor "inputs", as KServe metadata has'
        raise UsageError(f"{name} {detail}")
    _refuse_outputs(outputs, "a signature")
    return validate_body(Signature, data, offline_limits())


def _refuse_outputs(outputs: bool, kind: str) -> None:
    if outputs:
        raise UsageError(f"only a model has outputs, and this is {kind}")


def _of_model(data: Json, name: str, outputs: bool | None) -> Signature:
    """The user has not seen this JSON, so a fault names its tensor and not its place."""
    if not data["tensors"]:
        what = {None: "tensors", False: "inputs", True: "outputs"}[outputs]
        raise UsageError(f"{name} lists no {what}")
    try:
        with translated():
            return validate_body(Signature, {"version": VERSION, **data}, offline_limits())
    except InvalidRequestError as error:
        steps, detail = error.errors[0].pointer.split("/"), error.errors[0].detail
        tensor = shown(data["tensors"][int(steps[2])]["name"]) if steps[1] == "tensors" else ""
        detail = f"{name}: {detail}" if tensor in detail else f"{name}: {tensor}: {detail}"
        raise InvalidRequestError(detail, error.code, [Fault("", detail)]) from None
