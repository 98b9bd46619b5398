"""uvicorn's h11 protocol, without its copy of each block.

h11 rather than httptools, which drops the body of a request that offers an h2c upgrade, as the
JDK's HttpClient does by default.
"""

from typing import Any

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

# A link is up to 7,500 characters; this leaves room for the headers that proxies add.
_MAX_HEAD_BYTES = 64 * 1024


class _Uncopied(h11.Connection):
    def send(self, event: h11.Event) -> Any:
        pieces = self.send_with_data_passthrough(event)
        if pieces is None:
            return None
        return pieces[0] if len(pieces) == 1 else b"".join(pieces)


class Connection(H11Protocol):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.conn = _Uncopied(h11.SERVER, _MAX_HEAD_BYTES)

    def _should_upgrade(self) -> bool:
        """Never, and without uvicorn's warning on every request from the JDK."""
        return False
