"""Each thing that code can do to a tensor, alone."""

import copy
import json
import subprocess
import sys
import threading
from collections import namedtuple

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

import tensorwell as tw
from tensorwell import InvalidRequestError, TensorwellError, record
from tensorwell_schemas.dtypes import DType
from tests.support.files import opened, plan_of, read


def ops(specs):
    return {name: spec["op"] for name, spec in specs.items() if not spec.get("hidden")}


def seeded(seed):
    return torch.Generator().manual_seed(seed)


SAID = {
    "rand": [
        lambda: torch.rand(5, 7, dtype=torch.float64),
        lambda: torch.empty(40, dtype=torch.bfloat16).uniform_(-2, 3),
        lambda: torch.rand_like(torch.empty(3)),
        lambda: torch.rand(64) * 2 - 1,
    ],
    "randn": [
        lambda: torch.randn(3),
        lambda: torch.randn(20, dtype=torch.complex128),
        lambda: torch.normal(2.0, 3.0, (33,)),
        lambda: torch.randn(40, 5) * 0.02,
        lambda: torch.randn(64).div_(8),
        lambda: torch.randn(6, 4).view(2, 12),
        lambda: torch.from_numpy(torch.randn(50).numpy().copy()),
    ],
    "trunc_normal": [lambda: nn.init.trunc_normal_(torch.empty(30, 30), a=-2.5, b=2.5)],
    "randint": [
        lambda: torch.randint(-5, 2**40, (9,)),
        lambda: torch.randint(10, (30,)).float(),
        lambda: torch.empty(30, dtype=torch.uint8).random_(3, 200),
    ],
    "randperm": [lambda: torch.randperm(12).view(3, 4)],
    "bernoulli": [lambda: (torch.empty(99).bernoulli_(0.3)).bool()],
    "copy": [
        lambda: torch.randn(50).half().float(),
        lambda: torch.empty(50, dtype=torch.bfloat16).copy_(torch.rand(50)),
        lambda: torch.eye(9)[None],
        torch.inference_mode()(lambda: torch.randn(50).bfloat16()),
    ],
    "zeros": [lambda: torch.randn(0, 3), lambda: torch.tensor(0)],
    "ones": [lambda: torch.ones(3, dtype=torch.bool), lambda: torch.zeros(4) + 1],
    "full": [
        lambda: torch.tensor(1 / 0.07).log(),
        lambda: torch.full((3,), -0.0),
        lambda: torch.full((3,), torch.nan),
        lambda: torch.full((3,), 1 - 0.1j),
        lambda: torch.full((3,), torch.finfo().min),
        lambda: torch.full((3,), 2**63 - 1),
    ],
    "arange": [
        lambda: torch.arange(50).expand(1, -1),
        lambda: 7 - 3 * torch.arange(50, dtype=torch.int16),
        lambda: torch.arange(0, 8, 0.25),
    ],
    "linspace": [lambda: torch.linspace(0, 50, 37, dtype=torch.int64)],
    "eye": [lambda: torch.eye(5, 8), lambda: torch.ones(6).diag(-2)],
    "tril": [lambda: torch.ones(8, 8, dtype=torch.bool).tril().view(1, 1, 8, 8)],
    "triu": [lambda: torch.full((2, 6, 9), -torch.inf).triu(1)],
    "bytes": [
        lambda: torch.randn(12) * 0.3,
        lambda: torch.randn(8, 8).T,
        lambda: torch.empty(8, 8).T.normal_(),
        lambda: torch.empty(7).log_normal_(),
        lambda: torch.poisson(torch.full((50,), 30.0)),
        lambda: nn.init.orthogonal_(torch.empty(6, 6)),
        lambda: (torch.randn(99) * 64).to(torch.float8_e4m3fn),
        lambda: torch.randn(9, dtype=torch.complex64).conj(),
        lambda: torch.full((4,), 0x7FC00001, dtype=torch.int32).view(torch.float32),
    ],
}


@pytest.mark.parametrize(
    ("op", "make"),
    [pytest.param(op, m, id=f"{op}-{k}") for op in SAID for k, m in enumerate(SAID[op])],
)
def test_a_tensor_becomes_its_op_and_later_draws_keep_their_place(recorded, op, make):
    specs = recorded(lambda: {"x": make(), "short": torch.randn(5), "long": torch.rand(20)})
    assert ops(specs) == {"x": op, "short": "randn", "long": "rand"}


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("dtype", [d for d in DType if not d.is_quantized and not d.is_packed])
def test_any_dtype_is_exact(recorded, dtype):
    def build():
        values = {"drawn": torch.rand(6, 6) * 100, "mask": torch.eye(6), "none": torch.ones(0)}
        values |= {"ramp": torch.arange(1, 9), "one": torch.ones(())}
        return {name: tensor.to(getattr(torch, dtype)) for name, tensor in values.items()}

    assert ops(recorded(build))["one"] in ("ones", "full")


def test_packed_floats_are_zeros_copies_or_bytes():
    def build():
        drawn = torch.randint(256, (4, 6), dtype=torch.uint8)
        bits = {"drawn": drawn, "again": drawn.clone(), "turned": drawn.T, "zero": drawn * 0}
        bits |= {"ones": torch.full_like(drawn, 0x22), "none": drawn[:0]}
        return {name: tensor.view(torch.float4_e2m1fn_x2) for name, tensor in bits.items()}

    request = record(build)
    found = [spec["op"] for spec in request["tensors"]]
    assert found == ["bytes", "copy", "bytes", "zeros", "bytes", "zeros"]
    torch.manual_seed(0)
    wanted = {name: t.view(torch.uint8).numpy().tobytes().hex() for name, t in build().items()}
    assert {name: t["hex"] for name, t in opened(read(plan_of(request))).items()} == wanted
    with pytest.raises(TensorwellError, match="with no dimension"):
        record(lambda: {"x": torch.empty((), dtype=torch.float4_e2m1fn_x2)})


def test_discarded_draws_merge_into_one_hidden_spec(recorded):
    def build():
        torch.rand(10), torch.randn(32), torch.rand(3, dtype=torch.float64)
        kept = torch.rand(4)
        torch.rand(99)
        return {"_skip_0": kept}

    skip, _ = recorded(build).values()
    assert skip == {"name": "_skip_1", "op": "rand", "shape": [10 + 32 + 2 * 3], "hidden": True}


CALLS = [
    torch.randn,
    torch.rand,
    lambda n: torch.randn(n, dtype=torch.float64),
    lambda n: torch.randn(n, dtype=torch.bfloat16),
    lambda n: torch.empty(n).log_normal_(),
    lambda n: torch.empty(n).exponential_(),
]


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from([1, 2, 3, 5, 17]), st.booleans())),
    st.integers(-5, 5),
)
def test_any_run_of_kept_and_discarded_draws_needs_no_literal(recorded, steps, seed):
    def build():
        drawn = [(CALLS[call](length), keep and call < 4) for call, length, keep in steps]
        kept = {str(k): tensor for k, (tensor, keep) in enumerate(drawn) if keep}
        return {"last": torch.randn(3), **kept}

    assert "bytes" not in ops(recorded(build, seed)).values()


def test_tied_and_deep_copied_weights_are_copies(recorded):
    def build():
        first, tied = nn.Linear(5, 5, bias=False), nn.Linear(5, 5, bias=False)
        tied.weight = first.weight
        return nn.Sequential(first, tied, copy.deepcopy(first))

    specs = recorded(build)
    assert specs["1.weight"]["of"] == specs["2.weight"]["of"] == "0.weight"


def test_a_repeated_literal_is_given_once(recorded):
    def build():
        table = torch.arange(24.0).sin()
        return {"a": table, "b": table.clone().view(4, 6)}

    assert ops(recorded(build)) == {"a": "bytes", "b": "copy"}


def test_constant_ranges_are_overwrites(recorded):
    def build():
        bias = torch.zeros(32)
        bias[8:16] = 0.1
        return {"table": nn.Embedding(10, 8, padding_idx=3).weight, "bias": bias}

    specs = recorded(build)
    assert specs["table"]["overwrite"] == [{"start": 24, "stop": 32, "fill_value": 0}]
    assert specs["bias"]["overwrite"] == [{"start": 8, "stop": 16, "fill_value": 0.1}]


def test_one_draw_can_give_several_tensors(recorded):
    def build():
        drawn = torch.randn(8, 8)
        edited = drawn.clone()
        edited[0] = 0
        return {"edited": edited, "half": drawn.half(), "drawn": drawn, "scaled": drawn * 3}

    expected = {"edited": "copy", "half": "copy", "drawn": "randn", "scaled": "randn"}
    assert ops(recorded(build)) == expected


def test_only_persistent_buffers_are_recorded(recorded):
    def build():
        module = nn.Module()
        module.register_buffer("dropped", torch.rand(4), persistent=False)
        module.register_buffer("kept", torch.rand(4))
        return module

    assert ops(recorded(build)) == {"kept": "rand"}


def test_a_draw_from_a_fresh_generator_has_its_own_seed(recorded):
    specs = recorded(lambda: {"own": torch.randn(9, generator=seeded(5)), "rest": torch.rand(9)})
    assert (specs["own"]["seed"], "seed" in specs["rest"]) == (5, False)


def test_code_that_reseeds_gives_the_request_its_seed(recorded):
    def build():
        early = torch.rand(5)
        torch.manual_seed(42)
        return {"early": early, **nn.Linear(6, 6).state_dict()}

    assert set(ops(recorded(build, 3)).values()) == {"rand"}
    assert (record(build, 3)["seed"], record(lambda: nn.Linear(2, 2), 3)["seed"]) == (42, 3)


def test_words_that_are_drawn_twice_serve_both_draws(recorded):
    def build():
        first = torch.randn(64)
        torch.manual_seed(0)
        return {"first": first, "again": torch.rand(8), "next": torch.rand(8)}

    assert ops(recorded(build)) == {"first": "randn", "again": "rand", "next": "rand"}


def test_words_that_another_thread_took_are_skipped(recorded):
    def build():
        thread = threading.Thread(target=torch.rand, args=[5000])
        thread.start()
        thread.join()
        return {"x": torch.rand(8)}

    assert [spec["shape"] for spec in recorded(build).values()] == [[5000], [8]]


def test_a_tensor_alone_is_the_output_and_a_sequence_is_numbered(recorded):
    assert ops(recorded(lambda: torch.rand(3))) == {"output": "rand"}
    for kind in (tuple, list):
        specs = recorded(lambda kind=kind: kind([torch.rand(3), torch.ones(2)]))
        assert ops(specs) == {"0": "rand", "1": "ones"}


def test_a_named_tuple_gives_its_names():
    request = record(lambda: namedtuple("Batch", "x y")(torch.rand(3), torch.ones(2)))
    assert [spec["name"] for spec in request["tensors"]] == ["x", "y"]


def test_a_draw_truncated_far_from_its_mean_is_exact(recorded):
    specs = recorded(lambda: (nn.init.trunc_normal_(torch.empty(99), a=1, b=2), torch.rand(9)))
    assert specs["1"]["op"] == "rand"


def test_literals_stop_at_8_mib():
    def build(extra):
        return {"table": torch.rand(2**21 + extra).sqrt(), "fine": torch.rand(9)}

    assert record(lambda: build(0))["tensors"][0]["op"] == "bytes"
    with pytest.raises(TensorwellError, match=r"8 MiB.*'table', 8,388,612 bytes, from rand, sqrt$"):
        record(lambda: build(1))


def test_a_literal_names_the_call_that_changed_it_in_a_list(capsys):
    def build():
        x = torch.rand(9)
        torch._foreach_sqrt_([x])
        return {"x": x}

    record(build)
    assert capsys.readouterr().err.endswith("'x', 36 bytes, from rand, _foreach_sqrt_\n")


def test_a_server_can_do_the_proof(client):
    assert record(lambda: nn.Linear(4, 4), using=client) == record(lambda: nn.Linear(4, 4))


def test_a_maker_that_gives_other_bytes_fails_the_proof(local):
    class Damaging:
        plan = local.plan

        def read(self, plan, start=0, stop=None):
            yield b"".join(local.read(plan, start, stop))[:-1] + b"\x7f"

    with pytest.raises(TensorwellError, match="'x' was not made bit for bit"):
        record(lambda: {"x": torch.rand(9)}, using=Damaging())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (3, "not callable"),
        (nn.ReLU(), "already built"),
        (nn.Linear, "no arguments.*in_features"),
        (lambda: None, "a module, a tensor, or a dict, tuple or list of tensors, not NoneType"),
        (lambda: (torch.ones(2), 3), "'1' must be a tensor, not int"),
        (tuple, "no tensors"),
        (nn.ReLU, "no tensors"),
        (lambda: {"x": [1]}, "'x' must be a tensor, not list"),
        (lambda: {0: torch.ones(2)}, "0 cannot name a tensor"),
        (lambda: nn.Linear(2, 2, device="meta"), "'weight' is on the meta device"),
        (lambda: {"x": torch.eye(2).to_sparse() * 2}, "to_dense"),
        (lambda: nn.LazyLinear(2), "lazy module"),
        (lambda: {"x": torch.empty(2, dtype=torch.bits8)}, "dtype torch.bits8"),
    ],
)
def test_what_cannot_be_recorded_is_refused(build, message):
    with pytest.raises(InvalidRequestError, match=message):
        record(build)


@pytest.mark.parametrize("seed", [2**64, 1.5, None])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InvalidRequestError, match="seed"):
        record(lambda: nn.Linear(2, 2), seed)


def test_importing_loads_nothing_heavy():
    program = "import json, sys; from tensorwell import record; print(json.dumps([*sys.modules]))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", program]))
    assert not {"torch", "numpy", "tensorwell_app"} & set(loaded)


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: torch.empty(999),
        lambda: torch.Tensor(999),
        lambda: torch.empty_like(torch.ones(999)),
        lambda: torch.ones(1).new_empty(999).clone(),
        lambda: torch.empty_strided((999,), (1,)),
        lambda: torch.nn.utils.skip_init(torch.nn.Linear, 999, 1).weight,
        lambda: torch.from_numpy(np.empty(999, np.float32)),
        lambda: torch.zeros(0).resize_(999),
    ],
)
def test_memory_that_the_code_leaves_unset_is_recorded_as_zeros(allocate, local):
    def build():
        for library in (torch, np):  # Their allocators then have used memory to give out.
            del [library.full((999,), 7, dtype=library.float32) for _ in range(50)][:]
        return {"x": allocate()}

    assert [spec["op"] for spec in record(build, using=local)["tensors"]] == ["zeros"]


def test_growing_a_tensor_keeps_what_it_held(local):
    request = record(lambda: {"x": torch.ones(2).resize_(4)}, using=local)
    assert tw.Tensors(b"".join(local.read(local.plan(request))))["x"].numpy().tolist() == [
        1,
        1,
        0,
        0,
    ]


def test_a_diffusion_schedule_is_a_linspace(recorded):
    specs = recorded(lambda: {"betas": torch.linspace(1e-4, 0.02, 1000)})
    assert [(spec["op"], "overwrite" in spec) for spec in specs.values()] == [("linspace", False)]
