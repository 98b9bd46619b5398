"""Rendering the Helm chart."""

import json
import subprocess

import yaml

from tests.support.server import ROOT

CHART = ROOT / "deploy/helm/tensorwell"


def helm(*arguments, **values):
    command = ["helm", *arguments, CHART, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def rendered(release="tensorwell", **values):
    """The chart's objects, by kind."""
    done = helm("template", release, **values)
    assert done.returncode == 0, done.stderr
    return {found["kind"]: found for found in yaml.safe_load_all(done.stdout) if found}


def pod_of(objects, kind="Deployment"):
    return objects[kind]["spec"]["template"]["spec"]


def container_of(objects, kind="Deployment"):
    (container,) = pod_of(objects, kind)["containers"]
    return container


def environment_of(objects):
    """Each variable's value, or the Secret's entry that holds it."""
    return {
        entry["name"]: entry["value"] if "value" in entry else entry["valueFrom"]["secretKeyRef"]
        for entry in container_of(objects)["env"]
    }
