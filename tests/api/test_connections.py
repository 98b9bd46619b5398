"""What load balancers, browsers and curl expect of a server."""

import random
import subprocess
import sys
import time
import tomllib

import pytest

from tensorwell_app.commands.serve import TESTED_UVICORN
from tensorwell_app.settings import Settings
from tests.support.files import one
from tests.support.server import ROOT, environment, eventually, running

PROBE = b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
WRONG_TABLE = (
    "import mimetypes\n"
    "for suffix in '.js', '.css', '.svg', '.html': mimetypes.add_type('text/plain', suffix)\n"
    "import tensorwell.__main__"
)


@pytest.fixture(scope="module")
def odd():
    """A server on a system whose table of types is wrong."""
    command = [sys.executable, "-c", WRONG_TABLE, "serve"]
    with running(command, stall_seconds=0.2) as started:
        yield started


@pytest.mark.parametrize("path", ["/", "/healthz", "/readyz", "/docs", "/v1/dtypes"])
def test_head_is_answered_wherever_get_is(http, path):
    got, head = http.get(path), http.head(path)
    assert (head.status_code, head.content) == (200, b"")
    assert head.headers["content-length"] == str(len(got.content))


def test_curl_saves_a_long_link_under_its_etag(server, tmp_path):
    request = one("values", values=random.Random(0).sample(range(10**9), 500))
    plan = server.http.post("/v1/plan", json=request).json()
    assert len(plan["url"]) > 255
    subprocess.run(["curl", "-fsSO", server.url + plan["url"]], cwd=tmp_path, check=True)
    posted = server.http.post("/v1/tensors", json=request)
    assert (tmp_path / f"{plan['etag']}.safetensors").read_bytes() == posted.content
    for response in (posted, server.http.get(plan["url"]), server.http.head(plan["url"])):
        disposition = response.headers["content-disposition"]
        assert disposition == 'attachment; filename="tensors.safetensors"'


def test_a_generated_client_may_escape_the_slash_in_a_token(http):
    url = http.post("/v1/plan", json=one("ones", shape=[1])).json()["url"]
    assert http.get("%2F".join(url.rsplit("/", 1))).content[-4:] == b"\0\0\x80?"


@pytest.mark.parametrize(
    ("path", "media_type"),
    [
        ("/", "text/html"),
        ("/static/main.js", "text/javascript"),
        ("/static/style.css", "text/css"),
        ("/static/icon.svg", "image/svg+xml"),
        ("/static-offline-docs/swagger-ui-bundle.js", "text/javascript"),
        ("/static-offline-docs/swagger-ui.css", "text/css"),
    ],
)
def test_types_do_not_come_from_the_system(odd, path, media_type):
    assert odd.http.get(path).headers["content-type"].partition(";")[0] == media_type


def test_an_idle_connection_is_no_stall(odd):
    with odd.connect() as connection:
        for _ in range(2):
            connection.sendall(PROBE)
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
            time.sleep(0.5)


def test_keep_alive_is_a_setting_whose_default_outlasts_load_balancers():
    assert Settings().keep_alive_seconds > 600
    with running(keep_alive_seconds=1, stall_seconds=600) as server, server.connect() as connection:
        connection.sendall(PROBE)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        assert connection.recv(1) == b""


def test_while_draining_every_answer_closes_its_connection():
    with running(drain_delay_seconds=600) as server:
        assert "connection" not in server.http.get("/readyz").headers
        server.process.terminate()
        eventually(lambda: server.http.get("/readyz").status_code == 503)
        for path in ("/readyz", "/v1/info"):
            assert server.http.get(path).headers["connection"] == "close"


def test_an_untested_uvicorn_is_neither_installed_nor_run(tmp_path):
    major, minor = map(int, TESTED_UVICORN.split("."))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert f"uvicorn>={TESTED_UVICORN},<{major}.{minor + 1}" in project["dependencies"]
    (record := tmp_path / "uvicorn-0.99.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: uvicorn\nVersion: 0.99.0\n")
    command = [sys.executable, "-m", "tensorwell", "serve", "--port", "0"]
    env = environment(PYTHONPATH=str(tmp_path))
    run = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert run.returncode == 2
    assert f"needs uvicorn {TESTED_UVICORN}, but 0.99.0 is installed" in run.stderr
