"""The inputs or outputs that a Triton model's config.pbtxt declares, as a client sees them."""

import difflib
import re
from typing import Any

from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

from tensorwell._errors import MalformedFileError
from tensorwell._storage.files import File
from tensorwell_schemas.limits import MAX_HEADER_BYTES

_BATCH = "batch"
_FIELDS_USED = (
    *("max_batch_size", "input", "output"),
    *("name", "data_type", "dims", "optional", "is_shape_tensor"),
)
_TEXT_COMMENT_OR_FIELD = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*|\b(\w+)\s*[:\[{<]"""
)


def triton_signature(file: File, outputs: bool) -> dict[str, Any]:
    config = model_config_pb2.ModelConfig()
    try:
        text = file.read(0, MAX_HEADER_BYTES).decode("utf-8-sig")
        text_format.Parse(text, config, allow_unknown_field=_has_later_fields(text))
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise MalformedFileError(f"{file.name}: not a Triton config: {str(error)[:200]}") from None
    if config.max_batch_size < 0:
        raise MalformedFileError(f"{file.name}: max_batch_size cannot be negative")
    batches = config.max_batch_size > 0
    tensors = [
        _tensor(each, batches, file.name) for each in (config.output if outputs else config.input)
    ]
    if not any(_BATCH in tensor["shape"] for tensor in tensors):
        return {"tensors": tensors}
    return {"dims": {_BATCH: {"min": 1, "max": config.max_batch_size}}, "tensors": tensors}


def _tensor(declared: Any, batches: bool, source: str) -> dict[str, Any]:
    """A `reshape` is Triton's own business, so it changes nothing here."""
    shape: list[int | str] = [*declared.dims]
    if not (shape and declared.data_type):
        raise MalformedFileError(f"{source}: {declared.name!r} needs both data_type and dims")
    if batches and not declared.is_shape_tensor:
        shape.insert(0, _BATCH)
    elif batches and declared.dims[0] >= 0:  # The batch size is one more value in a shape tensor.
        shape[0] = declared.dims[0] + 1
    return {
        "name": declared.name,
        "dtype": f"triton:{model_config_pb2.DataType.Name(declared.data_type)}",
        "shape": shape,
        "optional": getattr(declared, "optional", False),
    }


def _has_later_fields(text: str) -> bool:
    """Whether it has fields that the installed client lacks, as a later Triton's config may.

    Passing over `max_batchsize` as one of those would give wrong shapes, so that raises.
    """
    pending, known = [*model_config_pb2.DESCRIPTOR.message_types_by_name.values()], {""}
    while pending:
        known.update((message := pending.pop()).fields_by_name)
        pending += message.nested_types
    for word in (unknown := sorted({*_TEXT_COMMENT_OR_FIELD.findall(text)} - known)):
        for meant in difflib.get_close_matches(word.lower(), _FIELDS_USED, 1, cutoff=0.8):
            raise ValueError(f"there is no field {word!r} (did you mean {meant!r}?)")
    return bool(unknown)
