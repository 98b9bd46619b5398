import json
import re

import pytest

from tensorwell import __version__
from tests.support.command import spawned, tensorwell
from tests.support.files import one, plan_of, read
from tests.support.server import ROOT

SPEC = {"seed": 1, **one("rand", name="a\x1b[2J", shape=[4], dtype="chalf", split={"size": 3})}


def test_plan_agrees_with_the_server_and_with_inspect(server, tmp_path):
    (path := tmp_path / "x").write_bytes(read(plan_of(SPEC)))
    served = server.http.post("/v1/plan", json=SPEC).json()
    for arguments in (["plan", "-"], ["plan", "-", "--server", server.url], ["inspect", path]):
        printed = json.loads(tensorwell(*arguments, "--json", spec=SPEC).stdout)
        assert (printed["size"], printed["tensors"]) == (served["size"], served["tensors"])


def test_a_table_shows_control_characters_as_text():
    assert tensorwell("plan", "-", spec=one("ones", name="a\x1b[2J", shape=[2, 300])).stdout == (
        "name      dtype    shape     offset  bytes\n"
        "a\\x1b[2J  float32  [2, 300]     112  2,400\n"
        "\n"
        "1 tensor, 2.51kB\n"
    )


def test_dtypes_lists_all_or_one():
    assert len(tensorwell("dtypes").stdout.splitlines()) == 1 + 25
    assert json.loads(tensorwell("dtypes", "onnx:16", "--json").stdout)["name"] == "bfloat16"


@pytest.mark.parametrize(
    ("arguments", "env", "status", "cause"),
    [
        (["dtypes", "byte"], {}, 2, "numpy:byte"),
        (["plan", "missing.json"], {}, 2, "cannot read the spec missing.json"),
        (["inspect", "missing"], {}, 1, "missing: No such file"),
        (["inspect", ROOT / "schemas/openapi.json"], {}, 1, "JSON, not safetensors"),
        (["serve"], {"TENSORWELL_MAX_TENSORS": "many"}, 2, "TENSORWELL_MAX_TENSORS"),
        (["serve"], {"TENSORWELL_DEVICE": "cuda:99"}, 2, "there is no cuda:99"),
        ([], {}, 2, "usage"),
    ],
)
def test_misuse_is_explained(arguments, env, status, cause):
    run = tensorwell(*arguments, **env)
    assert (run.returncode, cause in run.stderr) == (status, True), run.stderr


def test_stale_generated_files_fail_the_check(tmp_path):
    assert tensorwell("schema", "-o", tmp_path).returncode == 0
    assert tensorwell("schema", "-o", tmp_path, "--check").returncode == 0
    (tmp_path / "dtypes.json").write_text("[]")
    assert "dtypes.json is stale" in tensorwell("schema", "-o", tmp_path, "--check").stderr


@pytest.mark.parametrize("command", ["--version", "plan -", "dtypes", "inspect x", "schema"])
def test_a_command_that_needs_no_torch_does_not_import_it(command, tmp_path):
    (tmp_path / "x").write_bytes(read(plan_of(SPEC)))
    run = spawned(*command.split(), spec=SPEC, cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    assert (run.returncode, "tensorwell._cli" in run.stderr) == (0, True)
    assert not re.search(r"\| +torch$", run.stderr, re.MULTILINE)


def test_version():
    assert tensorwell("--version").stdout == f"tensorwell {__version__}\n"
