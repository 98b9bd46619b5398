"""Watching a Job's pods, and comparing what they wrote."""

from tests.cluster.namespace import name_of
from tests.support.command import tensorwell

PARTS = "app.kubernetes.io/name=tensorwell-job"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def succeeds(*arguments, **env):
    done = tensorwell(*arguments, **env)
    assert done.returncode == 0, done.stdout + done.stderr


def exit_codes(namespace):
    """For each part, the status with which each of its pods ended."""
    found = {}
    for pod in sorted(namespace.pods(PARTS), key=lambda pod: pod["metadata"]["creationTimestamp"]):
        part = int(pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"])
        for container in pod["status"].get("containerStatuses", []):
            if ended := container["state"].get("terminated"):
                found.setdefault(part, []).append(ended["exitCode"])
    return found


def running_pod(namespace, part, job):
    """Waits for it, unless the future `job` fails first."""

    def find():
        assert not job.done(), job.result()
        pods = namespace.pods(f"{PARTS},batch.kubernetes.io/job-completion-index={part}")
        return [name_of(pod) for pod in pods if pod["status"]["phase"] == "Running"]

    return namespace.wait_for(find)[0]
