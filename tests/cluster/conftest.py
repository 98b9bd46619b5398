import base64
import json
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.cluster.guide import follow
from tests.cluster.models import write_config
from tests.cluster.namespace import Namespace, name_of, own_namespace

SERVER = "app.kubernetes.io/name=tensorwell"
# Small enough that a server and four parts fit on two cores.
REQUESTS = {"requests": {"cpu": "100m", "memory": "512Mi"}}
# A new pod then waits for the old one to end, as it would for a node's only GPU.
ONE_TO_A_NODE = {
    "topologyKey": "kubernetes.io/hostname",
    "labelSelector": {"matchLabels": dict([SERVER.split("=")])},
}


def pytest_addoption(parser):
    for name in ("kubeconfig", "context", "image"):
        parser.addoption(f"--{name}", help="see docs/deployment.md")


@pytest.fixture(scope="session")
def image(pytestconfig):
    reference = pytestconfig.getoption("image") or pytest.exit("use `make test-cluster`", 2)
    if ":" not in reference.rpartition("/")[2]:
        pytest.exit(f"--image {reference} has no tag", 2)
    return reference


@pytest.fixture(scope="session")
def new_namespace(pytestconfig, tmp_path_factory, image):
    kubeconfig, context = map(pytestconfig.getoption, ("kubeconfig", "context"))
    if not (kubeconfig and context):
        pytest.exit("--image needs --kubeconfig and --context", 2)
    repository, _, tag = image.rpartition(":")
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [ONE_TO_A_NODE]}
    values = {
        "image": {"repository": repository, "tag": tag},
        "gpu": {"enabled": False},
        "resources": REQUESTS,
        "affinity": {"podAntiAffinity": apart},
        "job": {"resources": REQUESTS},
    }

    @contextmanager
    def new():
        folder = tmp_path_factory.mktemp("clone")
        (folder / "cluster.yaml").write_text(json.dumps(values))
        with own_namespace(Path(kubeconfig).resolve(), context, folder) as namespace:
            yield namespace

    return new


@pytest.fixture
def namespace(new_namespace):
    with new_namespace() as made:
        yield made


@dataclass
class Release:
    namespace: Namespace
    url: str
    key: str
    http: httpx.Client

    def pods(self):
        return [*map(name_of, self.namespace.pods(SERVER))]

    def in_pod(self, *command, **options):
        target = ("--stdin", "deployment/tensorwell", "--")
        return self.namespace.attempt("kubectl", "exec", *target, *command, **options)


@pytest.fixture(scope="session")
def release(new_namespace):
    """The server, installed as the guide says."""
    with new_namespace() as namespace:
        assert '"default_device":"cpu"' in follow(namespace, "Installing the server")
        key = base64.b64decode(namespace.get("secret/tensorwell-keys")["data"]["api-keys"]).decode()
        url = namespace.wait_for_service("tensorwell")
        headers = {"Authorization": f"Bearer {key}", "Connection": "close"}
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as http:
            yield Release(namespace, url, key, http)


@pytest.fixture(scope="session")
def hub(release):
    """The variables of a Hugging Face client, once the server has `twins/llama` in a ConfigMap."""
    write_config(release.namespace.folder)
    follow(release.namespace, "Repositories")
    release.namespace.wait_for_service("tensorwell")
    return {"HF_ENDPOINT": f"{release.url}/hub", "HF_TOKEN": release.key}
