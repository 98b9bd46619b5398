import json
import sys

import pytest
from torch import nn

from tests.support.command import spawned, tensorwell

CODE = """
import os
print("importing")

def build():
    from torch import nn
    print("building")
    os.write(1, b"below Python")
    return nn.Linear(3, 4)

def fails():
    raise SystemExit("no config")

number = 3
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    (tmp_path / "mine.py").write_text(CODE)
    (tmp_path / "broken.py").write_text("import a_missing_dependency")
    return tmp_path


def test_only_the_request_is_printed_one_tensor_to_a_line(folder, local, assert_same):
    run = spawned("record", "mine:build", "--seed", 5, cwd=folder)
    assert (run.returncode, run.stderr) == (0, "importing\nbuilding\nbelow Python")
    lines = run.stdout.splitlines()[1:-1]
    assert [json.loads(line.rstrip(","))["name"] for line in lines] == ["weight", "bias"]
    file = b"".join(local.read(local.plan(run.stdout.encode())))
    assert_same(file, lambda: nn.Linear(3, 4), seed=5)


@pytest.mark.parametrize("path", ["./m.py", "m.py", "my models/json.py", "{folder}/a:b/v1.2.py"])
def test_a_file_is_named_by_its_path_and_imports_its_neighbours(folder, local, assert_same, path):
    path = path.format(folder=folder)
    (folder / path).parent.mkdir(exist_ok=True)
    (folder / "mine.py").rename((folder / path).with_name("mine.py"))
    (folder / path).write_text("from mine import build as f\nassert __name__ != '__main__'")
    run = tensorwell("record", f"{path}:f", cwd=folder)
    assert_same(b"".join(local.read(local.plan(run.stdout.encode()))), lambda: nn.Linear(3, 4))
    assert sys.modules["json"] is json


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("mine", 2, "package.module:callable"),
        ("absent.module:build", 2, "cannot import absent.module"),
        ("absent.py:build", 2, "cannot import absent.py: there is no such file"),
        ("./mine.py:absent", 2, "'./mine.py' has no attribute 'absent'"),
        ("./broken.py:build", 1, "broken.py, line 1"),
        ("mine:absent", 2, "has no attribute 'absent'"),
        ("mine:number", 2, "not callable"),
        ("mine:fails", 1, "raised SystemExit: no config"),
        ("broken:build", 1, "broken.py, line 1"),
    ],
)
def test_bad_code_gets_one_line(folder, code, status, message):
    run = tensorwell("record", code, cwd=folder)
    assert (run.returncode, run.stdout) == (status, "")
    assert message in run.stderr.splitlines()[-1]
    assert "Traceback" not in run.stderr
