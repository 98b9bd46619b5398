import numpy as np
import pytest
import torch

import tensorwell as tw
from tensorwell_schemas.ops import OP_NAMES


def seeded(seed):
    return {"generator": torch.Generator().manual_seed(seed)}


CALLS = {
    "separate integers": (tw.zeros(2, 3), torch.zeros(2, 3)),
    "a size": (tw.ones(torch.Size([2, 3]), dtype=torch.int16), torch.ones(2, 3, dtype=torch.int16)),
    "size by keyword": (tw.empty(size=(np.int64(2),), dtype="half"), torch.zeros(2).half()),
    "rank 0": (tw.full((), 1 - 2j), torch.full((), 1 - 2j)),
    "no elements": (tw.ones(2, 0, dtype=tw.DType.FLOAT64), torch.ones(2, 0).double()),
    "nested values": (tw.values([[1, 2], [3, 4]]), torch.tensor([[1, 2], [3, 4]])),
    "an array": (tw.values(np.eye(2, dtype=np.uint8)), torch.eye(2, dtype=torch.uint8)),
    "arange(end)": (tw.arange(4), torch.arange(4)),
    "arange(start, end, step)": (tw.arange(1, 3, 0.5), torch.arange(1, 3, 0.5)),
    "linspace": (tw.linspace(0, 1, 5, dtype=np.float64), torch.linspace(0, 1, 5).double()),
    "the class int": (tw.ones(1, dtype=int), torch.ones(1, dtype=int)),
    "the class float": (tw.ones(1, dtype=float), torch.ones(1, dtype=float)),
    "eye": (tw.eye(2, 3), torch.eye(2, 3)),
    "eye's diagonal": (tw.eye(2, 3, diagonal=1), torch.tensor([[0.0, 1, 0], [0, 0, 1]])),
    "bytes": (tw.bytes([2], np.float16([1, 2]).data, dtype="half"), torch.tensor([1, 2]).half()),
    "overwrite": (
        tw.ones(3, overwrite=[{"start": np.int64(1), "stop": 2, "fill_value": torch.tensor(7)}]),
        torch.tensor([1.0, 7, 1]),
    ),
    "bernoulli": (
        tw.bernoulli((2, 9), 0.4, generator=5),
        torch.rand(2, 9, dtype=torch.float64, **seeded(5)) < 0.4,
    ),
    "tril": (tw.tril(3, 3, dtype="bool"), torch.ones(3, 3).tril().bool()),
    "triu": (tw.triu(2, 2, diagonal=1, fill_value=-np.inf), torch.tensor([[0, -np.inf], [0, 0]])),
    "rand": (tw.rand([2, 3], generator=1), torch.rand(2, 3, **seeded(1))),
    "randn": (tw.randn(20, generator=2**64 - 1), torch.randn(20, **seeded(2**64 - 1))),
    "randint(high)": (tw.randint(9, (4,), generator=3), torch.randint(9, (4,), **seeded(3))),
    "randint(low, high)": (
        tw.randint(2, 9, size=[4], generator=3),
        torch.randint(2, 9, [4], **seeded(3)),
    ),
    "randperm": (tw.randperm(9, generator=4), torch.randperm(9, **seeded(4))),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_builder_gives_what_torchs_function_gives(client, call):
    blueprint, theirs = CALLS[call]
    torch.testing.assert_close(client.tensor(blueprint).torch(), theirs, rtol=0, atol=0)


def test_a_request_always_sends_the_dtype_and_numbers_as_text():
    request = tw.Request({"x": tw.full([1], -0.0)}, seed=2**63)
    assert request.to_dict()["seed"] == "9223372036854775808"
    assert request.to_dict()["tensors"] == [
        {"name": "x", "op": "full", "dtype": "float32", "shape": [1], "fill_value": "-0.0"}
    ]


def test_a_hidden_tensor_can_be_copied_and_cast(client):
    specs = {"a": tw.arange(0.5, 4, hidden=True), "b": tw.copy("a", shape=(2, 2), dtype="half")}
    wanted = {"b": torch.arange(0.5, 4).half().view(2, 2)}
    torch.testing.assert_close(client.fetch(tw.Request(specs)).torch(), wanted, rtol=0, atol=0)


def test_draws_can_follow_each_other_and_be_joined(client):
    specs = {
        "a": tw.randint(9, [2], generator=3, hidden=True),
        "b": tw.randint(9, [3], after="a", hidden=True),
        "both": tw.cat(("a", "b")),
    }
    wanted = {"both": torch.randint(9, [5], **seeded(3))}
    torch.testing.assert_close(client.fetch(tw.Request(specs)).torch(), wanted, rtol=0, atol=0)


def test_every_op_has_a_builder_and_a_star_import_hides_nothing_of_pythons():
    assert all(callable(getattr(tw, op)) for op in OP_NAMES)
    assert set(OP_NAMES) - set(tw.__all__) == {"bytes", "copy"}


def test_a_bad_request_fails_as_it_is_built():
    with pytest.raises(tw.InvalidRequestError) as refusal:
        tw.Request({"x": tw.full([1], 300, dtype="uint8")})
    assert refusal.value.errors[0].pointer == "/tensors/0/fill_value"


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: tw.ones(1, dtpye="int8"), "dtpye"),
        (lambda: tw.rand(1, generator=torch.Generator()), "integer seed"),
        (lambda: tw.randint(5), "takes"),
        (lambda: tw.values([[1], [2, 3]]), "differ in length"),
    ],
)
def test_a_wrong_call_says_why(build, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        build()
