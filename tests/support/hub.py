"""A small stand-in for a Hugging Face hub or a web server, which can be told to misbehave."""

import json
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0" * 20


class Hub(ThreadingHTTPServer):
    """Serves `folder` as one repository, which it describes at `info` and serves at `resolve`."""

    request_queue_size = 64

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.info, self.resolve = "/api/models/o/m", f"/o/m/resolve/{COMMIT}"
        self.validators = lambda data: {"ETag": f'"{zlib.crc32(data)}"'}
        """The headers that name a file's version."""
        self.requests, self.sent = [], 0
        self.interfere = lambda handler: False
        """Called first for each request. Returns true if it has answered."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        hub.requests.append((url.path, self.headers))
        if hub.interfere(self):
            return
        if url.path == hub.info:
            self.describe()
        elif url.path.startswith(hub.resolve):
            self.send_file()
        else:
            self.answer(404)

    def describe(self):
        folder = self.server.folder
        files = [
            {"rfilename": path.relative_to(folder).as_posix(), "size": path.stat().st_size}
            for path in sorted(folder.rglob("*"))
            if path.is_file()
        ]
        self.answer(200, body=json.dumps({"id": "o/m", "sha": COMMIT, "siblings": files}).encode())

    def send_file(self, cut=None):
        file = self.server.folder / unquote(
            urlsplit(self.path).path.removeprefix(self.server.resolve + "/")
        )
        if not file.is_file():
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        data = file.read_bytes()
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        if not (body := data[first : last + 1]):
            return self.answer(416, {"Content-Range": f"bytes */{len(data)}"})
        sent = f"bytes {first}-{first + len(body) - 1}/{len(data)}"
        return self.answer(206, {"Content-Range": sent, **self.server.validators(data)}, body, cut)

    def answer(self, status, headers=None, body=b"", cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.server.sent += len(body[:cut])
        self.wfile.write(body[:cut])
        self.close_connection = cut is not None
        return True

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
