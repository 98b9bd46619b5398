"""Signatures through the commands, Python and the routes, which must all agree."""

import asyncio
import json

import jsonschema
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.folders import write
from tests.support.server import ROOT, running

EXAMPLE = ROOT / "examples/signatures/text_and_image.json"
SIGNATURE = json.loads(EXAMPLE.read_text())
DIMS = {"batch": 2, "seq": 5, "pixels.2": 4, "pixels.3": 6}
OPTIONS = [f"--dim={name}={length}" for name, length in DIMS.items()]


def of_one(dtype="float32", shape=(64,), **fields):
    return {"tensors": [{"name": "x", "dtype": dtype, "shape": [*shape], **fields}]}


def fitting():
    return {
        "input_ids": torch.zeros(2, 5, dtype=torch.int64),
        "pixels": torch.zeros(2, 3, 4, 6, dtype=torch.float16),
    }


def test_a_sample_is_what_torch_draws_and_fits(client, tmp_path):
    run = tensorwell("sample", EXAMPLE, *OPTIONS, "--seed", 7)
    request, file = json.loads(run.stdout), tmp_path / "x.safetensors"
    assert tensorwell("make", "-", "-o", file, spec=request).returncode == 0
    torch.manual_seed(7)
    ids, pixels = torch.randint(0, 50257, (2, 5)), torch.randn(2, 3, 4, 6, dtype=torch.float16)
    for made in (load_file(file), client.fetch(client.sample(SIGNATURE, DIMS, seed=7)).torch()):
        torch.testing.assert_close(made, {"input_ids": ids, "pixels": pixels}, rtol=0, atol=0)
    assert request == tw.sample(SIGNATURE, DIMS, seed=7)
    run = tensorwell("check", file, "--against", EXAMPLE)
    assert (run.returncode, "with batch=2, seq=5, pixels.2=4, pixels.3=6" in run.stdout) == (
        0,
        True,
    )
    assert "dtypes and bounds of 2 tensors" in run.stdout


def test_with_no_bounds_integers_are_0_or_1_and_no_seed_is_fixed(client):
    request = tw.sample(of_one("int32", [1000]))
    first, second = (client.fetch(request)["x"].torch() for _ in range(2))
    assert first.unique().tolist() == [0, 1]
    assert not torch.equal(first, second)


@pytest.mark.parametrize("dtype", list(tw.DType))
def test_every_dtype_has_a_sample_that_fits(client, dtype):
    signature = of_one(dtype, ["n", 2])
    report = client.check(client.fetch(client.sample(signature, {"n": 3})), signature)
    assert (report.ok, report.dims) == (True, {"n": 3})


@st.composite
def bounded(draw):
    plain = (d for d in tw.DType if not (d.is_complex or d.is_quantized or d.is_packed))
    dtype = draw(st.sampled_from([*plain]))
    least, greatest = dtype.number.min, dtype.number.max
    numbers = st.integers if dtype.is_integral else st.floats
    near = numbers(max(least, -3), min(greatest, 3))
    ends = numbers(least, greatest) | near | st.sampled_from([least, greatest])
    bounds = dict(zip(("min", "max"), sorted([draw(ends), draw(ends)]), strict=True))
    bounds.pop(draw(st.sampled_from(["min", "max", "neither"])), None)
    return of_one(dtype, [256], **bounds)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(bounded())
def test_a_sample_is_within_any_bounds(client, tmp_path_factory, signature):
    [wanted], file = signature["tensors"], tmp_path_factory.getbasetemp() / "bounded.safetensors"
    with file.open("wb") as sink:
        client.stream(tw.sample(signature, seed=0), sink)
    values = load_file(file)["x"]
    for field, pick in (("min", min), ("max", max)):
        if field in wanted:
            wide = torch.float64 if values.is_floating_point() else values.dtype
            bound = torch.tensor(wanted[field], dtype=wide).to(values.dtype).item()
            assert pick(*values.tolist(), bound) == bound
    assert tw.check(file, signature).ok


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"pixels": None}, "missing", 'float16 ["batch", 3, null, null]'),
        ({"other": torch.ones(1)}, "extra", "float32 [1]"),
        ({"pixels": torch.zeros(2, 3, 4, 6)}, "dtype", "float32"),
        (
            {"pixels": torch.zeros(3, 3, 4, 6).half()},
            "shape",
            "'batch' is 3 here, but 2 in 'input_ids'",
        ),
        ({"pixels": torch.zeros(2, 1, 4, 6).half()}, "shape", "dimension 1 is 1, not 3"),
        ({"pixels": torch.zeros(2, 3, 4).half()}, "shape", "its rank is 3, not 4"),
    ],
)
def test_a_difference_is_the_same_everywhere(client, server, tmp_path, change, kind, words):
    tensors = {name: each for name, each in (fitting() | change).items() if each is not None}
    save_file(tensors, file := tmp_path / "x.safetensors")

    async def later():
        async with tw.AsyncClient(server.url) as connected:
            assert await connected.sample(SIGNATURE, DIMS) == client.sample(SIGNATURE, DIMS)
            return await connected.check(file, SIGNATURE)

    run = tensorwell("check", file, "--against", EXAMPLE, "--json")
    [difference] = (printed := json.loads(run.stdout))["differences"]
    assert (run.returncode, difference["name"], difference["kind"]) == (1, *change, kind)
    assert words in difference.values()
    arrays = {name: each.numpy() for name, each in tensors.items()}
    reports = [client.check(each, SIGNATURE) for each in (file, tensors, arrays)]
    for report in (*reports, asyncio.run(later()), tw.check(file, SIGNATURE)):
        assert not report
        assert report.dims == printed["dims"]
        assert [each.model_dump(exclude_none=True) for each in report.differences] == [difference]


@pytest.mark.parametrize(("length", "ok"), [(0, False), (1, True), (64, True), (65, False)])
def test_a_range_includes_its_ends(client, http, length, ok):
    signature = {"dims": SIGNATURE["dims"], **of_one(shape=["batch"])}
    assert client.check({"x": torch.ones(length)}, signature).ok == ok
    body = {"signature": signature, "dims": {"batch": length}}
    assert http.post("/v1/signatures/sample", json=body).is_success == ok


def test_a_name_binds_within_a_tensor_but_any_length_does_not(client):
    wide = {"x": torch.ones(2, 3)}
    assert not client.check(wide, of_one(shape=["n", "n"]))
    assert client.check(wide, of_one(shape=[-1, None])).dims == {"x.0": 2, "x.1": 3}
    assert client.check({}, of_one(optional=True))


@pytest.mark.parametrize(
    ("dtype", "bounds", "inside", "outside"),
    [
        ("int64", {"max": 2**62}, 2**62, 2**62 + 1),
        ("uint8", {"min": 1}, 1, 0),
        ("bool", {"min": 1}, True, False),
        ("float32", {"max": 0.1}, 0.1, 0.10000001),
        ("bfloat16", {"min": 0}, float("inf"), float("nan")),
    ],
)
def test_the_command_holds_values_to_their_bounds(tmp_path, dtype, bounds, inside, outside):
    values, file = torch.full((3, 2**17), inside, dtype=getattr(torch, dtype)), tmp_path / "x"
    signature = of_one(dtype, [3, "n"], **bounds)
    save_file({"x": values}, file)
    assert tensorwell("check", file, "--against", "-", spec=signature).returncode == 0
    values[2, 5] = values[2, 9] = outside
    save_file({"x": values}, file)
    run = tensorwell("check", file, "--against", "-", spec=signature)
    assert run.returncode == 1
    assert "2 of 393,216 are out of bounds; first at [2, 5]" in run.stdout


def test_numpy_files_and_other_names_are_checked(tmp_path):
    np.savez(file := tmp_path / "x.npz", old=np.ones((3, 2), np.float32))
    signature = of_one(shape=[2, "n"], max=1)
    assert not tw.check(file, signature)
    assert tw.check(file, signature, rename={"old": "x"}, transpose="x").dims == {"n": 3}
    np.save(file := tmp_path / "input_ids.npy", np.ones((3, 2), np.int64))
    assert tw.check(file, SIGNATURE).ok


@pytest.mark.parametrize("option", ["--values", "--exact", "--atol=0", "--any-dtype", "--html=x"])
def test_a_request_that_lost_its_op_never_passes_a_check_of_values(tmp_path, option):
    save_file({"x": torch.ones(64)}, tmp_path / "f")
    run = tensorwell("check", "f", "--against", "-", option, spec=of_one(), cwd=tmp_path)
    assert (run.returncode, "with no op this is a signature" in run.stderr) == (2, True)


ONES = {"name": "y", "op": "ones", "shape": [2]}


@pytest.mark.parametrize(
    ("command", "document", "words"),
    [
        ("check", of_one("bfloat", ["batch"]), ["nearly a signature", "did you mean 'bfloat16'"]),
        ("check", of_one(dims=[2]), ["nearly a signature", "did you mean 'shape'"]),
        ("check", {"tensors": [ONES, *of_one()["tensors"]]}, ["nearly a request", "/tensors/1/op"]),
        ("check", {"seed": 0, **of_one()}, ["nearly a request", "op is required"]),
        ("check", {"tensors": [{**ONES, "shape": ["batch"]}]}, ["nearly a request", "/shape/0"]),
        ("check", {"inputs": []}, ["neither a request nor a signature"]),
        ("make", SIGNATURE, ["nearly a signature", "tensorwell sample"]),
        ("sample", {"tensors": [ONES]}, ["nearly a request", "a signature has no op"]),
        ("sample", {"a": 1}, ['has neither "tensors"']),
        ("sample", SIGNATURE, ["'batch', 'seq', 'pixels.2', 'pixels.3'"]),
        ("sample", {"version": 2, **of_one()}, ["reads version 1"]),
        ("sample", {"dims": {"bach": {}}, **of_one(shape=["batch"])}, ["did you mean 'batch'"]),
        ("sample", {"tensors": of_one()["tensors"] * 2}, ["/tensors/1/name", "named twice"]),
        ("sample", of_one("tensor(string)"), ["'x' is a string tensor"]),
        ("sample", of_one(shape=["50,000"]), ["is no length"]),
        ("sample", of_one(shape=[-2]), ["-1 for any"]),
        ("sample", of_one(shape=[2**40, 2**40]), ["max_elements"]),
        ("sample", of_one("uint8", max=256), ["uint8 holds 0 to 255"]),
        ("sample", of_one("int8", max=0.5), ["only integers"]),
        ("sample", of_one("complex64", max=1), ["no meaning in complex64"]),
        ("sample", of_one(min=2, max=1), ["at least min"]),
    ],
)
def test_a_faulty_file_is_explained(tmp_path, command, document, words):
    write(tmp_path, {"d.json": document, "f.safetensors": fitting()})
    arguments = {"check": ["f.safetensors", "--against", "d.json"], "make": ["d.json", "-o", "x"]}
    run = tensorwell(command, *arguments.get(command, ["d.json"]), cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert all(each in run.stderr for each in words), run.stderr


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("bach=2", "did you mean 'batch'"),
        ("batch=3", "two lengths"),
        ("batch=1,000", "whole number"),
    ],
)
def test_a_wrong_dim_is_refused(option, cause):
    run = tensorwell("sample", EXAMPLE, *OPTIONS, "--dim", option)
    assert (run.returncode, cause in run.stderr) == (2, True)


def test_the_schema_takes_what_is_printed_and_refuses_a_request(http):
    validator = jsonschema.Draft202012Validator(http.get("/v1/signatures/schema.json").json())
    printed = json.loads(tensorwell("signature", EXAMPLE).stdout)
    validator.validate(printed)
    validator.validate(SIGNATURE)
    assert tw.signature(printed) == tw.signature(SIGNATURE)
    assert not validator.is_valid({"tensors": [{**ONES, "dtype": "float32"}]})


def test_a_route_points_into_its_body(http):
    body = {"signature": of_one("int46"), "tensors": [{"name": "x", "dtype": "char", "shape": []}]}
    problem = http.post("/v1/signatures/check", json=body).json()
    pointers = [fault["pointer"] for fault in problem["errors"]]
    assert pointers == ["/signature/tensors/0/dtype", "/tensors/0/dtype"]


def test_both_routes_are_under_the_servers_limits_and_key():
    many = [{"name": str(k), "dtype": "int8", "shape": []} for k in range(6)]
    cases = [
        ("sample", {"signature": {"tensors": many}}, "max_tensors"),
        ("check", {"signature": of_one(), "tensors": many}, "max_tensors"),
        ("sample", {"signature": of_one(shape=["n"]), "dims": {"n": 2**20}}, "max_generated_bytes"),
        *(
            (route, {"signature": of_one(shape=[1] * 33)}, "max_rank")
            for route in ("sample", "check")
        ),
        *(
            (route, {"signature": of_one("x" * 5000)}, "max_body_bytes")
            for route in ("sample", "check")
        ),
    ]
    with running(
        max_tensors=5, max_body_bytes=4096, max_generated_bytes=2**20, api_keys="k"
    ) as small:
        for route, body, limit in cases:
            assert small.http.post(f"/v1/signatures/{route}", json=body).status_code == 401
            key = {"Authorization": "Bearer k"}
            answer = small.http.post(f"/v1/signatures/{route}", json=body, headers=key)
            assert (answer.status_code, limit in answer.text) == (413, True), answer.text
