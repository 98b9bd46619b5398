"""A namespace of the tests' own, and the commands that act in it."""

import json
import os
import secrets
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from tests.support.server import ROOT, environment

PATIENCE = 600
# A container cannot send SIGKILL to its first process, but the kernel does at a limit of CPU time.
SIGKILL = "prlimit --pid 1 --cpu=1"


@dataclass
class Namespace:
    name: str
    folder: Path
    """Where commands run. It stands for the root of a clone."""
    env: dict = field(repr=False)

    def attempt(self, *command, input="", **env):
        """Output goes to files, since a command may leave a process, which is then ended."""
        with (
            tempfile.TemporaryFile("w+") as stdout,
            tempfile.TemporaryFile("w+") as stderr,
            subprocess.Popen(
                command,
                **{"stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr},
                cwd=self.folder,
                env=self.env | env,
                process_group=0,
            ) as process,
        ):
            try:
                process.communicate(input.encode(), timeout=PATIENCE)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            stdout.seek(0), stderr.seek(0)
            return subprocess.CompletedProcess(
                command, process.returncode, stdout.read(), stderr.read()
            )

    def run(self, *command, **options):
        done = self.attempt(*command, **options)
        assert done.returncode == 0, f"{done.stdout}{done.stderr}\n{self.report()}"
        return done.stdout

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options)

    def create(self, manifest):
        self.kubectl("create", "--filename", "-", input=json.dumps(manifest))

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output", "json"))

    def pods(self, selector):
        return self.get("pods", "--selector", selector)["items"]

    def helm(self, action, release, *options, **values):
        """Installs or upgrades, and waits for the result, which may be a failure."""
        return self.attempt(
            *("helm", action, release, "deploy/helm/tensorwell", *options),
            *("--values", "cluster.yaml", "--values", "-", "--wait", "--wait-for-jobs"),
            input=json.dumps(values),
        )

    def wait_for_service(self, name):
        """Gives its URL once it answers, which is a moment after its pod is ready."""
        spec = self.get("service", name)["spec"]
        url = f"http://{spec['clusterIP']}:{spec['ports'][0]['port']}"

        def answers():
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return httpx.get(f"{url}/readyz", trust_env=False).is_success

        self.wait_for(answers, f"this machine cannot reach the Service at {url}", seconds=60)
        return url

    def wait_for(self, condition, failure="it never happened", seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"{failure}\n{self.report()}"
            time.sleep(0.5)
        return result

    def report(self):
        logs = ("logs", "--selector", "app.kubernetes.io/name", "--prefix")
        asked = [("get", "pods"), ("events", "--types", "Warning"), logs]
        return "".join(self.attempt("kubectl", *words).stdout for words in asked)


def name_of(found):
    return found["metadata"]["name"]


@contextmanager
def own_namespace(kubeconfig, context, folder):
    """Commands get a context of their own, laid over the user's file, which is only read."""
    name = f"tensorwell-test-{secrets.token_hex(4)}"
    # Helm has variables that would outrank the context.
    env = {key: value for key, value in environment().items() if not key.startswith("HELM_")}
    env |= {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(folder / "cache")}
    namespace = Namespace(name, folder, env)
    listed = namespace.attempt("kubectl", "config", "view", "--output", "json").stdout or "{}"
    contexts = {each["name"]: each["context"] for each in json.loads(listed).get("contexts") or []}
    assert context in contexts, f"{kubeconfig} has no context {context!r}"
    own = {"name": name, "context": contexts[context] | {"namespace": name}}
    (folder / "context.json").write_text(json.dumps({"current-context": name, "contexts": [own]}))
    env["KUBECONFIG"] = f"{folder / 'context.json'}{os.pathsep}{kubeconfig}"
    (folder / "deploy").symlink_to(ROOT / "deploy")

    metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    namespace.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    try:
        yield namespace
    finally:
        namespace.kubectl("delete", "namespace", name, "--wait=false")
