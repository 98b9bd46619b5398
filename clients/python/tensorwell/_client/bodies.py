"""Reading a long body at the socket's own speed."""

from collections.abc import Iterator

import httpcore
import httpx

_CHUNK = 2**18
_WORTH_A_CONNECTION = 2**23


def chunks_of(response: httpx.Response) -> Iterator[bytes]:
    """The body of a response that has a Content-Length.

    httpx's parser copies every byte five times, which is three quarters of a download's work. A
    body of known length needs no parser, so a long one is read straight from the connection, which
    httpx then closes.
    """
    left, parsed = int(response.headers["content-length"]), response.iter_raw()
    if left < _WORTH_A_CONNECTION:
        yield from parsed
        return
    # The parser gives all that it has read at once, so after this it holds nothing.
    chunk = next(parsed)
    connection = response.extensions["network_stream"]
    timeout = response.request.extensions["timeout"]["read"]
    while chunk:
        yield chunk
        if not (left := left - len(chunk)):
            return
        try:
            chunk = connection.read(min(left, _CHUNK), timeout)
        except httpcore.ReadTimeout as error:
            raise httpx.ReadTimeout(str(error), request=response.request) from error
        except httpcore.ReadError as error:
            raise httpx.ReadError(str(error), request=response.request) from error
    raise httpx.ReadError("the answer broke off", request=response.request)
