"""Hugging Face's JavaScript client, pointed at the server."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.files import one

pytestmark = pytest.mark.hub

PACKAGE = "@huggingface/hub@2.17.11"
SPEC = "model.safetensors.spec.json"
SMALL = {"seed": 1, "rng": "portable", **one("randn", shape=[8, 4])}
STORED = {"config.json": b"{}", "a b/é#1%.txt": b"text", "empty": b""}


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", "--prefix", folder, *options, PACKAGE], check=True)
    return shutil.copy(Path(__file__).with_name("call.mjs"), folder)


@pytest.fixture
def call(script, api, repo):
    for path, content in {**STORED, SPEC: SMALL}.items():
        os.utime(repo.write(path, content), (10**9, 10**9))

    def call(function, **parameters):
        given = json.dumps({"repo": repo.id, "accessToken": api.token, **parameters})
        command = ["node", script, api.endpoint, function, given]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    return call


@pytest.fixture
def weights(hub):
    return hub.http.post("/v1/tensors", json=SMALL).content


def test_a_file_exists_only_if_it_is_served(call):
    for path in ("model.safetensors", *STORED):
        assert call("fileExists", path=path) is True
    assert call("fileExists", path=SPEC) is False


def test_a_model_is_described(call, api, repo):
    assert call("modelInfo", name=repo.id, additionalFields=["sha", "filePaths"]) == {
        "id": repo.id,
        "name": repo.id,
        "sha": api.model_info(repo.id).sha,
        "filePaths": sorted([*STORED, "model.safetensors"]),
        "updatedAt": "2001-09-09T01:46:40.000Z",
        "private": False,
        "gated": False,
        "downloads": 0,
        "likes": 0,
    }
    assert call("repoExists") is True
    assert call("repoExists", repo="tests/absent") is False
    assert call("whoAmI")["name"] == "tensorwell"


def test_paths_are_described_with_their_commit(call, api, repo, weights):
    file, folder = call("pathsInfo", paths=["model.safetensors", "lost", "a b"], expand=True)
    assert (file["size"], folder["type"]) == (len(weights), "directory")
    assert file["lastCommit"]["id"] == api.model_info(repo.id).sha
    assert file["lastCommit"]["date"] == "2001-09-09T01:46:40.000Z"
    assert [entry["path"] for entry in call("listFiles", path="a b")] == ["a b/é#1%.txt"]


def test_a_snapshot_holds_every_file(call, weights, tmp_path):
    folder = Path(call("snapshotDownload", cacheDir=str(tmp_path)))
    files = {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
    assert files == {**STORED, "model.safetensors": weights}


def test_one_file_is_downloaded_from_its_commit(call, api, repo, weights, tmp_path):
    path, commit = "model.safetensors", api.model_info(repo.id).sha
    assert call("downloadFile", path=path) == weights.hex()
    assert call("downloadFile", path="config.json", raw=True) == b"{}".hex()
    assert call("downloadFile", path="lost") is None
    assert call("fileDownloadInfo", path=path)["url"].endswith(f"/{commit}/{path}")
    cached = Path(call("downloadFileToCacheDir", path=path, cacheDir=str(tmp_path)))
    assert (cached.parent.name, cached.read_bytes()) == (commit, weights)


@pytest.mark.parametrize("is_sharded", [False, True], ids=["whole", "sharded"])
def test_safetensors_metadata_is_read_by_ranges(call, repo, is_sharded):
    spec = repo.write(SPEC, {**SMALL, **one("randn", name="w", shape=[2**18, 2**18])})
    if is_sharded:
        spec.rename(spec.with_name(f"first-{SPEC}"))
        index = {"weight_map": {"w": "first-model.safetensors"}}
        repo.write("model.safetensors.index.json", index)
    parsed = call("parseSafetensorsMetadata", computeParametersCount=True)
    assert (parsed["sharded"], parsed["parameterCount"]) == (is_sharded, {"F32": 2**36})
