import json
import re

import pytest
from huggingface_hub import HfApi, constants

from tests.support.server import eventually, running

KEY = "hf_key"  # The JavaScript client sends no key without this prefix.


@pytest.fixture(scope="session")
def repos(tmp_path_factory):
    return tmp_path_factory.mktemp("repos")


@pytest.fixture(scope="session")
def hub_server(repos):
    limits = {"max_streams": 2, "max_body_bytes": 2**20, "max_tensors": 1000}
    with running(device="cpu", repos=repos, api_keys=KEY, **limits) as started:
        started.http.headers["Authorization"] = f"Bearer {KEY}"
        started.http.follow_redirects = True
        yield started


@pytest.fixture
def hub(hub_server):
    yield hub_server
    eventually(hub_server.holds_nothing)
    assert "traceback" not in hub_server.log


@pytest.fixture
def api(hub):
    return HfApi(f"{hub.url}/hub", KEY)


@pytest.fixture
def endpoint(api, monkeypatch):
    """Makes the server the default hub, which is where `hf://` leads."""
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, api.endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", api.endpoint)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("HF_TOKEN", KEY)


class Repo:
    def __init__(self, repos, name):
        self.id, self.folder = f"tests/{name}", repos / "tests" / name
        self.folder.mkdir(parents=True)

    def write(self, path, content):
        """A dict is written as JSON."""
        (file := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(json.dumps(content).encode() if isinstance(content, dict) else content)
        return file

    def url(self, path, revision="main"):
        return f"/hub/{self.id}/resolve/{revision}/{path}"


@pytest.fixture
def repo(repos, request):
    """An empty repository that only this test uses."""
    return Repo(repos, re.sub(r"[\W_]+", "_", request.node.name)[-90:].strip("_"))
