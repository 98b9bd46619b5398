import pytest

from tensorwell_app.local import Local


@pytest.fixture(scope="session")
def local():
    return Local()
