"""Each release's links and specs, made on torch 2.16.0+cu132 with AVX2. Never regenerate them."""

import hashlib
import json
import sys
from pathlib import Path

import pytest
import torch

import tensorwell as tw
from tests.support.server import running

HERE = Path(__file__).parent
FILES = [
    {**stored, "id": f"{path.parent.name} {stored['why']}"}
    for path in sorted(HERE.glob("*/files.json"))
    for stored in json.loads(path.read_bytes())
]
SHARDS = json.loads((HERE / "45b39dd/shards.json").read_bytes())
CORRECTED = {"45b39dd linspace", "cb4ce1b a diffusion schedule", "cb4ce1b a float64 near a tie"}
"""Their specs now give torch's bytes under a new ETag, and their old ETags give the old bytes."""
SAME_TORCH = torch.__version__.startswith("2.16.") and torch.backends.cpu.get_cpu_capability() in (
    "AVX2",
    "AVX512",
)
same_torch = pytest.mark.skipif(not SAME_TORCH, reason="this torch draws other numbers than 2.16")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


@pytest.mark.parametrize("stored", FILES, ids=lambda stored: stored["id"])
def test_a_stored_link_and_spec_give_their_old_bytes(http, stored):
    linked = http.get(stored["url"])
    if not SAME_TORCH and stored["why"].startswith("torch") and linked.status_code == 409:
        return  # Another torch may refuse a link, but must never give other bytes for it.
    request = {**stored["request"], "device": "cpu"}
    resumed = http.post("/v1/tensors", params={"etag": stored["etag"]}, json=request)
    posted = http.post("/v1/tensors", json=request)
    for response in (linked, resumed) if stored["id"] in CORRECTED else (linked, resumed, posted):
        assert sha256(response.content) == stored["sha256"]
        assert response.headers["etag"] == f'"{stored["etag"]}"'
    assert (posted.headers["etag"] != linked.headers["etag"]) == (stored["id"] in CORRECTED)


@pytest.mark.parametrize("stored", FILES, ids=lambda stored: stored["id"])
def test_a_resolved_request_has_gained_no_field(http, stored):
    resolved = http.post("/v1/plan", json={**stored["request"], "device": "cpu"}).json()["request"]
    text = json.dumps(resolved, separators=(",", ":"), ensure_ascii=False)
    assert sha256(text.encode())[:16] == stored["resolved"]


@same_torch
def test_shards_have_their_old_bytes(client, tmp_path):
    tw.make(SHARDS["request"], tmp_path, using=client, max_shard_size=SHARDS["max_shard_size"])
    assert {path.name: sha256(path.read_bytes()) for path in tmp_path.glob("model*")} == SHARDS[
        "sha256"
    ]


@same_torch
@pytest.mark.parametrize(("platform", "url"), SHARDS["urls"].items(), ids=SHARDS["urls"])
def test_a_link_from_another_build_opens_if_that_build_draws_the_same(http, platform, url):
    response, etag = http.get(url), url.split(".")[-2]
    if "AVX" not in platform:
        assert response.json()["code"] == "file_changed"
        return
    assert response.headers["etag"] == f'"{etag}"'
    resumed = http.post(f"/v1/tensors?offset=9&etag={etag}", json=SHARDS["request"])
    assert (resumed.content, resumed.headers["etag"]) == (response.content[9:], f'"{etag}"')
    assert response.content == http.post("/v1/tensors", json=SHARDS["request"]).content


@same_torch
def test_links_open_when_torch_has_another_version_and_the_same_numbers():
    disguise = "import torch; torch.__version__ = '2.99.0'; import tensorwell.__main__"
    with running([sys.executable, "-c", disguise, "serve"]) as upgraded:
        assert "2.99.0" in upgraded.http.get("/v1/info").json()["platforms"]["cpu"]
        for stored in FILES:
            assert sha256(upgraded.http.get(stored["url"]).content) == stored["sha256"]


@same_torch
def test_a_rerun_keeps_shards_that_another_build_made(client, tmp_path):
    options = {"using": client, "max_shard_size": SHARDS["max_shard_size"]}
    other = SHARDS["urls"]["torch 2.16.0+cpu, x86_64 AVX512"].split(".")[-2]
    tw.make(SHARDS["request"], tmp_path, **options)
    *kept, lost = shards = sorted(tmp_path.glob("model-*"))
    for path in shards:
        path.write_bytes(path.read_bytes().replace(SHARDS["etag"].encode(), other.encode()))
    before, inodes = [path.read_bytes() for path in shards], [path.stat().st_ino for path in kept]
    lost.unlink()
    tw.make(SHARDS["request"], tmp_path, **options)
    assert [path.read_bytes() for path in shards] == before
    assert [path.stat().st_ino for path in kept] == inodes
