"""A loopback proxy that cuts answers off, as a failing network does."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field


@dataclass
class Proxy:
    ports: list[int]
    """Where connections go. Each cut moves on to the next, and the last one stays."""
    cuts: list[int]
    """Each connection takes the next, and is closed after that many bytes of answers."""
    url: str = ""
    connections: int = 0
    made: list[int] = field(default_factory=list)


def _pass_on(source, sink, most=None):
    """Whether the limit ended it."""
    with suppress(OSError):
        while most != 0 and (data := source.recv(min(most or 2**20, 2**20))):
            sink.sendall(data)
            most = None if most is None else most - len(data)
    return most == 0


def _close(*ends):
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


@contextmanager
def cutting(ports, cuts=()):
    proxy = Proxy(list(ports), list(cuts))

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            proxy.connections += 1
            cut = proxy.cuts.pop(0) if proxy.cuts else None
            port = proxy.ports[min(len(proxy.made), len(proxy.ports) - 1)]
            with socket.create_connection(("127.0.0.1", port)) as upstream:

                def requests():
                    _pass_on(self.request, upstream)
                    _close(upstream)

                threading.Thread(target=requests, daemon=True).start()
                if _pass_on(upstream, self.request, cut):
                    proxy.made.append(cut)
                _close(self.request, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as listener:
        listener.daemon_threads = True
        proxy.url = f"http://127.0.0.1:{listener.server_address[1]}"
        threading.Thread(target=listener.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield proxy
        finally:
            listener.shutdown()
