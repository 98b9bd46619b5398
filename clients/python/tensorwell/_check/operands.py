"""One tensor of a comparison, whether it is in a checkpoint, a NumPy file or a request."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tensorwell_schemas.dtypes import DType, ForeignDType
from tensorwell_schemas.header import Entry

if TYPE_CHECKING:
    import numpy as np

Chunks = Iterable[bytes | bytearray | memoryview]


class Operand(NamedTuple):
    dtype: "DType | ForeignDType | np.dtype[Any]"
    """A NumPy dtype only for what no tensor can hold, such as strings, dates and records."""
    shape: tuple[int, ...]
    read: Callable[[], Chunks]
    """Gives the operand's bytes, little-endian."""
    scale: float | None = None
    zero_point: int | None = None
    is_column_major: bool = False

    @classmethod
    def of(cls, entry: Entry, read: Callable[[], Chunks]) -> "Operand":
        return cls(entry.dtype, entry.shape, read, entry.scale, entry.zero_point)

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.dtype, DType | ForeignDType)

    @property
    def type_name(self) -> str:
        """A name that two operands share exactly when the same bytes mean the same values."""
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

    def transposed(self) -> "Operand":
        """A matrix's transpose is the same bytes, read in the other order."""
        dtype, (columns, rows) = self.dtype, self.value_shape
        if dtype is DType.FLOAT4_E2M1FN_X2 or dtype is ForeignDType.FLOAT4_E2M1FN:
            # As in a file, float4 values go in pairs just when a row has an even number of them.
            dtype = ForeignDType.FLOAT4_E2M1FN if columns % 2 else DType.FLOAT4_E2M1FN_X2
            columns = columns if columns % 2 else columns // 2
        order = not self.is_column_major
        return self._replace(dtype=dtype, shape=(rows, columns), is_column_major=order)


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
