"""The chart's Job writing to a claim, through the life of one release."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.cluster.guide import follow
from tests.cluster.models import write_config
from tests.cluster.parts import exit_codes, files_in, running_pod, succeeds

pytestmark = pytest.mark.cluster

CLAIM = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "weights"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
}
SPEC = {
    "seed": 3,
    "tensors": [{"name": f"w{i}", "op": "randn", "shape": [200, 1000]} for i in range(6)],
}


def job_in(namespace):
    (job,) = namespace.get("jobs")["items"]
    assert job["status"]["completedIndexes"] == "0-3"
    return job["metadata"]["uid"]


def upgrade(namespace, **values):
    done = namespace.helm("upgrade", "weights", "--reuse-values", **values)
    assert done.returncode == 0, done.stderr + namespace.report()


def evict(namespace, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    route = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
    namespace.kubectl("create", "--raw", route, "--filename", "-", input=json.dumps(eviction))


def served(url, repository):
    with httpx.Client(base_url=f"{url}/hub", follow_redirects=True, trust_env=False) as http:
        names = [
            each["rfilename"] for each in http.get(f"api/models/{repository}").json()["siblings"]
        ]
        return {name: http.get(f"{repository}/resolve/main/{name}").content for name in names}


def test_a_release_writes_from_a_spec_and_from_a_folder_and_then_serves_both(namespace, subtests):
    folder = namespace.folder
    (folder / "spec.json").write_text(json.dumps(SPEC))
    namespace.create(CLAIM)
    follow(namespace, "To a claim", SHARD_SIZE="1MB")
    first = job_in(namespace)

    with subtests.test("the same Job can be run again"):
        follow(namespace, "Failures and changes")
        assert job_in(namespace) != first

    with subtests.test("an upgrade replaces a changed Job, and an eviction needs no retry"):
        config = write_config(folder)
        succeeds("twin", config, "-o", folder / "specs", "--specs", "--max-shard-size", "500KB")
        namespace.kubectl("create", "configmap", "specs", "--from-file=specs")
        job = {"source": "/config", "configMapName": "specs", "output": "/claim/twins/second"}
        with ThreadPoolExecutor() as pool:
            upgraded = pool.submit(upgrade, namespace, job=job | {"options": [], "retries": 0})
            evict(namespace, running_pod(namespace, 2, upgraded))
            upgraded.result()
        # The evicted pod is gone, so part 2's is its successor.
        assert exit_codes(namespace) == {part: [0] for part in range(4)}
    second = job_in(namespace)

    with subtests.test("an upgrade that adds a server leaves the Job alone"):
        repos = {"volume": {"persistentVolumeClaim": {"claimName": "weights"}}}
        upgrade(namespace, server={"enabled": True}, auth={"allowAnonymous": True}, repos=repos)
        assert job_in(namespace) == second
        selector = namespace.get("service/weights-tensorwell")["spec"]["selector"]
        assert len(namespace.pods(",".join(map("=".join, selector.items())))) == 1

    url = namespace.wait_for_service("weights-tensorwell")
    succeeds("make", folder / "spec.json", "-o", folder / "first", "--max-shard-size", "1MB")
    succeeds("make", folder / "specs", "-o", folder / "second")
    for name in ("first", "second"):
        assert served(url, f"twins/{name}") == files_in(folder / name)
