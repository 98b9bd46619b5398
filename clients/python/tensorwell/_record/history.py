"""The torch calls behind each tensor, to tell the caller why one had to go in as bytes."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from torch import Tensor, UntypedStorage

_MOST_LATER_CALLS = 8
_REPLACING = {"copy_", "fill_", "zero_", "uniform_", "normal_", "random_", "bernoulli_"}


class History:
    def __init__(self) -> None:
        self._calls: WeakKeyDictionary[UntypedStorage, tuple[str, ...]] = WeakKeyDictionary()

    def of(self, tensor: Tensor) -> tuple[str, ...]:
        """The first call behind the tensor, and then the latest distinct ones, in order."""
        return self._calls.get(tensor.untyped_storage(), ())

    def note(self, call: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        for output in outputs:
            storage = output.untyped_storage()
            is_replaced = call in _REPLACING and output.nbytes == storage.nbytes()
            sources = inputs[1:] if is_replaced else inputs
            earlier = (each for source in sources for each in self.of(source) if each != call)
            first, *later = *dict.fromkeys(earlier), call
            self._calls[storage] = first, *later[-_MOST_LATER_CALLS:]
