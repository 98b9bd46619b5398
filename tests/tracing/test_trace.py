"""What `trace` saves, and what it leaves alone."""

import copy
import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import tensorwell as tw
from tests.support import ports
from tests.support.architectures import built
from tests.support.command import tensorwell

CODE = "import torch\ndef build(): return torch.nn.Sequential(torch.nn.Linear(4, 4))\n"
SPEC = {"tensors": [{"name": "x", "op": "randn", "shape": [3, 4]}]}


@pytest.fixture
def path(tmp_path):
    torch.manual_seed(0)
    return tmp_path / "trace.safetensors"


def described(path):
    tensors = json.loads(tw.load(path).metadata["tensorwell.trace"])["tensors"]
    return {each["name"]: each for each in tensors}


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.act, self.output = nn.LSTM(4, 4), nn.ReLU(inplace=True), nn.Linear(4, 4)

    def forward(self, x, scale=1, shift=0):
        y = self.act(self.output(self.act(self.rnn(x)[0])))
        return {"y": y * scale + shift, "none": None, "sign": y > 0}


class Without(nn.Module):
    def __init__(self, *dtypes):
        super().__init__()
        self.dtypes = dtypes

    def forward(self, x):
        if x.dtype in self.dtypes:
            raise NotImplementedError("no such kernel")
        return x.sin()


def test_tensors_are_named_in_the_order_of_the_run(path):
    names = tw.trace(Branches(), torch.randn(5, 4), path)
    assert names == [
        *("input:x", "rnn", "rnn:1:0", "rnn:1:1", "act", "output#1", "act#2"),
        *("output", "output:sign"),
    ]
    assert list(described(path)) == names
    assert (load_file(path)["rnn"] < 0).any(), "the ReLU changed it only afterwards"


@torch.no_grad()
@pytest.mark.parametrize("own", [torch.float32, torch.bfloat16])
def test_values_and_rounding_errors_are_those_of_torchs_runs(path, own):
    model, x = nn.Sequential(nn.Linear(64, 64), nn.Dropout(), nn.GELU()).to(own), torch.randn(9, 64)
    tw.trace(model, x, path)
    exact = copy.deepcopy(model).eval().double()(x.double())
    assert torch.equal(load_file(path)["output"], exact.float())
    for name in "float32", "bfloat16", "float16":
        dtype = getattr(torch, name)
        error = (copy.deepcopy(model).eval().to(dtype)(x.to(dtype)) - exact).norm() / exact.norm()
        assert described(path)["output"]["rounding"][name] == pytest.approx(float(error))
    assert described(path)["input:input"]["rounding"]["float32"] == torch.finfo().eps / 4


def test_the_module_its_inputs_and_the_generator_are_left_as_they_were(path):
    model, x = nn.Sequential(nn.ReLU(inplace=True), nn.BatchNorm1d(4)), torch.randn(5, 4)
    before = copy.deepcopy((model.state_dict(), x, torch.get_rng_state()))
    tw.trace(model, x, path)
    torch.testing.assert_close((model.state_dict(), x, torch.get_rng_state()), before)
    assert all(part.training and not part._forward_hooks for part in model.modules())
    assert torch.get_default_dtype() is torch.float32


@pytest.mark.parametrize("names", [("shift", "x", "scale"), ("shift", "a", "b"), ("a", "x", "b")])
def test_inputs_go_by_keyword_and_otherwise_in_order(path, names):
    model, values = Branches(), dict(zip(names, torch.randn(3, 5, 4), strict=True))
    tw.trace(model, values, path)
    others = iter(name for name in names if name in "ab")
    ordered = [values[name if name in names else next(others)] for name in ("x", "scale", "shift")]
    torch.testing.assert_close(load_file(path)["output"], model(*ordered)["y"])
    assert {f"input:{name}" for name in names} < described(path).keys()


def test_only_keeps_the_inputs_and_what_matches(path):
    assert tw.trace(Branches(), torch.randn(5, 4), path, only="^act") == ["input:x", "act", "act#2"]
    with pytest.raises(ValueError, match="'mlp' matches none of"):
        tw.trace(Branches(), torch.randn(5, 4), path, only=["act", "mlp"])


@pytest.mark.parametrize(
    ("lacking", "measured"),
    [(torch.float16, {"float32", "bfloat16"}), (torch.float64, {"bfloat16", "float16"})],
)
def test_a_dtype_that_cannot_run_is_named_and_left_out(path, caplog, lacking, measured):
    tw.trace(Without(lacking), x := torch.randn(8, 8), path)
    assert described(path)["output"]["rounding"].keys() == measured
    assert str(lacking).removeprefix("torch.") in caplog.text
    assert "no such kernel" in caplog.text
    assert ports.verdict({"output": x.bfloat16().sin()}, path).ok


def test_a_model_that_never_runs_gives_its_error_and_no_file(path):
    with pytest.raises(tw.TensorwellError, match=r"runs in no dtype.*cannot be multiplied"):
        tw.trace(nn.Linear(3, 3), torch.randn(2, 4), path)
    assert not path.exists()


def test_code_that_depends_on_float32s_rounding_runs_as_written(path):
    class Floored(nn.Module):
        def forward(self, x):
            return x + (torch.ones(1, dtype=torch.float32) - 1e-9).floor()

    tw.trace(Floored(), x := torch.randn(8), path)
    torch.testing.assert_close(load_file(path)["output"], x + 1)


def test_the_command_seeds_the_model_and_the_request(path):
    (path.parent / "model.py").write_text(CODE)
    arguments = "model.py:build", "--inputs", "-", "-o", path, "--weights", "w", "--seed", 7
    run = tensorwell("trace", *arguments, spec=SPEC, cwd=path.parent)
    assert run.returncode == 0, run.stderr
    torch.manual_seed(7)
    model = nn.Sequential(nn.Linear(4, 4))
    torch.testing.assert_close(load_file(path.parent / "w"), model.state_dict(), rtol=0, atol=0)
    x = torch.randn(3, 4, generator=torch.Generator().manual_seed(7))
    assert torch.equal(load_file(path)["input:x"], x)
    torch.testing.assert_close(load_file(path)["output"], model(x))


def test_a_transformers_folder_is_traced_and_never_replaced(path):
    model, inputs = built("GPT-2")
    model.save_pretrained(folder := path.parent / "model")
    save_file(inputs, file := path.parent / "inputs.safetensors")
    assert tensorwell("trace", folder, "--inputs", file, "-o", path).returncode == 0
    assert ports.verdict(ports.outputs_of(model, inputs), path).ok
    for precious in file, folder / "model.safetensors":
        before = precious.read_bytes()
        run = tensorwell("trace", folder, "--inputs", file, "-o", precious, "--force")
        assert (run.returncode, precious.read_bytes()) == (1, before)


@pytest.mark.hub
def test_a_model_on_the_hub_is_traced(path):
    spec = {"tensors": [{"name": "input_ids", "op": "randint", "shape": [1, 8], "high": 500}]}
    model = "hf://sentence-transformers/all-MiniLM-L6-v2"
    run = tensorwell("trace", model, "--inputs", "-", "-o", path, spec=spec)
    assert run.returncode == 0, run.stderr
    assert load_file(path)["encoder.layer.5"].shape == (1, 8, 384)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model.py:build", "-o", "trace.npz"], "this name promises"),
        (["model.py:build", "-o", "t", "--weights", "./t"], "a file each"),
        (["gpt2", "-o", "t"], "name a model's folder"),
        (["builtins:dict", "-o", "t"], "must be a torch.nn.Module, not dict"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, arguments, message):
    Path(tmp_path, "model.py").write_text(CODE)
    run = tensorwell("trace", *arguments, "--inputs", "-", spec=SPEC, cwd=tmp_path)
    assert run.returncode == 2
    assert message in run.stderr
    assert not (tmp_path / "t").exists()
