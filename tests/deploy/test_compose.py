"""The Compose files, as Compose itself reads them."""

import json
import os
import subprocess

import pytest

from tensorwell_app.settings import Settings
from tests.support.server import ROOT

pytestmark = pytest.mark.deploy


def compose(*files, **env):
    options = [word for file in files for word in ("--file", ROOT / "deploy" / file)]
    return subprocess.run(
        ["docker-compose", "--env-file", os.devnull, *options, "config", "--format", "json"],
        capture_output=True,
        text=True,
        env={"PATH": os.environ["PATH"], **env},
    )


def service_of(*overlays, **env):
    done = compose("compose.yaml", *overlays, TENSORWELL_API_KEYS="one,two", **env)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]["tensorwell"]


def test_the_service_reserves_one_gpu_and_must_use_it():
    service = service_of()
    assert service["deploy"]["resources"]["reservations"]["devices"] == [
        {"driver": "nvidia", "count": 1, "capabilities": ["gpu"]}
    ]
    assert service["environment"]["TENSORWELL_DEVICE"] == "cuda"


def test_it_builds_the_dockerfile_and_runs_it_read_only():
    service = service_of()
    assert service["build"] == {"context": str(ROOT.resolve()), "dockerfile": "Dockerfile"}
    assert service["read_only"] is True
    assert service["cap_drop"] == ["ALL"]


def test_it_waits_for_streams_before_it_kills():
    service = service_of()
    grace = float(service["environment"]["TENSORWELL_GRACE_SECONDS"])
    assert float(service["stop_grace_period"].removesuffix("s")) > grace


def test_it_is_published_on_loopback_unless_told_otherwise():
    def published(**env):
        (port,) = service_of(**env)["ports"]
        return port["host_ip"], port["published"], port["target"]

    assert published() == ("127.0.0.1", "8000", 8000)
    assert published(PUBLISH="0.0.0.0:9000") == ("0.0.0.0", "9000", 8000)


def test_keys_are_passed_on_and_required():
    assert service_of()["environment"]["TENSORWELL_API_KEYS"] == "one,two"
    done = compose("compose.yaml")
    assert done.returncode != 0
    assert "TENSORWELL_API_KEYS" in done.stderr


@pytest.mark.parametrize("more", [[], ["a.example", "b.example"]])
def test_the_server_is_told_the_services_name(more):
    env = service_of(TENSORWELL_ALLOWED_HOSTS=",".join(more))["environment"]
    settings = Settings(allowed_hosts=env["TENSORWELL_ALLOWED_HOSTS"])
    assert settings.allowed_hosts == ["tensorwell", *more]


def test_the_cpu_overlay_needs_no_gpu_and_keeps_the_memory_limit():
    service = service_of("compose.cpu.yaml", MEMORY="4g")
    assert service["deploy"]["resources"] == {"limits": {"memory": str(4 * 2**30)}}
    assert service["build"]["args"] == {"VARIANT": "cpu"}
    assert service["environment"]["TENSORWELL_DEVICE"] == "cpu"


def test_the_repos_overlay_mounts_a_folder_read_only_where_the_server_looks(tmp_path):
    service = service_of("compose.cpu.yaml", "compose.repos.yaml", TENSORWELL_REPOS=str(tmp_path))
    (mount,) = service["volumes"]
    assert (mount["source"], mount["read_only"]) == (str(tmp_path), True)
    assert service["environment"]["TENSORWELL_REPOS"] == mount["target"]
    keeping = {"TENSORWELL_REPOS": str(tmp_path), "TENSORWELL_REPOS_KEEP_NAMES": "1"}
    service = service_of("compose.repos.yaml", **keeping)
    assert service["environment"]["TENSORWELL_REPOS_KEEP_NAMES"] == "1"
    done = compose("compose.yaml", "compose.repos.yaml", TENSORWELL_API_KEYS="one")
    assert done.returncode != 0
    assert "TENSORWELL_REPOS" in done.stderr
