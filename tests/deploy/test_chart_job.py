"""What Helm makes of the Job, where a one-node cluster with no GPU cannot show it."""

import json

import kubernetes_validate
import pytest

from tests.deploy.chart import container_of, helm, pod_of, rendered

pytestmark = pytest.mark.deploy

JOB = {"enabled": True, "source": "hf://owner/model", "output": "s3://bucket/twin"}
PLACEMENT = {
    "nodeSelector": {"pool": "batch"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
}
EVERYTHING = {
    **JOB,
    **PLACEMENT,
    **dict.fromkeys(["secretName", "configMapName", "claimName"], "1"),
    "gpu": True,
    "podAnnotations": {"a": "b"},
}


@pytest.mark.parametrize("version", ["1.29", "1.37"])
def test_the_job_fits_the_strict_schemas_of_kubernetes(version):
    job = rendered(job=EVERYTHING, image={"pullSecrets": ["pull"]})["Job"]
    assert kubernetes_validate.validate(job, version, strict=True) == version


def test_only_the_job_needs_a_cluster_that_counts_each_parts_retries():
    assert helm("template", "--kube-version", "1.25.0").returncode == 0
    assert helm("template", "--kube-version", "1.29.0-gke.1", job=JOB).returncode == 0
    assert "1.29 or later" in helm("template", "--kube-version", "1.28.9", job=JOB).stderr


def test_it_asks_for_no_gpu_and_takes_none_of_the_servers_placement():
    job = rendered(job=JOB, gpu={"runtimeClassName": "nvidia"}, **PLACEMENT)["Job"]
    assert "nvidia" not in json.dumps(job)
    assert not PLACEMENT.keys() & job["spec"]["template"]["spec"].keys()


def test_told_to_use_a_gpu_each_part_holds_one_and_must_use_it():
    gpu = {"enabled": False, "resource": "nvidia.com/mig-1g.10gb", "runtimeClassName": "nvidia"}
    objects = rendered(job=EVERYTHING, gpu=gpu)
    pod, container = pod_of(objects, "Job"), container_of(objects, "Job")
    assert container["resources"]["limits"][gpu["resource"]] == 1
    assert container["env"] == [{"name": "TENSORWELL_DEVICE", "value": "cuda"}]
    assert [each["key"] for each in pod["tolerations"]] == ["spot", "nvidia.com/gpu"]
    assert (pod["runtimeClassName"], pod["nodeSelector"]) == ("nvidia", PLACEMENT["nodeSelector"])


def test_its_pods_are_as_restricted_as_the_servers():
    objects = rendered(job=JOB | {"claimName": "weights", "fsGroup": None})
    for part_of in (pod_of, container_of):
        assert part_of(objects, "Job")["securityContext"] == part_of(objects)["securityContext"]


def test_parallelism_holds_back_some_parts():
    spec = rendered(job=JOB | {"parts": 256, "parallelism": 16})["Job"]["spec"]
    assert (spec["completions"], spec["parallelism"]) == (256, 16)


def test_a_long_release_name_leaves_room_for_a_pods_host_name():
    name = rendered("r" * 53, job=JOB)["Job"]["metadata"]["name"]
    assert len(f"{name}-99999") <= 63


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"output": ""}, "job.output must be"),
        ({"output": "/tmp/twin"}, "lost with the pods"),
        ({"output": "/claim/../tmp/twin", "claimName": "a"}, "lost with the pods"),
        ({"output": "/claim/twin"}, "job.claimName is empty"),
        ({"source": ""}, "job.source must be"),
        ({"source": "spec.json"}, "job.source must be"),
        ({"source": "/claim/specs"}, "job.claimName is empty"),
        ({"source": "/config/spec.json"}, "job.configMapName is empty"),
        ({"options": ["-o", "/tmp/twin"]}, "set job.output"),
        ({"options": ["--part=0/1"]}, "job.parts"),
        ({"options": "--tiny"}, "options"),
        ({"command": "serve"}, "command"),
        ({"parts": 0}, "parts"),
        ({"resources": {"limits": {"memory": "8GB"}}}, "memory"),
    ],
)
def test_bad_values_are_refused_by_name(values, cause):
    done = helm("template", job=JOB | values)
    assert done.returncode != 0
    assert cause in done.stderr
