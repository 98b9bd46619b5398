"""Tensors as they arrived, and their conversion. NumPy and torch are imported only on demand."""

import mmap
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tensorwell._errors import require, translated
from tensorwell._requests.placement import Placement
from tensorwell_schemas.contents import read_contents
from tensorwell_schemas.dtypes import DType, ForeignDType

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor as TorchTensor


@dataclass(frozen=True, eq=False)
class Tensor:
    """One tensor, with any carrier undone. Conversions share `data` where they can."""

    name: str
    dtype: DType | ForeignDType
    shape: tuple[int, ...]
    data: memoryview = field(repr=False)
    """Row-major and little-endian."""
    scale: float | None = None
    zero_point: int | None = None
    placement: Placement = field(default_factory=Placement, repr=False)

    def numpy(self) -> "NDArray[Any]":
        """In ml_dtypes' types where NumPy has none. A quantised tensor gives its integers.

        Values narrower than a byte are copied out into one each, so `float4_e2m1fn_x2` gives
        `float4_e2m1fn` with the last dimension doubled.
        """
        import numpy as np

        if isinstance(self.dtype, ForeignDType):
            return _unpacked(self.data, self.dtype).reshape(self.shape)
        if self.dtype.is_packed:
            values = _unpacked(self.data, ForeignDType.FLOAT4_E2M1FN)
            return values.reshape(self.dtype.carried_shape(self.shape))
        dtype = self.dtype.component if self.dtype.is_quantized else self.dtype
        # ml_dtypes takes most of a second to import, so it is loaded only for its own types.
        library = import_module("ml_dtypes") if "ml_dtypes" in dtype.dialects else np
        element = getattr(library, dtype.value)
        return np.frombuffer(self.data, element).reshape(self.shape)

    def dequantize(self) -> "NDArray[Any]":
        """(stored - zero_point) * scale, as float32."""
        if self.scale is None:
            raise TypeError(f"{self.name!r} is {self.dtype}, which is not quantised")
        real = (self.numpy().astype("float64") - self.zero_point) * self.scale
        return real.astype("float32")  # type: ignore[no-any-return]

    def torch(self, **placement: Unpack[Placement]) -> "TorchTensor":
        """Placed as its builder asked, or as these arguments do."""
        require("torch", "to give a torch tensor")
        import torch

        if unknown := placement.keys() - Placement.__annotations__.keys():
            raise TypeError(f"torch() got an unexpected keyword argument {min(unknown)!r}")
        if isinstance(self.dtype, ForeignDType):
            raise TypeError(f"{self.name!r} is {self.dtype}, which torch lacks; use numpy()")
        if len(self.data):
            raw = torch.frombuffer(
                bytearray(self.data) if self.data.readonly else self.data, dtype=torch.uint8
            )
            raw = raw.clone() if raw.data_ptr() % self.dtype.byte_length else raw
        else:
            raw = torch.empty(0, dtype=torch.uint8)
        if self.scale is None:
            tensor = raw.view(getattr(torch, self.dtype.value)).reshape(self.shape)
        else:
            stored = raw.view(getattr(torch, self.dtype.component.value)).reshape(self.shape)
            tensor = torch._make_per_tensor_quantized_tensor(
                stored, self.scale, self.zero_point or 0
            )
        return _placed(tensor, {**self.placement, **placement})


def _unpacked(data: memoryview, dtype: ForeignDType) -> "NDArray[Any]":
    import ml_dtypes
    import numpy as np

    runs = np.frombuffer(data, np.uint8).reshape(-1, dtype.byte_length)
    values = np.empty((len(runs), 8 * dtype.byte_length // dtype.bits), np.uint8)
    for column in range(values.shape[1]):
        byte, shift = divmod(column * dtype.bits, 8)
        bits = runs[:, byte] >> shift
        if shift + dtype.bits > 8:
            bits |= runs[:, byte + 1] << 8 - shift
        values[:, column] = bits & 2**dtype.bits - 1
    return np.frombuffer(values, getattr(ml_dtypes, dtype))


def _placed(tensor: "TorchTensor", placement: Placement) -> "TorchTensor":
    import torch

    if (memory_format := placement.get("memory_format")) is not None:
        tensor = tensor.contiguous(memory_format=memory_format)
    if (layout := placement.get("layout")) not in (None, torch.strided):
        tensor = tensor.to_sparse(layout=layout)
    device = placement.get("device")
    if device == "cuda_if_available":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device is not None:
        tensor = tensor.to(torch.get_default_device() if device == "default" else device)
    if placement.get("pin_memory"):
        tensor = tensor.pin_memory()
    if (out := placement.get("out")) is not None:
        if out.dtype != tensor.dtype:
            raise TypeError(f"out is {out.dtype}, but the tensor is {tensor.dtype}")
        tensor = (out if out.shape == tensor.shape else out.resize_(tensor.shape)).copy_(tensor)
    return tensor.requires_grad_() if placement.get("requires_grad") else tensor


class Tensors(Mapping[str, Tensor]):
    """A file's tensors by name, in the order of its data."""

    def __init__(
        self,
        data: bytes | bytearray | memoryview,
        placement_of: Callable[[str], Placement] = lambda name: Placement(),
    ) -> None:
        view = memoryview(data)
        with translated():
            contents = read_contents(lambda at, length: bytes(view[at : at + length]), len(view))
        self.metadata: Mapping[str, str] = contents.metadata
        self._tensors = {
            entry.name: Tensor(
                entry.name,
                entry.dtype,
                entry.shape,
                view[contents.data_start + entry.offset :][: entry.length],
                entry.scale,
                entry.zero_point,
                placement_of(entry.name),
            )
            for entry in contents.entries
        }

    def __getitem__(self, name: str) -> Tensor:
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"Tensors({list(self.values())})"

    def parts(self, name: str) -> list[Tensor]:
        """The parts of a split tensor, in order."""
        names = list(takewhile(self.__contains__, (f"{name}.{number}" for number in count())))
        return [self[part] for part in names or [name]]

    def numpy(self) -> "dict[str, NDArray[Any]]":
        return {name: tensor.numpy() for name, tensor in self.items()}

    def torch(self, **placement: Unpack[Placement]) -> "dict[str, TorchTensor]":
        return {name: tensor.torch(**placement) for name, tensor in self.items()}


def load(path: str | os.PathLike[str]) -> Tensors:
    """Open a safetensors file. It is mapped, so only what is used is read."""
    with Path(path).open("rb") as file:
        if not os.fstat(file.fileno()).st_size:
            return Tensors(b"")
        return Tensors(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
