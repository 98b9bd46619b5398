"""`check` of two folders, and folders of specs."""

import json

import pytest
import torch

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.folders import visible, write

MODEL = "model.safetensors"
ONES, ZEROS = {"w": torch.ones(2, 2)}, {"w": torch.zeros(2, 2)}
NAMES = {
    MODEL: "w",
    f"2_Dense/{MODEL}": "2_Dense/w",
    "adapter_model.safetensors": "adapter_model:w",
    "model.fp16.safetensors": "model.fp16:w",
    "2_Dense/deep/adapter_model.safetensors": "2_Dense/deep/w",
}


@pytest.fixture
def first(tmp_path):
    return write(tmp_path / "first", dict.fromkeys(NAMES, ONES))


@pytest.mark.parametrize(("path", "name"), NAMES.items())
def test_a_difference_in_any_checkpoint_is_found(first, tmp_path, path, name):
    second = write(tmp_path / "second", dict.fromkeys(NAMES, ONES))
    assert tw.check(first, second, exact=True).compared == len(NAMES)
    run = tensorwell("check", first, "--against", write(second, {path: ZEROS}), "--exact")
    assert (run.returncode, run.stdout.splitlines()[-1]) == (1, f"1 tensor differs: {name}")


def test_a_part_that_one_side_lacks_or_has_broken_is_no_match(first, tmp_path):
    second = write(tmp_path / "second", {MODEL: ONES})
    assert {d.kind for d in tw.check(second, first).differences} == {"missing"}
    with pytest.raises(tw.MalformedFileError, match="adapter_model"):
        tw.check(write(second, {"adapter_model.safetensors": "cut"}), first)


def test_sharding_is_no_difference_and_other_formats_are_named(tmp_path, caplog):
    first = write(tmp_path / "first", {f"unet/{MODEL}": ONES, "vae/model.onnx": ""})
    tw.make(tw.Request({"w": tw.ones(2, 2)}), tmp_path / "second/unet", max_shard_size=1)
    assert tw.check(first, tmp_path / "second", exact=True).ok
    assert "not 'vae/model.onnx'" in caplog.text


def test_a_folder_of_specs_is_the_checkpoint_that_it_makes(first, tmp_path):
    specs, weights, made = (tmp_path / name for name in ("specs", "weights", "made"))
    tw.twin(write(first, {"config.json": {}}), specs, specs=True)
    tw.twin(first, weights)
    assert tensorwell("inspect", specs).stdout == tensorwell("inspect", weights).stdout != ""
    assert tw.check(specs, weights, exact=True).compared == len(NAMES)
    assert tw.check(specs / MODEL, weights / MODEL, exact=True).ok
    assert not tw.check(specs, first, values=True).ok
    assert tensorwell("make", specs, "-o", made).returncode == 0
    assert visible(made) == visible(weights)


def test_a_spec_that_leaves_its_bytes_open_is_named(first, tmp_path):
    [spec] = tw.twin(first / MODEL, tmp_path / "specs", specs=True)
    spec.write_text(json.dumps({**json.loads(spec.read_text()), "seed": None}))
    run = tensorwell("inspect", spec.parent)
    assert (run.returncode, f"{spec}: a spec in a repository needs a seed" in run.stderr) == (
        2,
        True,
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("m.onnx", "an ONNX model"),
        ("m.gguf", "a GGUF file"),
        ("m.pt", "a pickle"),
        ("s.yaml", "YAML"),
    ],
)
def test_a_format_that_is_not_read_is_named(first, tmp_path, name, kind):
    path = write(tmp_path, {name: "tensors:\n  - {name: x}\n"}) / name
    for arguments in (["inspect", path], ["check", first, "--against", path], ["plan", path]):
        run = tensorwell(*arguments)
        assert (run.returncode > 0, f"this is {kind}" in run.stderr) == (True, True)
