"""What a port needs of `check`: other dtypes, other names and transposed matrices."""

import itertools
import json
import math
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import tensorwell as tw
from tensorwell._check import reordering
from tests.support.command import tensorwell
from tests.support.files import one
from tests.support.hub import Hub, serving


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def float4(values):
    codes = values.numpy().astype(ml_dtypes.float4_e2m1fn).view(np.uint8)
    pairs = np.ascontiguousarray(codes[..., ::2] | codes[..., 1::2] << 4)
    return torch.from_numpy(pairs).view(torch.float4_e2m1fn_x2)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("float32", "float64"),
        ("float16", "float32"),
        ("bfloat16", "float32"),
        ("float16", "bfloat16"),
        ("float8_e4m3fn", "float32"),
        ("float8_e5m2", "bfloat16"),
        ("float8_e4m3fn", "float8_e5m2fnuz"),
        ("complex64", "float16"),
    ],
)
def test_a_cast_passes_across_dtypes_and_a_fault_does_not(checked, first, second):
    real = noise(50, 60).double()
    for ours, theirs in (first, second), (second, first):
        expected, faulty = real.to(getattr(torch, theirs)), real.clone()
        faulty[7, 9] += 3
        assert checked(real.to(getattr(torch, ours)), expected, any_dtype=True).ok
        [found] = checked(faulty.to(getattr(torch, ours)), expected, any_dtype=True).differences
        assert (found.kind, found.mismatches, found.index) == ("values", 1, (7, 9))


@pytest.mark.parametrize(
    ("actual", "ours", "expected", "theirs", "options", "error"),
    [
        (1 + 2**-7, "float16", 1, "bfloat16", {}, None),
        (1 + 2**-7, "float16", 1, "float32", {}, 2**-7),
        (1 + 2**-7, "float16", 1, "bfloat16", {"rtol": 0}, 2**-7),
        (3, "int8", 3 + 2**-20, "float32", {}, None),
        (3, "int8", 3.5, "float32", {}, 0.5),
        (-1, "int8", 255, "uint8", {}, 256),
        (2**62 + 1, "int64", 2**62, "uint64", {}, 1),
        (-1, "int64", 2**64 - 1, "uint64", {}, 2.0**64),
        (2**62 + 1, "int64", 2**62, "float64", {}, None),
        (2**62 + 1, "int64", 2**62, "float64", {"exact": True}, 1),
        (-5, "int64", -5 - 2**-50, "float64", {"exact": True}, 2**-50),
        (1, "int64", math.nan, "float32", {}, math.inf),
        (True, "bool", 1, "float32", {"exact": True}, None),
        (True, "bool", 2, "uint8", {}, 1),
        (1 + 2j, "complex64", 1, "float32", {}, 2),
        (math.inf, "float16", 70000, "float32", {}, math.inf),
        (math.inf, "float16", math.inf, "float32", {}, None),
        (math.nan, "float16", math.nan, "float64", {"exact": True}, None),
        (-0.0, "float16", 0, "float32", {"exact": True}, None),
        (-0.0, "float32", 0, "float32", {"exact": True}, 0),
        (1, "bfloat16", 1 + 2**-20, "float32", {"exact": True}, 2**-20),
        (1, "float8_e4m3fn", 1.06, "float32", {}, None),
        (1, "float8_e4m3fn", 1.125, "float32", {}, 0.125),
        (4, "float8_e8m0fnu", 5, "float32", {}, None),
    ],
)
def test_the_edges_across_dtypes(checked, actual, ours, expected, theirs, options, error):
    sides = (
        torch.tensor(value, dtype=getattr(torch, name))
        for value, name in ((actual, ours), (expected, theirs))
    )
    report = checked(*sides, any_dtype=True, **options)
    assert [d.largest_error for d in report.differences] == ([] if error is None else [error])


def test_quantised_values_are_real_numbers_to_within_half_a_step(local, tmp_path):
    request = one("full", shape=[2], fill_value=1.5, dtype="qint8")
    request["tensors"][0] |= {"name": "x", "quantization": {"scale": 0.5, "zero_point": 3}}
    save_file({"x": torch.tensor([1.74, 1.76])}, tmp_path / "x")
    [found] = tw.check(tmp_path / "x", request, any_dtype=True, using=local).differences
    assert (found.mismatches, found.index, found.expected) == (1, (1,), "1.5")


def test_float4_is_compared_and_transposed_value_by_value(checked):
    values = torch.tensor([[0.5, 1, 2, 3], [4, 6, -1, 0], [1, 1, -2, -6]])
    assert checked(float4(values), values, any_dtype=True, exact=True).ok
    assert checked(float4(values), values.T.contiguous(), any_dtype=True, transpose="x").ok
    assert checked(float4(values[:2]), float4(values[:2].T), exact=True, transpose="x").ok


def test_values_are_compared_only_where_shapes_agree(checked):
    [found] = checked(torch.ones(2, 3), torch.zeros(6).half(), any_dtype=True).differences
    assert (found.kind, found.hint) == ("shape", "reshaped?")


@pytest.mark.parametrize("form", [dict, list, iter])
def test_renames_apply_in_turn_and_transpose_sees_their_result(checked, form):
    weight = noise(2, 3)
    actual = {"net/block_1/kernel": weight.T.contiguous(), "net/block_1/bias": torch.ones(2)}
    expected = {"layers.1.weight": weight, "layers.1.bias": torch.ones(2)}
    rules = [("/", "."), (r"^net\.block_(\d+)", r"layers.\1"), (re.compile("kernel$"), "weight")]
    assert checked(actual, expected, exact=True, rename=form(rules), transpose=r"^layers\.").ok


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rename": {"*.w": "v"}}, "rename: '*.w' is not a regular expression: nothing to repeat"),
        ({"rename": {"(a)": r"\2"}}, r"'\2' cannot replace '(a)': invalid group reference 2"),
        ({"rename": {"(a)": r"\g<n>"}}, "unknown group name 'n'"),
        ({"rename": {"(a)": "$1"}}, r"write a group as \1"),
        ({"rename": {r"\d": ""}}, "'a1' and 'a2' would both be 'a'"),
        ({"rename": {r"b\d": ""}}, r"rename: 'b\d' matches no name among 'a1', 'a2'"),
        ({"transpose": "("}, "transpose: '(' is not a regular expression"),
        ({"transpose": ["a1", "a2"]}, "transpose: 'a2' matches no matrix's name among 'a1'"),
        ({"permute": {"a1": (0, 0)}}, "permute: [0, 0] does not list each"),
        ({"permute": {"a1": (1, 2)}}, "permute: [1, 2] does not list each"),
        ({"permute": {"a": (0, 2, 1)}}, "'a' matches no name of a tensor with 3 dimensions"),
        ({"permute": {"a": (0, 1), "1": (1, 0)}}, "'a1' is given two orders"),
        ({"permute": {"a": (0, 1)}, "transpose": "a"}, "'a1' is given another order"),
    ],
)
def test_a_pattern_that_cannot_be_meant_is_explained(checked, options, message):
    tensors = {"a1": torch.ones(2, 2), "a2": torch.ones(2)}
    with pytest.raises(ValueError, match=re.escape(message)):
        checked(tensors, tensors, **options)


@pytest.mark.parametrize("other", ["spec", "url"])
def test_a_matrix_larger_than_a_block_is_transposed(local, tmp_path, monkeypatch, other):
    monkeypatch.setattr(reordering, "_BLOCK_BYTES", 4096)
    against = tw.Request({"w": tw.rand(60, 100)}, seed=0)
    tw.make(against, tmp_path / "real", using=local)
    ported = tw.load(tmp_path / "real")["w"].torch().T.contiguous()
    ported[99, 31] = 7
    save_file({"w": ported}, tmp_path / "port")
    with serving(Hub(tmp_path)) as hub:
        port, real = (f"{hub.url}{hub.resolve}/{name}" for name in ("port", "real"))
        against = against if other == "spec" else real
        [found] = tw.check(port, against, exact=True, transpose="w", using=local).differences
    assert (found.mismatches, found.index, found.actual) == (1, (31, 99), "7.0")


def test_a_port_that_forgot_its_fused_experts_never_passes(checked, tmp_path):
    real = {"fc.weight": noise(3, 5), "experts.weight": noise(2, 4, 4)}
    right = {name: tensor.mT.contiguous() for name, tensor in real.items()}
    command = "check", "actual", "--against", "expected", "--values", "--transpose", "weight"
    for port, status in (right, 0), (right | {"experts.weight": real["experts.weight"]}, 1):
        checked(port, real)
        run = tensorwell(*command, cwd=tmp_path)
        assert run.returncode == 2
        assert "'experts.weight', which has 3 dimensions" in run.stderr
        assert "--permute PATTERN=0,2,1" in run.stderr
        assert tensorwell(*command, "--permute", "experts=0,2,1", cwd=tmp_path).returncode == status
    assert tensorwell(*command, "--permute", "experts=0,x", cwd=tmp_path).returncode == 2


def test_permute_does_not_pass_over_a_tensor_of_another_rank(checked):
    tensors = {"conv1d": noise(2, 2, 2), "conv2d": noise(2, 2, 2, 2)}
    with pytest.raises(ValueError, match="matches 'conv2d', which has 4 dimensions"):
        checked(tensors, tensors, permute={"conv": (0, 2, 1)})


@pytest.mark.parametrize("block_bytes", [40, 2**23])
def test_every_order_of_dimensions_is_torchs(checked, tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(reordering, "_BLOCK_BYTES", block_bytes)
    stored = noise(3, 4, 1, 5)
    np.savez(tmp_path / "fortran.npz", x=np.asfortranarray(stored))
    for axes in itertools.permutations(range(4)):
        options = {"exact": True, "permute": {"x": axes}}
        assert checked(stored, stored.permute(axes).contiguous(), **options).ok
        assert tw.check(tmp_path / "fortran.npz", tmp_path / "expected", **options).ok


def test_the_command_takes_the_options_and_refuses_bad_ones(checked, tmp_path):
    checked({"a.k": noise(2, 3).T.contiguous().half()}, {"b.w": noise(2, 3)})
    command = "check", "actual", "--against", "expected"
    options = "--rename", r"a(?=\.)=b", "--rename", "k=w", "--transpose", "w", "--any-dtype"
    run = tensorwell(*command, *options, cwd=tmp_path)
    assert (run.returncode, run.stdout[:45]) == (0, "no difference in the names, shapes and values")
    run = tensorwell(*command, *options, "--exact", "--json", cwd=tmp_path)
    assert (run.returncode, json.loads(run.stdout)["first"]) == (1, "b.w")
    for rule, message in ("k", "write PATTERN=REPLACEMENT"), ("z=y", "'z' matches no name"):
        run = tensorwell(*command, "--rename", rule, cwd=tmp_path)
        assert run.returncode == 2
        assert message in run.stderr


def test_a_check_of_headers_loads_no_numpy(checked, tmp_path):
    checked({"y": torch.ones(3, 2)}, torch.ones(2, 3))
    script = """
import sys, tensorwell as tw
for against in "expected", tw.Request({"x": tw.ones(2, 3)}):
    assert tw.check("actual", against, rename={"y": "x"}, transpose="x").ok
assert not {"numpy", "torch"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
