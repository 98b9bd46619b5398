"""A twin is not served under its source's own name."""

import shutil

import pytest
import torch
from safetensors.torch import save

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.server import running

WEIGHTS = save({"layer.weight": torch.ones(4, 4)})


@pytest.fixture(scope="module")
def keeping(repos):
    """A second server of the same folder, which keeps names and needs no key."""
    with running(device="cpu", repos=repos, repos_keep_names=1) as started:
        yield started


@pytest.fixture
def sources(keeping, api, endpoint, repo, tmp_path):
    """Each way to name the real model, which is in `repo`."""
    repo.write("model.safetensors", WEIGHTS)
    snapshot = api.snapshot_download(repo.id, cache_dir=tmp_path / "cache")
    (tmp_path / "link").symlink_to(snapshot)
    tw.twin(snapshot, tmp_path / "first")
    return {
        "address": f"hf://{repo.id}",
        "long address": f"hf://models/{repo.id}@main/model.safetensors",
        "url": keeping.url + repo.url("model.safetensors?download=true"),
        "cache": snapshot,
        "file in the cache": f"{snapshot}/model.safetensors",
        "link to the cache": tmp_path / "link",
        "twin": tmp_path / "first",
    }


def put(twin, folder):
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(twin, folder)


@pytest.mark.parametrize("specs", [True, False], ids=["specs", "weights"])
def test_a_twin_is_refused_only_under_its_sources_name(
    hub, keeping, repo, sources, tmp_path, specs
):
    twins = {kind: tmp_path / "twins" / kind for kind in sources}
    for kind, twin in twins.items():
        tw.twin(sources[kind], twin, specs=specs)
    for kind, twin in twins.items():
        put(twin, repo.folder)
        put(twin, repo.folder.with_name("renamed"))
        for url in (repo.url("model.safetensors"), f"/hub/api/models/{repo.id}"):
            refused = hub.http.get(url)
            assert refused.status_code == 422, kind
            assert "TENSORWELL_REPOS_KEEP_NAMES" in refused.headers["x-error-message"]
            assert keeping.http.get(url, follow_redirects=True).status_code == 200
        assert hub.http.get("/hub/api/models/tests/renamed").status_code == 200
        for file in filter(lambda path: path.is_file(), twin.rglob("*")):
            assert repo.folder.name.encode() not in file.read_bytes()


def test_the_name_is_refused_in_any_case_and_for_any_part(hub, repo, sources):
    shouted = repo.folder.with_name(repo.folder.name.upper())
    tw.twin(sources["address"], shouted / "unet", specs=True)
    assert hub.http.get(f"/hub/api/models/tests/{shouted.name}").status_code == 422


def test_a_twins_weights_are_those_that_its_specs_make(hub, repo, sources, tmp_path):
    specs = repo.folder.with_name("specs")
    tw.twin(sources["address"], specs, specs=True)
    tw.twin(sources["cache"], tmp_path / "weights")
    assert tensorwell("make", specs, "-o", tmp_path / "made").returncode == 0
    weights = (tmp_path / "weights/model.safetensors").read_bytes()
    assert (tmp_path / "made/model.safetensors").read_bytes() == weights
    url = "/hub/tests/specs/resolve/main/model.safetensors"
    assert hub.http.get(url).content == weights
