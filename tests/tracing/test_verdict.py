"""The rules by which `check` holds a port to a trace."""

import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.ports import saved, verdict
from tests.support.server import environment


class Gives(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.fixture
def x():
    return torch.randn(256, 64, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def trace_of(tmp_path, x):
    def trace_of(function, inputs=x):
        tw.trace(Gives(function), inputs, tmp_path / "trace.safetensors")
        return tmp_path / "trace.safetensors"

    return trace_of


def test_differences_and_errors_come_in_the_order_of_the_run(trace_of, x):
    trace = trace_of(lambda x: {"z": x, "b": x + 1, "a": x + 2})
    report = verdict({"output:a": x, "output:b": x, "output": x}, trace)
    assert [each.name for each in report.errors] == ["output", "output:b", "output:a"]
    assert [each.name for each in report.differences] == ["output:b", "output:a"]
    assert report.errors[1].error == pytest.approx(float(128 / (x + 1).norm()))
    assert report.differences[0].pattern == "a constant offset of -1"
    assert report.left_out == 1


def test_one_wrong_row_is_found_when_the_whole_is_within_its_limit(trace_of, x):
    port = x.bfloat16()
    port[100] *= 1.05
    report = verdict({"output": port}, trace_of(torch.clone))
    assert report.errors[0].error < report.errors[0].limit
    assert "row [100]" in report.differences[0].hint


def test_precision_says_what_a_port_computes_in(trace_of, x):
    trace, port = trace_of(torch.sin), {"output": x.bfloat16().sin().float()}
    assert not verdict(port, trace).ok
    assert verdict(port, trace, precision="bfloat16").ok
    assert not verdict(port, trace, precision="float16").ok
    assert verdict({"output": x.sin().bfloat16()}, trace, precision="float32").ok


def test_a_float32_tensor_may_come_from_a_16_bit_one(trace_of, x):
    trace, half = trace_of(lambda x: (x, x.sin())), x.bfloat16()
    assert verdict({"output": half, "output:1": half.float().sin()}, trace).ok


def test_tolerances_give_the_elementwise_test(trace_of, x):
    trace = trace_of(torch.clone, x[None])
    assert verdict({"output": x}, trace, exact=True).ok
    assert verdict({"output": x + 0.01}, trace, atol=0.02).ok
    assert verdict({"output": x + 0.03}, trace, atol=0.02).differences[0].mismatches == x.numel()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_masks_minimum_counts_as_minus_infinity(trace_of, x, dtype):
    mask = torch.ones(256, 64, dtype=torch.bool).triu(1)
    trace = trace_of(lambda x: x.masked_fill(mask, torch.finfo(x.dtype).min))
    for lowest in torch.finfo(dtype).min, -torch.inf:
        assert verdict({"output": x.to(dtype).masked_fill(mask, lowest)}, trace).ok
        assert not verdict({"output": x.to(dtype).masked_fill(mask.triu(2), lowest)}, trace).ok
        assert not verdict({"output": (2 * x).to(dtype).masked_fill(mask, lowest)}, trace).ok


def test_nan_must_be_in_the_same_places_and_hides_nothing(trace_of, x):
    trace = trace_of(torch.sqrt)
    assert verdict({"output": x.sqrt()}, trace).ok
    for wrong in x.abs().sqrt(), 2 * x.sqrt(), torch.full_like(x, torch.nan):
        assert not verdict({"output": wrong}, trace).ok


def test_zeros_have_a_floor(trace_of, x):
    trace = trace_of(torch.zeros_like)
    assert verdict({"output": x * 1e-9}, trace).ok
    assert not verdict({"output": x * 1e-3}, trace).ok


def test_integers_match_exactly_in_any_dtype(trace_of):
    trace = trace_of(lambda ids: (ids, ids + 2**60, ids > 3), ids := torch.arange(8))
    assert verdict({"output": ids.int(), "output:1": ids + 2**60, "output:2": ids > 3}, trace).ok
    assert not verdict({"output:1": ids + 2**60 + 1}, trace).ok
    assert not verdict({"output:2": ids > 4}, trace).ok


def test_complex_numbers_are_compared(trace_of, x):
    trace = trace_of(torch.fft.fft)
    assert verdict({"output": torch.fft.fft(x)}, trace).ok
    assert not verdict({"output": torch.fft.fft(x).conj().resolve_conj()}, trace).ok


@pytest.mark.parametrize("shape", [(), (0, 4), (2, 2**18), (2**18 + 1,), (3, 70_000, 3)])
def test_any_shape_is_judged(trace_of, shape):
    trace = trace_of(torch.exp, x := torch.ones(shape))
    assert verdict({"output": x.exp()}, trace).ok
    assert verdict({"output": x}, trace).ok == (x.numel() == 0)


def test_a_tensor_that_overflows_in_torch_cannot_be_judged(trace_of, x, tmp_path, caplog):
    trace = trace_of(lambda x: x * 1e5 / 1e5)
    assert "no rounding error in float16 for 1 of 2 tensors, from 'output' on" in caplog.text
    run = tensorwell("check", saved({"output": x.half()}, tmp_path / "port"), "--against", trace)
    assert run.returncode == 1
    assert "unjudged" in run.stdout


def test_a_wide_limit_does_not_pass_zeros(trace_of, x):
    report = verdict({"output": torch.zeros_like(x).bfloat16()}, trace_of(lambda x: x + 512 - 512))
    assert [each.kind for each in report.differences] == ["unjudged"]


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["output", "outptu"], [], "no tensor named 'outptu'"),
        (["input:x"], [], "none of the trace's outputs"),
        ([], [], "none of the trace's outputs"),
        (["output"], ["--precision", "float16", "--exact"], "goes with no tolerance"),
    ],
)
def test_a_check_that_would_show_nothing_is_refused(trace_of, x, tmp_path, names, options, message):
    port = saved(dict.fromkeys(names, x), tmp_path / "port")
    run = tensorwell("check", port, "--against", trace_of(torch.clone), *options)
    assert run.returncode == 2
    assert message in run.stderr


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ('{"version": 2, "tensors": 0}', "version 2; upgrade"),
        ("{", "corrupt"),
        (
            '{"version": 1, "tensors": [{"name": "output", "rounding": {"float32": NaN}}]}',
            "corrupt",
        ),
        ('{"version": 1, "tensors": []}', "does not list its tensors"),
    ],
)
def test_unreadable_metadata_is_an_error(x, tmp_path, metadata, message):
    save_file({"output": x}, tmp_path / "trace", {"tensorwell.trace": metadata})
    with pytest.raises(tw.MalformedFileError, match=message):
        verdict({"output": x}, tmp_path / "trace")


def test_a_trace_of_version_1_is_read_without_torch(x, tmp_path):
    errors = {"rounding": {"float32": 1e-3}, "worst_row": {"float32": 1e-3}}
    metadata = json.dumps({"version": 1, "tensors": [{"name": "output", **errors}]})
    save_file({"output": x}, tmp_path / "trace", {"tensorwell.trace": metadata})
    saved({"output": x * 1.01}, tmp_path / "port")
    code = "import sys; sys.modules['torch'] = None; import tensorwell as tw; "
    code += "assert tw.check('port', 'trace').ok"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment(), check=True)
