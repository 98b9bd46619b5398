"""What a seed means on a server whose torch does not use AVX2."""

import pytest
import safetensors.torch
import torch

from tests.support.files import one

SHAPE = [10_000]


def answers(http, unlike_server, request):
    return [
        server.post("/v1/tensors", json={"seed": 42, **request}).raise_for_status()
        for server in (http, unlike_server.http)
    ]


@pytest.mark.parametrize(
    "request_",
    [
        one("rand", shape=SHAPE),
        one("randint", shape=SHAPE, high=50257),
        one("randperm", n=SHAPE[0]),
        one("bernoulli", shape=SHAPE, p=0.3),
    ],
    ids=lambda request: request["tensors"][0]["op"],
)
def test_draws_with_nothing_to_round_keep_their_bytes_and_etags(http, unlike_server, request_):
    ours, theirs = answers(http, unlike_server, request_)
    assert (ours.content, ours.headers["etag"]) == (theirs.content, theirs.headers["etag"])


@pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="no AVX2"
)
@pytest.mark.parametrize(
    "request_",
    [one("randn", shape=SHAPE), one("rand", shape=SHAPE, low=-0.1, high=0.1)],
    ids=["randn", "bounded rand"],
)
def test_other_draws_are_close_but_not_equal_and_have_another_etag(http, unlike_server, request_):
    ours, theirs = answers(http, unlike_server, request_)
    first, second = (safetensors.torch.load(answer.content)["x"] for answer in (ours, theirs))
    assert 0 < (first - second).abs().max() < 1e-5
    assert ours.headers["etag"] != theirs.headers["etag"]
