import os
import shutil

import pytest

import tensorwell
from tests.support.server import running


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")


@pytest.fixture
def card():
    """A pretend `cuda:0`, in this process."""
    from tests.support.pretend_card import SmallCard

    with SmallCard().installed() as installed:
        yield installed


@pytest.fixture(params=["pretend", pytest.param("real", marks=pytest.mark.gpu)])
def any_card(request):
    """The pretend card, and then a real one, for which this is None."""
    return request.getfixturevalue("card") if request.param == "pretend" else None


@pytest.fixture(scope="session")
def server():
    with running() as started:
        yield started


@pytest.fixture(scope="session")
def http(server):
    return server.http


@pytest.fixture(scope="session")
def client(server):
    with tensorwell.Client(server.url) as connected:
        yield connected


@pytest.fixture(scope="session")
def s3_endpoint():
    from tests.support.s3 import running_s3

    if not (shutil.which("weed") or os.environ.get("CI")):
        pytest.skip("there is no SeaweedFS (`weed`)")
    with running_s3() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """An empty folder in a bucket. The environment names that server, and no other."""
    from tests.support.s3 import BucketFolder, environment_for

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in environment_for(s3_endpoint).items():
        monkeypatch.setenv(name, value)
    return BucketFolder(s3_endpoint)


@pytest.fixture(scope="session")
def unlike_server():
    """A replica whose CPU seems to differ, so that torch's generator may give other bytes."""
    with running(env={"ATEN_CPU_CAPABILITY": "default"}) as started:
        yield started
