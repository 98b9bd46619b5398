"""One tensor of a comparison, whether it is in a checkpoint, a NumPy file or a request."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tensorwell_schemas.dtypes import DType, ForeignDType
from tensorwell_schemas.header import Entry

if TYPE_CHECKING:
    import numpy as np

Chunks = Iterable[bytes | bytearray | memoryview]
Axes = tuple[int, ...]


class Operand(NamedTuple):
    dtype: "DType | ForeignDType | np.dtype[Any]"
    """A NumPy dtype only for what no tensor can hold, such as strings, dates and records."""
    shape: tuple[int, ...]
    read: Callable[[], Chunks]
    """Gives the operand's bytes, little-endian."""
    scale: float | None = None
    zero_point: int | None = None
    stored_order: Axes = ()
    """The dimensions as `read` runs through them, the slowest first. Empty for row-major."""
    scaling: "Scaling | None" = None

    @classmethod
    def of(cls, entry: Entry, read: Callable[[], Chunks]) -> "Operand":
        return cls(entry.dtype, entry.shape, read, entry.scale, entry.zero_point)

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.dtype, DType | ForeignDType)

    @property
    def type_name(self) -> str:
        """A name that two operands share if the same bytes, scaled alike, mean the same."""
        if self.scale is None:
            return str(self.dtype)
        return f"{self.dtype} (scale {self.scale}, zero_point {self.zero_point})"

    @property
    def value_shape(self) -> tuple[int, ...]:
        """The shape in single values, of which a packed element has two."""
        if self.dtype is DType.FLOAT4_E2M1FN_X2:
            return self.dtype.carried_shape(self.shape)
        return self.shape

    @property
    def length(self) -> int:
        """The operand's length in bytes."""
        if isinstance(self.dtype, DType | ForeignDType):
            return self.dtype.length_of(self.shape)
        return math.prod(self.shape) * self.dtype.itemsize

    def permuted(self, axes: Axes) -> "Operand":
        """As `torch.permute` gives it: the same bytes, read in another order."""
        dtype, shape = self.dtype, tuple(self.value_shape[axis] for axis in axes)
        if dtype is DType.FLOAT4_E2M1FN_X2 or dtype is ForeignDType.FLOAT4_E2M1FN:
            # As in a file, float4 values go in pairs just when a row has an even number of them.
            dtype = ForeignDType.FLOAT4_E2M1FN if shape[-1] % 2 else DType.FLOAT4_E2M1FN_X2
            shape = shape if shape[-1] % 2 else (*shape[:-1], shape[-1] // 2)
        order = tuple(map(axes.index, self.stored_order or range(len(axes))))
        scaling = self.scaling and self.scaling.permuted(axes)
        return self._replace(dtype=dtype, shape=shape, stored_order=order, scaling=scaling)


class Scaling(NamedTuple):
    """How a weight's stored codes become its values: (code - zero) * scale / divisor."""

    scales: Operand
    """One for each group, with as many dimensions as the weight."""
    zeros: Operand | None
    group: tuple[int, ...]
    """The shape of the values that share a scale."""
    divisor: int = 1

    def permuted(self, axes: Axes) -> "Scaling":
        zeros, group = self.zeros and self.zeros.permuted(axes), (self.group[a] for a in axes)
        return Scaling(self.scales.permuted(axes), zeros, tuple(group), self.divisor)


class Side(NamedTuple):
    """All that one argument of a check holds."""

    operands: dict[str, Operand]
    """The tensors by name, in the order that is quickest to read."""
    metadata: Mapping[str, str] = {}
    order: Sequence[str] = ()
    """The names in the order in which to report differences, if this side has an order."""
    is_nameless: bool = False
    """True of a .npy, whose one array has no name and so is listed under the file's."""


def pieces(chunks: Chunks, sizes: Iterable[int]) -> Iterator[bytearray]:
    """The same bytes, cut to these sizes. The last piece is whatever is left."""
    sizes = iter(sizes)
    held, size = bytearray(), next(sizes)
    for chunk in chunks:
        rest = memoryview(chunk)
        while rest:
            room = size - len(held)
            held += rest[:room]
            rest = rest[room:]
            if len(held) == size:
                yield held
                held, size = bytearray(), next(sizes, size)
    if held:
        yield held
