"""A file of `main` is sent from its commit, so that no resume mixes two versions."""

import shutil
import subprocess
from types import SimpleNamespace

import httpx
import pytest
from huggingface_hub import errors, hf_hub_download

from tests.support.command import tensorwell
from tests.support.files import one
from tests.support.proxy import cutting

MIB = 2**20
SPEC = "model.safetensors.spec.json"
LARGE = {"seed": 1, "rng": "portable", **one("rand", shape=[4 * MIB])}


@pytest.mark.parametrize("method", ["GET", "HEAD"])
@pytest.mark.parametrize("route", ["resolve/main", "resolve/HEAD", "raw/main"])
def test_a_branch_leads_to_its_commit_even_behind_a_prefix(hub, api, repo, method, route):
    repo.write("a b/é#1%.txt", b"text")
    path = "a%20b/%C3%A9%231%25.txt"
    url = f"/hub/{repo.id}/{route}/{path}"
    answer = hub.http.request(method, url, follow_redirects=False)
    assert answer.status_code == 307
    for base in (hub.url, f"{hub.url}/prefix"):
        target = httpx.URL(base + url).join(answer.headers["location"])
        assert target == base + repo.url(path, api.model_info(repo.id).sha)


def test_a_download_does_not_resume_into_a_changed_file(hub, api, repo, tmp_path, monkeypatch):
    repo.write(SPEC, LARGE)
    # The client sleeps between the cut and the resume.
    editing = SimpleNamespace(sleep=lambda _: repo.write(SPEC, {**LARGE, "seed": 2}))
    monkeypatch.setattr("huggingface_hub.file_download.time", editing)
    with cutting([hub.port], [12 * MIB]) as proxy:
        through = {"endpoint": f"{proxy.url}/hub", "token": api.token, "cache_dir": tmp_path}
        with pytest.raises(errors.RevisionNotFoundError):
            hf_hub_download(repo.id, "model.safetensors", **through)
    assert proxy.made == [12 * MIB]
    assert not [*tmp_path.rglob("model.safetensors")]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_follows_with_its_key_and_its_range(hub, api, repo, tmp_path):
    repo.write("file", b"0123456789")
    (output := tmp_path / "file").write_bytes(b"abcd")
    key, url = f"Authorization: Bearer {api.token}", hub.url + repo.url("file")
    subprocess.run(["curl", "-fsSL", "-H", key, "-C", "-", "-o", output, url], check=True)
    assert output.read_bytes() == b"abcd456789"


def test_our_reader_opens_a_repository_with_its_key(endpoint, repo):
    repo.write(SPEC, LARGE)
    done = tensorwell("check", f"hf://{repo.id}", "--against", repo.folder)
    assert done.returncode == 0, done.stderr
