"""Proxies that misbehave as real ones do. Through each, a client gives the right bytes or fails."""

import gzip
import http.server
import itertools
import threading
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import httpx

KEY = "the-key-of-the-conformance-cases"
CUT = 1_000_003
_HOP_HEADERS = ("connection", "content-length", "date", "host", "server", "transfer-encoding")


@dataclass
class Answer:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    cut: int | None = None
    """Where the connection drops, if it does."""


@dataclass
class Exchange:
    method: str
    target: str
    headers: dict[str, str]
    body: bytes
    upstream: httpx.Client
    turn: int | None
    """How many requests for the file came before this one. None for any other request."""
    elsewhere: str
    """A faithful proxy at another origin."""

    def passed_on(self, target=None, without=()):
        headers = {k: v for k, v in self.headers.items() if k not in (*_HOP_HEADERS, *without)}
        got = self.upstream.request(
            self.method, target or self.target, headers=headers, content=self.body
        )
        kept = {key: value for key, value in got.headers.items() if key not in _HOP_HEADERS}
        return Answer(got.status_code, kept, got.content)


def _on_every_file(change):
    """A proxy that applies `change` to every answer that holds the file."""

    def answer(exchange):
        given = exchange.passed_on()
        return given if exchange.turn is None else change(given)

    return answer


def _after_a_cut(resumed):
    """Drops the file's first answer part of the way, and leaves later ones to `resumed`."""

    def answer(exchange):
        if exchange.turn:
            return resumed(exchange)
        given = exchange.passed_on()
        given.cut = None if exchange.turn is None else CUT
        return given

    return answer


def _compressed(given):
    body = gzip.compress(given.body, 1)
    return Answer(given.status, {**given.headers, "content-encoding": "gzip"}, body)


def _compressed_to_the_same_length(exchange):
    given = exchange.passed_on()
    packed = _compressed(given)
    packed.body = packed.body.ljust(len(given.body), b"\0")[: len(given.body)]
    return packed


def _a_sign_in_page(given):
    return Answer(200, {"content-type": "text/html", "etag": '"1a2b"'}, b"<html>Sign in</html>")


def _only_the_start(given):
    covered = {"content-range": f"bytes 0-{CUT - 1}/{len(given.body)}"}
    return Answer(206, {**given.headers, **covered}, given.body[:CUT])


def _cut_but_said_to_be_whole(given):
    return Answer(given.status, given.headers, given.body[:CUT])


def _from_the_start(exchange):
    return exchange.passed_on(exchange.target.partition("?")[0], without=["range"])


def _from_the_start_as_a_range(exchange):
    wanted, whole = len(exchange.passed_on().body), _from_the_start(exchange)
    covered = {"content-range": f"bytes 0-{wanted - 1}/{len(whole.body)}"}
    return Answer(206, {**whole.headers, **covered}, whole.body[:wanted])


def _a_longer_body_than_its_range(exchange):
    given = exchange.passed_on()
    given.body = _from_the_start(exchange).body
    return given


def _another_file(exchange):
    given = exchange.passed_on()
    return Answer(given.status, {**given.headers, "etag": '"other"'}, bytes(len(given.body)))


def _no_etag(exchange):
    given = _another_file(exchange)
    del given.headers["etag"]
    return given


def _too_many_requests(exchange):
    busy = Answer(429, {"retry-after": "0", "content-type": "text/plain"}, b"slow down")
    return busy if exchange.turn == 0 else exchange.passed_on()


def _moved(status):
    def answer(exchange):
        if exchange.target.startswith("/moved/"):
            has_key = exchange.headers.get("authorization") == f"Bearer {KEY}"
            return exchange.passed_on(exchange.target[6:]) if has_key else Answer(401)
        return Answer(status, {"location": f"/moved{exchange.target}"})

    return answer


def _moved_elsewhere(exchange):
    return Answer(307, {"location": exchange.elsewhere + exchange.target})


def _moved_without_the_query(exchange):
    if "?" not in exchange.target:
        return exchange.passed_on()
    return Answer(307, {"location": exchange.target.partition("?")[0]})


def _circular(exchange):
    return Answer(308, {"location": exchange.target})


class Case(NamedTuple):
    why: str
    answer: Callable[[Exchange], Answer]
    must_succeed: bool = False


CASES = [
    Case("cuts the answer once", _after_a_cut(Exchange.passed_on), must_succeed=True),
    Case("answers 429 once", _too_many_requests, must_succeed=True),
    Case("redirects with 307, and needs the key", _moved(307), must_succeed=True),
    Case("redirects with 308, and needs the key", _moved(308), must_succeed=True),
    Case("redirects to another origin", _moved_elsewhere, must_succeed=True),
    Case("redirects a resume to another origin", _after_a_cut(_moved_elsewhere), must_succeed=True),
    Case("redirects for ever", _circular),
    Case("compresses the answer", _on_every_file(_compressed)),
    Case("compresses a resume", _after_a_cut(_compressed_to_the_same_length)),
    Case("answers with a page of its own", _on_every_file(_a_sign_in_page)),
    Case("gives a part for the whole", _on_every_file(_only_the_start)),
    Case("gives a cut answer a length to match", _on_every_file(_cut_but_said_to_be_whole)),
    Case("drops the query and the Range of a resume", _after_a_cut(_from_the_start)),
    Case("redirects a resume without its query", _after_a_cut(_moved_without_the_query)),
    Case("resumes with another range", _after_a_cut(_from_the_start_as_a_range)),
    Case("resumes with more than its range", _after_a_cut(_a_longer_body_than_its_range)),
    Case("resumes with another file", _after_a_cut(_another_file)),
    Case("resumes with no ETag", _after_a_cut(_no_etag)),
]


@contextmanager
def _listening(respond):
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            headers = {key.lower(): value for key, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            answer = respond(self.command, self.path, headers, body)
            self.close_connection = True
            with suppress(OSError):
                self.send_response(answer.status)
                ending = {"content-length": len(answer.body), "connection": "close"}
                for key, value in (answer.headers | ending).items():
                    self.send_header(key, value)
                self.end_headers()
                self.wfile.write(answer.body[: answer.cut])

        do_GET = do_POST

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()


@contextmanager
def proxying(upstream, case):
    """Gives the proxy's URL, and a list of the keys that reached the other origin."""
    turns, leaked = itertools.count(), []

    def faithful(method, target, headers, body):
        leaked.extend(filter(None, [headers.get("authorization")]))
        return Exchange(method, target, headers, body, upstream, None, "").passed_on()

    def respond(method, target, headers, body):
        turn = next(turns) if "/v1/tensors" in target or "/v1/files/" in target else None
        return case.answer(Exchange(method, target, headers, body, upstream, turn, elsewhere))

    with _listening(faithful) as elsewhere, _listening(respond) as url:
        yield url, leaked
