"""What the page copies is compiled and run with the real clients."""

import json
import random
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.browser import copied, downloaded, enter, press, visiting
from tests.support.files import header_of, one, opened
from tests.support.oracle import TAGS
from tests.support.proxy import cutting
from tests.support.requests import OPS, WAYS, has_meaning, random_specs
from tests.support.server import environment
from tools import clients

AWKWARD = "a'b\"\\u0041 $HOME `x` é1\n😀"
SEEDED_SPLIT = {
    "seed": 2**64 - 1,
    "metadata": {AWKWARD: AWKWARD},
    "tensors": [
        {"name": AWKWARD, "op": "randn", "std": 0.02, "shape": [4, 6], "dtype": "bfloat16",
         "split": {"sections": 4, "dim": -1}},
        {"name": "a", "op": "values", "values": [1, "-0.0", "-inf", "nan", 1e-7]},
        {"name": "b", "op": "values", "values": [-(2**63), 1]},
        {"name": "c", "op": "randint", "low": -5, "high": 2**40, "shape": [], "seed": -1},
        {"name": "d", "op": "arange", "end": 3},
        {"name": "e", "op": "eye", "n": 2},
        {"name": "f", "op": "eye", "n": 3, "diagonal": -1, "hidden": True,
         "overwrite": [{"start": 0, "stop": 2, "fill_value": "-inf"}]},
        {"name": "g", "op": "copy", "of": "f", "dtype": "float16"},
        {"name": "h", "op": "copy", "of": AWKWARD},
        {"name": "i", "op": "bytes", "shape": [3], "dtype": "uint8", "data": "AP8i"},
        {"name": "j", "op": "trunc_normal", "shape": [3], "low": -0.5, "rounds": 4, "after": "c"},
        {"name": "k", "op": "trunc_normal", "shape": [3], "std": 0.02, "seed": 1},
        {"name": "l", "op": "cat", "of": [AWKWARD, "h"], "split": {"size": 5}},
    ],
}  # fmt: skip

CUDA_SEED = {"rng": "cuda", "gpu": "t4", "seed": 1, **one("rand", shape=[3])}


NAMESAKES = {
    "seed": 0,
    "metadata": {AWKWARD: AWKWARD},
    "tensors": [
        {"name": "x", "op": "randn", "shape": [3], "std": 1e-7},
        {"name": "h", "op": "values", "values": [True, "-0.0", 2.0], "hidden": True},
        {"name": "x", "op": "arange", "end": 4, "split": {"sections": 2}},
    ],
}


def every_op_and_dtype():
    rng, specs, parts = random.Random(1), [], [[], [], []]
    for number, dtype in enumerate(TAGS):
        usable = [op for op in OPS if has_meaning(op, dtype)]
        op = "ones" if "complex" in dtype else min(usable, key=[s["op"] for s in specs].count)
        while len(str(more := random_specs(rng, str(number), op, dtype, WAYS[number % 5]))) > 400:
            pass
        specs += more
        parts[number % 3] += more
    assert {spec["op"] for spec in specs + SEEDED_SPLIT["tensors"]} == set(OPS)
    return [{"rng": "portable", "seed": 1, "tensors": part} for part in parts]


def command_for(language, code, folder):
    source = folder / {"Rust": "main.rs", "Java": "Main.java", "Haskell": "Main.hs"}.get(
        language, "script"
    )
    source.write_text(code, encoding="utf-8")
    if language in ("curl", "Python"):
        return ["sh" if language == "curl" else sys.executable, source]
    if not clients.installed(language.lower()):
        pytest.skip(f"no toolchain for {language}")
    clients.make(language.lower(), "program", f"SOURCE={source}", f"OUTPUT={folder / 'program'}")
    return [folder / "program"]


def check_snippet(page, server, language, request, folder, from_file=False):
    enter(page, request)
    page.get_by_role("button", name=language, exact=True).click()
    code = copied(page, "Copy code")
    assert ("request.json" in code) == from_file
    assert INSTALL[language] in code
    if from_file:
        (folder / "request.json").write_bytes(downloaded(page, "Save request.json"))
    key = environment(TENSORWELL_API_KEY="open-sesame")
    subprocess.run(command_for(language, code, folder), cwd=folder, env=key, check=True)
    saved, served = (
        (folder / "tensors.safetensors").read_bytes(),
        server.http.post("/v1/tensors", json=request).content,
    )
    assert (opened(saved), header_of(saved)) == (opened(served), header_of(served))


INSTALL = {
    "curl": "curl",
    "Python": "pip install ./clients/python",
    "Rust": "cargo add tensorwell --path",
    "Java": "mvn -f clients/java install",
    "Haskell": "clients/haskell to the packages in cabal.project",
}
LANGUAGES = list(INSTALL)


@pytest.mark.parametrize("language", LANGUAGES)
def test_typed_snippets_fetch_the_right_bytes(page, server, language, tmp_path):
    for request in (SEEDED_SPLIT, CUDA_SEED, NAMESAKES, *every_op_and_dtype()):
        check_snippet(page, server, language, request, tmp_path)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_long_request_is_read_from_a_file_and_a_key_from_the_environment(
    browser, keyed, language, tmp_path
):
    with visiting(browser, keyed.url) as page:
        page.get_by_label("API key").fill("open-sesame")
        page.keyboard.press("Enter")
        check_snippet(
            page, keyed, language, one("values", values=[*range(2000)]), tmp_path, from_file=True
        )


def failure_of(command, folder, **variables):
    """What a program says as it fails. It must leave an earlier file as it was, and add none."""
    (folder / "tensors.safetensors").write_text("earlier")
    before = set(folder.iterdir())
    ran = subprocess.run(
        command, cwd=folder, env=environment(**variables), capture_output=True, text=True
    )
    assert ran.returncode != 0
    assert (folder / "tensors.safetensors").read_text() == "earlier"
    assert set(folder.iterdir()) == before
    return ran.stderr


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_snippet_that_fails_says_why_and_spoils_no_file(browser, keyed, language, tmp_path):
    with visiting(browser, keyed.url) as page:
        page.get_by_label("API key").fill("open-sesame")
        page.keyboard.press("Enter")
        enter(page, one("values", values=[*range(2000)]))
        press(page, language)
        command = command_for(language, copied(page, "Copy code"), tmp_path)
    wrong = one("full", shape=[1], fill_value=-1, dtype="uint8")
    (tmp_path / "request.json").write_text(json.dumps(one("ones", shape=[1])))
    assert "needs a key: set TENSORWELL_API_KEY" in failure_of(command, tmp_path)
    refusal = keyed.http.get("/v1/info", headers={"Authorization": ""}).json()["detail"]
    assert refusal in failure_of(command, tmp_path, TENSORWELL_API_KEY="wrong")
    (tmp_path / "request.json").write_text(json.dumps(wrong))
    refusal = keyed.http.post("/v1/tensors", json=wrong).json()["detail"]
    assert refusal in failure_of(command, tmp_path, TENSORWELL_API_KEY="open-sesame")


class ToLogin(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(302)
        self.send_header("Location", "/login")
        self.end_headers()


def test_curl_keeps_neither_half_a_file_nor_a_redirect(page, server, tmp_path):
    enter(page, one("zeros", shape=[2**16]))
    code = copied(page, "Copy code")
    with cutting([server.port], [2**12]) as proxy:
        command = command_for("curl", code.replace(server.url, proxy.url), tmp_path)
        assert failure_of(command, tmp_path).startswith("curl: (18)")
    with HTTPServer(("127.0.0.1", 0), ToLogin) as gateway:
        threading.Thread(target=gateway.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{gateway.server_port}"
        command = command_for("curl", code.replace(server.url, url), tmp_path)
        assert "redirects" in failure_of(command, tmp_path)
