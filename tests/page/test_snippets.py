"""What the page copies is compiled and run with the real clients."""

import random
import subprocess
import sys

import pytest

from tests.support.browser import copied, downloaded, enter, visiting
from tests.support.files import header_of, one, opened
from tests.support.oracle import TAGS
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
    for request in (SEEDED_SPLIT, CUDA_SEED, *every_op_and_dtype()):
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
