"""Commits, ranges, limits and guards under /hub."""

import json
import os
import shutil
from contextlib import ExitStack

import httpx
import pytest

from tensorwell_app.repos.folders import MAX_ENTRIES, stored_files
from tensorwell_schemas.errors import Refusal
from tests.support.command import tensorwell
from tests.support.files import one
from tests.support.server import eventually

MIB = 2**20
SPEC = "model.safetensors.spec.json"
SMALL = {"seed": 1, "rng": "portable", **one("randn", shape=[8, 4])}


def sparse(repo, path, size):
    os.truncate(file := repo.write(path, b""), size)
    return file


@pytest.mark.parametrize("path", ["model.safetensors", "config.json"])
def test_every_file_takes_a_head_a_range_and_conditions(hub, api, repo, path):
    repo.write(SPEC, SMALL), repo.write("config.json", b'{"a": 1}')
    url = repo.url(path)
    whole, head = hub.http.get(url), hub.http.head(url)
    size, etag = len(whole.content), whole.headers["etag"]
    assert (head.headers["content-length"], head.headers["etag"]) == (str(size), etag)
    assert head.headers["x-repo-commit"] == api.model_info(repo.id).sha
    assert whole.headers["content-type"] == "application/octet-stream"
    first = hub.http.get(url, headers={"Range": "bytes=0-0"})
    assert (first.status_code, first.headers["content-range"]) == (206, f"bytes 0-0/{size}")
    assert first.headers["x-repo-commit"] == head.headers["x-repo-commit"]
    assert hub.http.get(url, headers={"Range": "bytes=3-"}).content == whole.content[3:]
    assert hub.http.get(url, headers={"If-None-Match": etag}).status_code == 304
    assert hub.http.get(url, headers={"Range": f"bytes={size}-"}).status_code == 416


def test_any_change_gives_a_new_commit_and_the_old_one_is_refused(hub, api, repo):
    repo.write(SPEC, SMALL)
    config = repo.write("config.json", b"1")

    def edit_keeping_size_and_time():
        before = config.stat()
        config.write_bytes(b"2")
        os.utime(config, ns=(before.st_atime_ns, before.st_mtime_ns))

    changes = [
        edit_keeping_size_and_time,
        lambda: repo.write(SPEC, {**SMALL, "seed": 2}),
        lambda: config.rename(repo.folder / "other.json"),
        (repo.folder / "other.json").unlink,
    ]
    for change in changes:
        pinned = repo.url("model.safetensors", api.model_info(repo.id).sha)
        assert hub.http.get(pinned).status_code == 200
        change()
        assert hub.http.get(pinned).headers["x-error-code"] == "RevisionNotFound"


@pytest.mark.parametrize("body", [b"", b"[7]", b'{"paths": "a"}', b'{"paths": [1]}', b"[" * 999])
def test_json_that_lists_no_paths_is_refused(hub, repo, body):
    url = f"/hub/api/models/{repo.id}/paths-info/main"
    refused = hub.http.post(url, content=body, headers={"Content-Type": "application/json"})
    assert refused.status_code == 422
    assert "a list `paths`" in refused.json()["detail"]


def test_a_copy_of_the_folder_has_the_same_commit(api, repo):
    repo.write(SPEC, SMALL), repo.write("config.json", b"{}")
    copy = shutil.copytree(repo.folder, repo.folder.with_name("copy"), copy_function=shutil.copy)
    (copy / SPEC).write_text(json.dumps(SMALL, indent=2), encoding="utf-8-sig")
    assert api.model_info("tests/copy").sha == api.model_info(repo.id).sha


@pytest.mark.parametrize(
    ("spec", "status", "cause"),
    [
        (b'{"tensors": [],}', 400, "remove the comma"),
        (b"", 400, "the text is empty"),
        ({**SMALL, "seed": None}, 422, "needs a seed"),
        ({**SMALL, "rng": "torch"}, 422, '"rng": "portable"'),
        (one("ones", shape=[1], dtype="é\r\nX: y"), 422, "/tensors/0/dtype"),
        (one("ones", shape=[1001], split={"size": 1}), 413, "max_tensors"),
        (b" " * (MIB + 1), 413, "max_body_bytes"),
    ],
    ids=["syntax", "empty", "unseeded", "torch", "dtype", "tensors", "body"],
)
def test_a_bad_spec_is_named_until_it_is_mended(hub, repo, spec, status, cause):
    repo.write(f"vae/{SPEC}", spec)
    refused = hub.http.get(f"/hub/api/models/{repo.id}")
    assert refused.status_code == status
    for message in (refused.json()["detail"], refused.headers["x-error-message"]):
        assert message.startswith(f"{repo.id}/vae/{SPEC}: ")
        assert cause in message
    repo.write(f"vae/{SPEC}", SMALL)
    assert hub.http.get(repo.url("vae/model.safetensors")).status_code == 200


@pytest.mark.parametrize("other", ["model.safetensors", "model.safetensors/file"])
def test_a_spec_beside_something_of_its_files_name_is_refused(hub, repo, other):
    repo.write(SPEC, SMALL), repo.write(other, b"")
    assert "both exist" in hub.http.get(repo.url("model.safetensors")).json()["detail"]


def test_only_regular_files_inside_the_folder_are_served(hub, api, repo, repos, tmp_path):
    (tmp_path / "secret").write_text("secret")
    (repos / "shared").mkdir()
    (repos / "shared/vocab").write_text("shared")
    for path in (".git/config", ".env", "line\nbreak", os.fsdecode(b"\xff"), "..data/mounted"):
        repo.write(path, b"secret")
    os.mkfifo(repo.folder / "fifo")
    served = {"vocab": "../../shared/vocab", "shared": repos / "shared", "map": "..data/mounted"}
    unserved = {
        "outside": tmp_path / "secret",
        "outer": tmp_path,
        SPEC: tmp_path / "secret",
        "git": ".git/config",
        "dangling": "absent",
        "itself": "itself",
        "past_a_loop": "itself/../outer/secret",
        "here": ".",
        "owner": "..",
        "root": "../..",
        "pipe": "fifo",
    }
    for name, target in (served | unserved).items():
        (repo.folder / name).symlink_to(target)
    assert api.list_repo_files(repo.id) == ["map", "shared/vocab", "vocab"]
    assert hub.http.get(repo.url("shared/vocab")).text == "shared"
    climbs = ["%2e%2e/%2e%2e/shared/vocab", f"/{tmp_path}/secret", "vocab%00"]
    for path in [*unserved, "outer/secret", ".git/config", ".env", "fifo", *climbs]:
        assert hub.http.get(repo.url(path)).headers["x-error-code"] == "EntryNotFound", path

    (repos / "tests/linked").symlink_to(tmp_path)
    for name in ("tests/linked", f"%2e%2e/{tmp_path.name}", "tests/%2e%2e", "shared/vocab"):
        assert hub.http.get(f"/hub/api/models/{name}").headers["x-error-code"] == "RepoNotFound"


@pytest.mark.parametrize("swapped", ["folder", "file", "fifo"])
def test_what_replaces_a_listed_file_is_not_read(repo, repos, tmp_path, swapped):
    file = repo.write("folder/file", b"public")
    (tmp_path / "file").write_text("secret")
    listed = stored_files(repos, repo.id)["folder/file"]
    file.unlink()
    if swapped == "folder":
        file.parent.rmdir()
        file.parent.symlink_to(tmp_path)
    else:
        os.mkfifo(file) if swapped == "fifo" else file.symlink_to(tmp_path / "file")
    with pytest.raises(Refusal, match="folder/file"):
        listed.read(range(6))


def test_links_that_multiply_folders_are_refused(hub, repo):
    for level in range(30):
        (repo.folder / str(level)).mkdir()
        for name in "ab":
            (repo.folder / f"{level}/{name}").symlink_to(f"../{level + 1}")
    refused = hub.http.get(f"/hub/api/models/{repo.id}")
    assert refused.status_code == 413
    assert f"limit of {MAX_ENTRIES:,}" in refused.json()["detail"]


def test_a_stored_file_that_changes_is_cut_short(hub, repo):
    file = sparse(repo, "large", 64 * MIB)
    with hub.http.stream("GET", repo.url("large")) as response:
        with file.open("r+b") as opened:
            opened.write(b"changed")
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()


def test_downloads_take_stream_slots_and_free_them_when_the_caller_leaves(hub, repo):
    repo.write(SPEC, one("ones", shape=[2**32])), repo.write("small", b"1")
    sparse(repo, "large", 64 * MIB)
    cut_short = hub.metric("tensorwell_cut_short_total")
    with ExitStack() as stack:
        for path in ("large", "model.safetensors"):
            stack.enter_context(hub.http.stream("GET", repo.url(path))).raise_for_status()
        assert hub.metric("tensorwell_streams") == 2
        for path in ("large", "model.safetensors"):
            refused = hub.http.get(repo.url(path))
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert hub.http.get(repo.url("small")).content == b"1"
    eventually(lambda: hub.metric("tensorwell_cut_short_total") == cut_short + 2)
    assert repo.id not in hub.log


def test_every_route_needs_a_key(hub, repo):
    repo.write("file", b"1")
    for url in (repo.url("file"), f"/hub/api/models/{repo.id}/tree/main", "/hub/api/whoami-v2"):
        assert hub.http.get(url).status_code == 200
        assert httpx.get(hub.url + url).status_code == 401


def test_a_server_with_no_folder_names_the_setting(http):
    refused = http.get("/hub/api/models/owner/name")
    assert (refused.status_code, refused.headers["x-error-code"]) == (404, "RepoNotFound")
    assert "start it with TENSORWELL_REPOS" in refused.json()["detail"]


def test_a_folder_that_does_not_exist_stops_the_start(tmp_path):
    done = tensorwell("serve", "--repos", tmp_path / "absent")
    assert done.returncode == 2
    assert "TENSORWELL_REPOS" in done.stderr


def test_a_download_is_named_after_its_file(hub, repo):
    repo.write('in/é "1".txt', b"text")
    disposition = hub.http.get(repo.url('in/é "1".txt')).headers["content-disposition"]
    assert disposition == "attachment; filename*=UTF-8''%C3%A9%20%221%22.txt"
