"""Requests that take far longer to serve than to send, for callers who then hang up."""

import json

from tests.support.files import one
from tests.support.server import raw_post

GENERATORS = {
    "torch": {"rng": "torch", "device": "cpu"},
    "portable": {"rng": "portable", "device": "cpu"},
    "cuda": {"rng": "cuda", "gpu": "h100-sxm"},
}
FIRST = {"size": 1, "take": 0}


def posted(request, path="/v1/tensors"):
    return raw_post(path, json.dumps(request, separators=(",", ":")).encode())


def many(count, **fields):
    return {"tensors": [{"name": str(k), **fields} for k in range(count)]}


def unlike(count):
    """No two specs share a template, so each is validated."""
    return {"tensors": [{"name": str(k), "op": "rand", "shape": [k]} for k in range(count)]}


def costly():
    """Whole HTTP requests, by name."""
    # Each element of this shard is 32 MiB of draws from the next.
    sparse = one("rand", shape=[2**13 - 1, 2**23], seed=0, split={**FIRST, "dim": 1})
    return {
        "1,024 short permutations": posted(many(1024, op="randperm", n=2**18, split=FIRST)),
        "a long permutation": posted(one("randperm", n=10**8, seed=0)),
        "a sparse shard": posted(sparse),
        "a plan of 100,000 parts": posted(
            one("rand", shape=[100_000], split={"size": 1}), "/v1/plan"
        ),
        "a plan of 100,000 specs": posted(unlike(100_000), "/v1/plan"),
        "a million values": posted(one("values", values=[0.5] * 10**6)),
        **{
            f"a stream of {name} randn": posted({**fields, **one("randn", shape=[2**36])})
            for name, fields in GENERATORS.items()
        },
    }


def unhashed(repos, size):
    """A request for a repository with one sparse file of this size."""
    (folder := repos / "large/model").mkdir(parents=True)
    with (folder / "weights.bin").open("wb") as file:
        file.truncate(size)
    return b"GET /hub/api/models/large/model HTTP/1.1\r\nHost: localhost\r\n\r\n"
