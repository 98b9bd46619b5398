"""torch's tensors as a safetensors file, for the writer to copy."""

from collections.abc import Mapping

import torch

from tensorwell._errors import TensorwellError
from tensorwell._requests.makers import Chunks
from tensorwell._storage.files import File
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.header import Entry, write_header


class TensorFile(File):
    def __init__(self, tensors: Mapping[str, object], metadata: Mapping[str, str]) -> None:
        plain = {name: _plain(name, tensor) for name, tensor in tensors.items()}
        self._tensors: list[tuple[int, torch.Tensor]] = []
        entries, offset = [], 0
        # With the widest elements first, every tensor is aligned for a reader that maps the file.
        for name, tensor in sorted(plain.items(), key=lambda item: -item[1].itemsize):
            dtype = DType[str(tensor.dtype).removeprefix("torch.").upper()]
            entries.append(Entry(name, dtype, tuple(tensor.shape), offset))
            self._tensors.append((offset, tensor))
            offset += tensor.nbytes
        self._header = write_header(entries, metadata)
        self._size = len(self._header) + offset

    @property
    def size(self) -> int:
        return self._size

    def chunks(self, start: int, stop: int) -> Chunks:
        yield self._header[start:stop]
        for offset, tensor in self._tensors:
            at = len(self._header) + offset
            if max(start, at) < min(stop, at + tensor.nbytes):
                flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
                flat.view(tensor.shape).copy_(tensor.detach())
                yield flat.view(torch.uint8).numpy().data[max(start - at, 0) : stop - at]


def _plain(name: str, tensor: object) -> torch.Tensor:
    if not isinstance(tensor, torch.Tensor) or tensor.is_quantized or tensor.is_sparse:
        raise TensorwellError(f"cannot save {name!r}, which is not a plain tensor")
    return tensor
