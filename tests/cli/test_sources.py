"""What `inspect` and `check` take, and how large a request may be with no server."""

import json

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import save_file

import tensorwell as tw
from tensorwell._terminal.arguments import is_spec
from tensorwell_app.local import Local
from tensorwell_app.settings import Settings
from tests.support.command import tensorwell
from tests.support.files import framed, one
from tests.support.hub import Hub, serving

INDEX = "model.safetensors.index.fp16.json"


@pytest.fixture
def folder(tmp_path):
    """The index has moved `b` to a second file."""
    save_file({"a": torch.ones(1), "b": torch.ones(1)}, tmp_path / "model.safetensors")
    save_file({"b": torch.ones(2)}, tmp_path / "new.safetensors")
    weight_map = {"a": "model.safetensors", "b": "new.safetensors"}
    (tmp_path / INDEX).write_text(json.dumps({"weight_map": weight_map}))
    return tmp_path


def test_inspect_opens_a_folder_an_index_or_a_url(folder, monkeypatch):
    with serving(Hub(folder)) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        sources = (folder, folder / INDEX, f"{hub.url}{hub.resolve}/{INDEX}", "hf://o/m")
        runs = [tensorwell("inspect", source, "--json") for source in sources]
    [printed] = map(json.loads, {run.stdout for run in runs})
    assert printed["size"] == sum(path.stat().st_size for path in folder.glob("*.safetensors"))
    assert [(t["name"], t["file"], t["length"]) for t in printed["tensors"]] == [
        ("a", "model.safetensors", 4),
        ("b", "new.safetensors", 8),
    ]
    table = tensorwell("inspect", folder)
    assert table.stdout.splitlines()[2].split() == [
        *("b", "float32", "[2]", "64", "8", "new.safetensors")
    ]
    assert table.stderr.startswith(f"tensorwell: warning: {folder / INDEX}: 'model.safetensors'")


def test_check_is_against_a_variants_index(folder):
    run = tensorwell("check", folder, "--against", folder / INDEX, "--exact")
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("map.json", '\N{BYTE ORDER MARK}{"weight_map": {}}', False),
        (INDEX, "version https://git-lfs", False),
        ("config.json", '{"model_type": "llama"}', False),
        ("config.json", '{"tensors": []}', True),
        ("a.index.json", '{"tensors": [{"name": "weight_map"}]}', True),
        ("spec.json", '{"tensor": []}', True),
        ("spec.json", "{", True),
    ],
)
def test_a_spec_is_told_from_an_index_by_what_it_holds(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert is_spec(str(tmp_path / name)) is expected


def test_make_and_check_take_what_like_printed_for_124468_tensors(tmp_path):
    name = "model.language_model.layers.{}.mlp.experts.{}.down_proj.weight".format
    header = {
        name(*divmod(k, 384)): {"dtype": "F16", "shape": [0, 8], "data_offsets": [0, 0]}
        for k in range(124_468)
    }
    (tmp_path / "real").write_bytes(framed(header, b""))
    spec = tensorwell("like", tmp_path / "real").stdout
    (tmp_path / "spec.json").write_text(spec.ljust(Settings().max_body_bytes + 1))
    for command in ("make spec.json -o twin", "check twin --against spec.json"):
        run = tensorwell(*command.split(), cwd=tmp_path)
        assert run.returncode == 0, run.stderr
    assert "124,468 tensors" in run.stdout


def test_a_model_of_two_tebibytes_is_planned():
    request = one("zeros", shape=[2**39])
    assert json.loads(tensorwell("plan", "-", "--json", spec=request).stdout)["size"] > 2**41


@pytest.mark.parametrize("limit", ["max_tensors", "max_body_bytes", "max_generated_bytes"])
def test_a_limit_that_is_given_holds_offline(limit):
    request = one("ones", shape=[3], split={"size": 1})
    run = tensorwell("plan", "-", spec=request, **{f"TENSORWELL_{limit.upper()}": "2"})
    assert (run.returncode, limit in run.stderr) == (2, True)


def test_a_limit_holds_for_local_when_given_even_at_its_default():
    with pytest.raises(tw.TooLargeError, match="max_tensors"):
        Local(Settings(max_tensors=100_000)).plan(one("ones", shape=[10**6], split={"size": 9}))


def test_the_format_still_bounds_the_count():
    run = tensorwell("plan", "-", spec=one("ones", shape=[10**12], split={"size": 1}))
    assert (run.returncode, "max_header_bytes" in run.stderr) == (2, True)


def test_weights_given_as_a_spec_are_not_read_to_their_end(tmp_path):
    with (tmp_path / "x").open("wb") as file:
        file.write(framed({}, b""))
        file.truncate(2**26)
    run = tensorwell("plan", tmp_path / "x", TENSORWELL_MAX_BODY_BYTES=str(2**25))
    assert (run.returncode, "max_body_bytes" in run.stderr) == (2, False)
