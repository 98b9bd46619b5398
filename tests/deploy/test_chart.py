"""What Helm makes of the chart, where a one-node cluster with no GPU cannot show it."""

import json
import os

import kubernetes_validate
import pytest
import yaml

from tensorwell import __version__
from tensorwell_app.settings import Settings
from tests.deploy.chart import CHART, container_of, environment_of, helm, pod_of, rendered

pytestmark = pytest.mark.deploy

EVERYTHING = {
    "image": {"repository": "registry.example/tensorwell", "tag": "1", "pullSecrets": ["pull"]},
    "gpu": {"runtimeClassName": "nvidia"},
    "service": {"type": "LoadBalancer", "annotations": {"a": "b"}},
    "ingress": {
        "enabled": True,
        "className": "nginx",
        "host": "tensors.example",
        "tlsSecretName": "tls",
        "annotations": {"nginx.ingress.kubernetes.io/proxy-read-timeout": "900"},
    },
    "httpRoute": {"enabled": True, "parentRefs": [{"name": "public"}], "hostnames": ["a.example"]},
    "autoscaling": {"enabled": True, "targetStreams": 16},
    "podMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "repos": {"volume": {"persistentVolumeClaim": {"claimName": "twins"}}, "subPath": "hub"},
    "podAnnotations": {"a": "b"},
    "nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-L4"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
}
LEAST = {
    "gpu": {"enabled": False},
    "auth": {"allowAnonymous": True},
    "disruptionBudget": {"enabled": False},
}
each_configuration = pytest.mark.parametrize(
    "values", [{}, EVERYTHING, LEAST], ids=["default", "everything", "least"]
)


@each_configuration
def test_the_chart_passes_lint(values):
    done = helm("lint", "--strict", **values)
    assert done.returncode == 0, done.stdout + done.stderr


@each_configuration
@pytest.mark.parametrize("version", ["1.25", "1.37"])
def test_objects_fit_the_strict_schemas_of_kubernetes(values, version):
    objects = rendered(**values)
    for kind in ("PodMonitor", "HTTPRoute"):  # Custom resources, for which it has no schema.
        objects.pop(kind, None)
    for found in objects.values():
        assert kubernetes_validate.validate(found, version, strict=True) == version


def test_optional_objects_come_only_when_asked_for():
    least = {"Deployment", "Service"}
    assert set(rendered(**LEAST)) == least
    assert set(rendered()) == least | {"PodDisruptionBudget"}
    optional = {"PodDisruptionBudget", "Ingress", "HorizontalPodAutoscaler", "PodMonitor"}
    assert set(rendered(**EVERYTHING)) == least | optional | {"HTTPRoute"}


def test_without_the_server_a_release_is_only_its_job():
    job = {"enabled": True, "source": "hf://a/b", "output": "s3://c"}
    alone = {"server": {"enabled": False}, "auth": {"secretName": ""}, "job": job}
    assert set(rendered(**EVERYTHING | alone)) == {"Job"}


def test_the_default_tag_is_the_projects_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__
    assert container_of(rendered())["image"] == f"tensorwell:{__version__}"


def test_each_replica_holds_one_gpu_and_must_use_it():
    objects = rendered(replicas=8)
    assert objects["Deployment"]["spec"]["replicas"] == 8
    assert container_of(objects)["resources"]["limits"] == {"memory": "8Gi", "nvidia.com/gpu": 1}
    assert environment_of(objects)["TENSORWELL_DEVICE"] == "cuda"
    assert [each["key"] for each in pod_of(objects)["tolerations"]] == ["nvidia.com/gpu"]


def test_without_a_gpu_nothing_asks_for_one():
    objects = rendered(gpu={"enabled": False, "runtimeClassName": "nvidia"})
    assert "nvidia" not in json.dumps(objects)
    assert environment_of(objects)["TENSORWELL_DEVICE"] == "cpu"


def test_an_upgrade_needs_no_spare_gpu_and_a_drain_takes_one_pod_at_a_time():
    objects = rendered()
    assert objects["Deployment"]["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
    assert objects["PodDisruptionBudget"]["spec"]["maxUnavailable"] == 1


def test_no_service_link_reaches_the_settings():
    assert pod_of(rendered())["enableServiceLinks"] is False


def test_the_pods_grace_period_outlasts_the_drain_and_the_streams():
    objects = rendered(settings={"drain_delay_seconds": 20, "grace_seconds": 600})
    assert pod_of(objects)["terminationGracePeriodSeconds"] > 620


def test_keys_come_from_a_secret():
    env = environment_of(rendered(auth={"secretName": "mine"}))
    assert env["TENSORWELL_API_KEYS"] == {"name": "mine", "key": "api-keys"}
    assert "TENSORWELL_ALLOW_ANONYMOUS" not in env


def test_an_anonymous_server_reads_no_secret():
    objects = rendered(auth={"allowAnonymous": True}, podMonitor={"enabled": True})
    assert environment_of(objects)["TENSORWELL_ALLOW_ANONYMOUS"] == "true"
    assert "tensorwell-keys" not in json.dumps(objects)


def test_an_anonymous_server_answers_to_the_names_of_its_service_and_routes(monkeypatch):
    routes = {name: EVERYTHING[name] for name in ("ingress", "httpRoute")}
    objects = rendered("a", settings={"allowed_hosts": ["*.mine.example"]}, **routes, **LEAST)
    names = [entry["name"] for entry in container_of(objects)["env"]]
    assert names.count("TENSORWELL_ALLOWED_HOSTS") == 1
    service = objects["Service"]["metadata"]
    full = f"{service['name']}.{service['namespace']}"
    own = [service["name"], full, f"{full}.svc", f"{full}.svc.cluster.local"]
    monkeypatch.setattr(os, "environ", environment_of(objects))
    assert Settings().allowed_hosts == [*own, "tensors.example", "a.example", "*.mine.example"]


def test_the_server_accepts_the_key_that_prometheus_sends():
    objects = rendered(podMonitor={"enabled": True})
    env = environment_of(objects)
    (endpoint,) = objects["PodMonitor"]["spec"]["podMetricsEndpoints"]
    assert env["METRICS_KEY"] == endpoint["authorization"]["credentials"]
    assert env["TENSORWELL_API_KEYS"] == "$(API_KEYS),$(METRICS_KEY)"
    # Kubernetes expands only the variables that come earlier.
    assert {"API_KEYS", "METRICS_KEY"} <= set(list(env)[: list(env).index("TENSORWELL_API_KEYS")])


def test_the_ingress_streams_and_waits_and_takes_the_operators_annotations():
    def annotations(**extra):
        ingress = rendered(ingress={"enabled": True, "host": "a.example", **extra})["Ingress"]
        return {k.split("/")[1]: v for k, v in ingress["metadata"]["annotations"].items()}

    own = {
        "proxy-buffering": "off",
        "proxy-request-buffering": "off",
        "proxy-body-size": "0",
        "proxy-read-timeout": "300",
    }
    assert annotations() == own
    theirs = EVERYTHING["ingress"]["annotations"]
    assert annotations(annotations=theirs) == own | {"proxy-read-timeout": "900"}


def test_the_route_leads_to_the_service_and_lets_a_download_take_any_time():
    route = rendered(httpRoute=EVERYTHING["httpRoute"], service={"port": 81})["HTTPRoute"]
    rule = {"backendRefs": [{"name": "tensorwell", "port": 81}], "timeouts": {"request": "0s"}}
    assert route["spec"] == {
        "parentRefs": [{"name": "public"}],
        "hostnames": ["a.example"],
        "rules": [rule],
    }


def test_the_server_keeps_an_idle_connection_for_longer_than_envoy():
    assert int(environment_of(rendered())["TENSORWELL_KEEP_ALIVE_SECONDS"]) > 3600


def test_an_upgrade_may_reuse_the_values_of_an_older_chart():
    later = {"settings": {"keep_alive_seconds": None}, "repos": {"configMaps": None}}
    assert set(rendered(httpRoute=None, server=None, job=None, **later)) == set(rendered())


def test_the_autoscaler_alone_sets_the_number_of_replicas():
    objects = rendered(**EVERYTHING)
    assert "replicas" not in objects["Deployment"]["spec"]
    cpu, streams = objects["HorizontalPodAutoscaler"]["spec"]["metrics"]
    assert cpu["resource"]["target"]["averageUtilization"] == 75
    assert streams["pods"]["metric"]["name"] == "tensorwell_streams"
    assert streams["pods"]["target"]["averageValue"] == "16"


@pytest.mark.parametrize("release", ["tensorwell", "staging", "r" * 53])
def test_objects_refer_to_each_other(release):
    objects = rendered(release, **EVERYTHING)
    (name,) = {found["metadata"]["name"] for found in objects.values()}
    assert len(name) <= 63
    labels = objects["Deployment"]["spec"]["template"]["metadata"]["labels"]
    assert objects["Service"]["spec"]["selector"].items() <= labels.items()
    for kind in ("Deployment", "PodDisruptionBudget", "PodMonitor"):
        assert objects[kind]["spec"]["selector"]["matchLabels"].items() <= labels.items()
    assert objects["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]["name"] == name
    (path,) = objects["Ingress"]["spec"]["rules"][0]["http"]["paths"]
    (port,) = objects["Service"]["spec"]["ports"]
    assert path["backend"]["service"] == {"name": name, "port": {"name": port["name"]}}
    default_port = Settings.model_fields["port"].default
    assert container_of(objects)["ports"] == [
        {"name": port["targetPort"], "containerPort": default_port}
    ]


def test_a_volume_of_repositories_is_mounted_read_only_from_its_sub_path():
    mount = {"name": "repos", "mountPath": "/repos", "readOnly": True, "subPath": "hub"}
    assert mount in container_of(rendered(repos=EVERYTHING["repos"]))["volumeMounts"]


def test_every_setting_of_the_server_can_be_set():
    schema = json.loads((CHART / "values.schema.json").read_text())
    set_by_the_chart = {"host", "port", "device", "api_keys", "allow_anonymous", "repos"}
    offered = set(schema["properties"]["settings"]["properties"])
    assert offered == set(Settings.model_fields) - set_by_the_chart


def test_the_server_reads_settings_as_they_were_given(monkeypatch):
    given = {
        "max_generated_bytes": 2**42,
        "stall_seconds": 0.5,
        "cors_origins": ["https://a.example", "https://b.example"],
        "repos_keep_names": True,
        "log_level": "debug",
        "drain_delay_seconds": 0,
    }
    monkeypatch.setattr(os, "environ", environment_of(rendered(settings=given, **LEAST)))
    assert Settings().model_dump(include=set(given)) == given


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"replicaCount": 2}, "replicaCount"),
        ({"replicas": -1}, "replicas"),
        ({"image": {"repository": ""}}, "repository"),
        ({"auth": {"secretName": ""}}, "auth.secretName is empty"),
        ({"settings": {"max_stream": 8}}, "max_stream"),
        ({"settings": {"max_body_bytes": "16Mi"}}, "max_body_bytes"),
        ({"settings": {"allowed_hosts": ["a.example:80"]}}, "allowed_hosts"),
        ({"settings": {"api_keys": "in-the-clear"}}, "api_keys"),
        ({"resources": {"limits": {"memory": "8GB"}}}, "memory"),
        ({"resources": {"limits": {"nvidia.com/gpu": 2}}}, "set replicas instead"),
        ({"rollingUpdate": {"maxUnavailable": 0}}, "both 0"),
        ({"repos": {"volume": {"claimName": "twins"}}}, "claimName"),
        ({"repos": {"subPath": "hub"}}, "repos.volume is empty"),
        ({"repos": {"configMaps": {"llama": "a"}}}, "llama"),
        ({"repos": {"configMaps": {"a/b": "c"}, "volume": {"nfs": {}}}}, "use one of them"),
        ({"server": {"enabled": False}}, "nothing to install"),
        ({"httpRoute": {"enabled": True}}, "httpRoute.parentRefs is empty"),
        ({"httpRoute": {"hostnames": ["https://a.example"]}}, "hostnames"),
        ({"ingress": {"enabled": True}}, "ingress.host is empty"),
        ({"ingress": {"enabled": True, "host": "https://a.example"}}, "host"),
        ({"autoscaling": {"enabled": True, "minReplicas": 5}}, "minReplicas is more than"),
        ({"autoscaling": {"enabled": True, "targetCpuPercent": 0}}, "has no target"),
    ],
)
def test_bad_values_are_refused_by_name(values, cause):
    done = helm("template", **values)
    assert done.returncode != 0
    assert cause in done.stderr
