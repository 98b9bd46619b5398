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
def unlike_server():
    """A replica whose CPU seems to differ, so that torch's generator may give other bytes."""
    with running(env={"ATEN_CPU_CAPABILITY": "default"}) as started:
        yield started
