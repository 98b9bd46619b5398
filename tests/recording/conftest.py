import json

import pytest
import torch

from tensorwell import load, record
from tensorwell_app.local import Local


def raw(tensor):
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    return flat.copy_(tensor.detach().reshape(-1)).view(torch.uint8).numpy().tobytes()


def described(tensors):
    return {name: (t.dtype, tuple(t.shape), raw(t)) for name, t in tensors.items()}


@pytest.fixture(scope="session")
def local():
    return Local()


@pytest.fixture(scope="session")
def assert_same(tmp_path_factory):
    """Compares a file with a second build, which plain torch makes with nothing watching."""
    path = tmp_path_factory.mktemp("recording") / "made.safetensors"

    def compare(file, build, seed=0):
        torch.manual_seed(seed)
        built = build()
        expected = built.state_dict() if isinstance(built, torch.nn.Module) else built
        if isinstance(built, torch.Tensor):
            expected = {"output": built}
        elif isinstance(built, tuple | list):
            expected = {str(place): tensor for place, tensor in enumerate(built)}
        path.write_bytes(file)
        assert described(load(path).torch()) == described(expected)

    return compare


@pytest.fixture(scope="session")
def recorded(local, assert_same):
    """Records, checks the request's file against torch, and gives the specs by name."""

    def specs_of(build, seed=0):
        request = json.loads(json.dumps(record(build, seed), allow_nan=False))
        assert_same(b"".join(local.read(local.plan(request))), build, seed)
        return {spec["name"]: spec for spec in request["tensors"]}

    return specs_of
