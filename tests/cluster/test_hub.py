"""A twin in a ConfigMap, served under /hub."""

import httpx
import pytest

from tests.cluster.parts import files_in

pytestmark = pytest.mark.cluster


def test_hugging_faces_client_gets_the_twin_of_a_local_run(release, hub, tmp_path):
    namespace = release.namespace
    env = hub | {"HF_HOME": str(tmp_path), "HF_HUB_DISABLE_UPDATE_CHECK": "1", "no_proxy": "*"}
    namespace.run("hf", "download", "twins/llama", "--local-dir", tmp_path / "served", **env)
    namespace.run("tensorwell", "make", "llama", "-o", tmp_path / "local")
    assert "model.safetensors" in files_in(tmp_path / "served")
    assert files_in(tmp_path / "served") == files_in(tmp_path / "local")


def test_it_needs_the_key(release, hub):
    url = f"{hub['HF_ENDPOINT']}/api/models/twins/llama"
    assert httpx.get(url, trust_env=False).status_code == 401
    assert release.http.get(url).status_code == 200
