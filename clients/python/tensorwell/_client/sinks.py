"""Where downloaded bytes go."""

import json
from typing import Protocol

from tensorwell._client.tensors import Tensors
from tensorwell._errors import TransportError
from tensorwell._requests.blueprints import Request, RequestLike
from tensorwell._requests.makers import Progress
from tensorwell_schemas.limits import MAX_HEADER_BYTES


class Writable(Protocol):
    """Anything that writes all that it is given, as a buffered file does."""

    def write(self, data: bytes, /) -> object: ...


def tensors_for(request: RequestLike, data: bytearray) -> Tensors:
    return Tensors(data, request.placement_of) if isinstance(request, Request) else Tensors(data)


class Forwarder:
    """Passes a file on to a sink, and holds its length to its own header.

    With no plan to go by, that is the only sign of a proxy that passed a cut answer off as whole.
    """

    def __init__(self, sink: Writable, progress: Progress | None) -> None:
        self._sink, self._progress, self._written = sink, progress, 0
        self._header: bytearray | None = bytearray()

    def write(self, chunk: bytes, size: int) -> None:
        if (header := self._header) is not None:
            header += chunk
            length = int.from_bytes(header[:8], "little")
            if len(header) >= min(8 + length, size, MAX_HEADER_BYTES + 8):
                if _declared_size(header[8 : 8 + length]) != size:
                    raise TransportError(f"the answer's {size:,} bytes are not the whole file")
                self._header = None
        self._sink.write(chunk)
        self._written += len(chunk)
        if self._progress:
            self._progress(self._written, size)


def _declared_size(text: bytearray) -> int | None:
    """From the offsets alone, so that a file with a later release's dtype still passes."""
    try:
        entries = json.loads(text)
        ends = [entries[name]["data_offsets"][1] for name in entries.keys() - {"__metadata__"}]
        return 8 + len(text) + int(max(ends, default=0))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return None
