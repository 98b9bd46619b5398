import json
import math

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.testing._comparison import default_tolerances

import tensorwell as tw
from tensorwell._check.closeness import TOLERANCES
from tests.support.command import tensorwell
from tests.support.files import one


def test_every_difference_of_layout_is_listed_in_one_run(checked):
    actual = {"same": torch.ones(2), "both": torch.ones(3, 2).half(), "extra": torch.ones(1)}
    report = checked(
        actual, {"same": torch.zeros(2), "both": torch.ones(2, 3), "gone": torch.ones(1)}
    )
    assert [(d.name, d.kind, d.actual, d.expected, d.hint) for d in report.differences] == [
        ("both", "shape", "[3, 2]", "[2, 3]", "transposed?"),
        ("both", "dtype", "float16", "float32", None),
        ("extra", "extra", "float32 [1]", None, None),
        ("gone", "missing", None, "float32 [1]", None),
    ]
    assert (bool(report), report.compared, report.hints) == (False, 2, [])


def test_differences_of_every_kind_come_in_natural_order(checked):
    one, huge = torch.ones(1), "layers." + "9" * 5000
    actual = {"layers.2": 2 * one, "layers.10": torch.ones(2), "layers.03": one.half(), huge: one}
    expected = {name: one.clone() for name in ("layers.2", "layers.10", "layers.03", "layers.9")}
    report = checked(actual, expected, values=True)
    assert [(d.name, d.kind) for d in report.differences] == [
        ("layers.2", "values"),
        ("layers.03", "dtype"),
        ("layers.9", "missing"),
        ("layers.10", "shape"),
        (huge, "extra"),
    ]
    assert report.first == json.loads(report.model_dump_json())["first"] == "layers.2"
    assert checked(one, one).first is None


@pytest.mark.parametrize("values", [False, True])
def test_differences_from_a_spec_come_in_the_order_of_its_list(local, tmp_path, values):
    # The file's layout puts z last, since its three bytes would misalign the others.
    request = tw.Request({"z": tw.ones(3, dtype="int8"), "m": tw.ones(2), "a": tw.ones(2)})
    save_file({name: torch.zeros(2) for name in ("b10", "b9", "m", "z")}, tmp_path / "x")
    report = tw.check(tmp_path / "x", request, values=values, using=local)
    assert [d.name for d in report.differences] == ["z", "z", *["m"] * values, "a", "b9", "b10"]


@pytest.mark.parametrize(
    ("ours", "theirs", "hint"),
    [
        ("module.", "", "with the prefix 'module.', where no prefix is"),
        ("", "model.", "with no prefix, where the prefix 'model.' is"),
        ("gpt.", "transformer.", "with the prefix 'gpt.', where the prefix 'transformer.' is"),
    ],
)
def test_a_common_prefix_is_pointed_out(checked, ours, theirs, hint):
    sides = (
        {f"{prefix}h.{k}.weight": torch.ones(1) for k in range(3)} for prefix in (ours, theirs)
    )
    assert checked(*sides).hints == [f"3 of the missing names are there {hint} expected"]


def test_the_tolerances_are_torchs():
    for dtype in tw.DType:
        assert TOLERANCES.get(dtype.computed_as, (0, 0)) == default_tolerances(
            getattr(torch, dtype)
        )


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64", "complex64"])
def test_mismatches_are_those_that_torch_finds(checked, name):
    dtype, generator = getattr(torch, name), torch.Generator().manual_seed(0)
    rtol, atol = default_tolerances(dtype)
    expected, noise = torch.randn(2, 3, 400, 500, dtype=dtype, generator=generator)
    actual = expected + noise * (atol + rtol)
    wide = [tensor.to(torch.complex128) for tensor in (actual, expected)]
    wrong = ~torch.isclose(*wide, rtol=rtol, atol=atol)
    errors = (wide[0] - wide[1]).abs() * wrong
    [found] = checked(actual, expected.clone(), values=True).differences
    assert (found.mismatches, found.elements) == (wrong.sum(), 600_000)
    assert found.largest_error == pytest.approx(errors.max().item()) == errors[found.index].item()
    assert checked(actual, expected.clone(), atol=1).ok


@pytest.mark.parametrize(
    ("actual", "expected", "options", "error"),
    [
        (math.nan, math.nan, {"values": True}, None),
        (math.nan, 1.0, {"rtol": 1e9}, math.inf),
        (1.0, math.inf, {"values": True}, math.inf),
        (-0.0, 0.0, {"values": True}, None),
        (-0.0, 0.0, {"exact": True}, 0),
        (2**62 + 1, 2**62, {"values": True}, 1),
        (-(2**63), 2**63 - 1, {"values": True}, 2.0**64),
        (True, False, {"values": True}, 1),
    ],
)
def test_the_edges_of_closeness(checked, actual, expected, options, error):
    report = checked(torch.tensor(actual), torch.tensor(expected), **options)
    assert [d.largest_error for d in report.differences] == ([] if error is None else [error])


def test_one_changed_element_in_a_gibibyte_is_found_and_located(local, tmp_path):
    request, path = (
        {"rng": "portable", "seed": 0, **one("rand", shape=[16384, 16384])},
        tmp_path / "x",
    )
    plan = tw.make(request, path, using=local)
    with path.open("r+b") as file:
        file.seek(plan.tensors[0].offset + 4 * (12345 * 16384 + 678))
        file.write(b"\0\0\0\x40")
    run = tensorwell("check", path, "--against", "-", "--values", "--json", spec=request)
    path.unlink()
    [found] = json.loads(run.stdout)["differences"]
    assert (run.returncode, found["mismatches"], found["index"], found["actual"]) == (
        1,
        1,
        [12345, 678],
        "2.0",
    )


def test_the_command_prints_a_table_and_its_status_tells(checked, tmp_path):
    checked(
        {"a": torch.tensor([1.0, 5]), "b": torch.ones(2, 1)},
        {"a": torch.ones(2), "b": torch.ones(1, 2)},
    )
    run = tensorwell("check", "actual", "--against", "expected", "--values", cwd=tmp_path)
    assert (run.returncode, run.stdout.splitlines()[1:]) == (
        1,
        [
            "a       values      1 of 2 differ; largest error 4 at [1]: found 5.0, expected 1.0; "
            "relative error 2.83",
            "b       shape       found [2, 1], expected [1, 2] (transposed?)",
            "",
            "2 tensors differ; the first is a",
        ],
    )
    assert tensorwell("check", "actual", "--against", "actual", cwd=tmp_path).returncode == 0


def test_values_cannot_be_checked_against_a_request_with_no_seed(checked, local, tmp_path):
    checked(torch.ones(2), torch.ones(2))
    assert tw.check(tmp_path / "actual", one("rand", shape=[2])).ok
    with pytest.raises(tw.InvalidRequestError, match="no seed"):
        tw.check(tmp_path / "actual", one("rand", shape=[2]), values=True, using=local)


@pytest.mark.parametrize(
    ("actual", "expected", "options", "ok"),
    [
        (1.5e308 + 1.4e308j, 1.5e308 + 1.5e308j, {"values": True}, False),
        (1.5e308 + 1.4e308j, 1.5e308 + 1.5e308j, {"rtol": 0}, False),
        (1.5e308 + 1.4e308j, 1.5e308 + 1.5e308j, {"rtol": 0.1}, True),
        (1.5e308 + 1.50000001e308j, 1.5e308 + 1.5e308j, {"values": True}, True),
        (1.5e308 + 0j, -1.5e308 + 1.5e308j, {"values": True}, False),
        (1 + 0j, 0j, {"rtol": math.inf}, False),
    ],
)
def test_a_tolerance_that_overflows_excuses_nothing(tmp_path, actual, expected, options, ok):
    np.save(tmp_path / "actual.npy", actual)
    np.save(tmp_path / "expected.npy", expected)
    assert tw.check(tmp_path / "actual.npy", tmp_path / "expected.npy", **options).ok is ok


@pytest.mark.parametrize("options", [{"values": True}, {"any_dtype": True}, {"rtol": 0}])
@pytest.mark.parametrize(
    ("dtype", "scale", "codes"),
    [
        ("qint32", 1.0, (2**30, 2**30 + 20)),
        ("qint32", 0.1, (2**31 - 2, 2**31 - 1)),
        ("qint32", 1e30, (2**30, 2**29)),
        ("qint32", 1e308, (5, 6)),
        ("qint8", 1e38, (100, 101)),
        ("quint8", 1e-60, (100, 101)),
    ],
)
def test_quantised_codes_stay_apart_at_any_scale(tmp_path, dtype, scale, codes, options):
    note = json.dumps({"x": {"dtype": dtype, "scale": scale, "zero_point": 0}})
    for name, code in zip("ab", codes, strict=True):
        stored = torch.tensor([code, codes[0]], dtype=getattr(torch, dtype.removeprefix("q")))
        save_file({"x": stored}, tmp_path / name, {"tensorwell.dtypes": note})
    [found] = tw.check(tmp_path / "a", tmp_path / "b", **options).differences
    assert (found.mismatches, found.index) == (1, (0,))
