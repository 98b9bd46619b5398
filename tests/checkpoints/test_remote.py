"""Reading a checkpoint from a hub or a URL: addresses, retries, tokens and what it costs."""

import functools
import http.server
import os
import shutil
import threading
import time
from email.utils import formatdate

import pytest
from huggingface_hub import constants

import tensorwell as tw
from tensorwell._storage.checkpoints import open_checkpoint, open_model
from tensorwell._web import retries
from tests.support.files import one
from tests.support.hub import COMMIT, Hub, serving
from tests.support.server import free_port

INDEX = "model.safetensors.index.json"
REQUEST = {"rng": "portable", "seed": 0, **one("rand", shape=[2**20], split={"sections": 4})}


@pytest.fixture
def hub(local, tmp_path, monkeypatch):
    """Serves four shards of 1 MiB as o/m."""
    tw.make(REQUEST, tmp_path, using=local, max_shard_size="1MiB")
    with serving(Hub(tmp_path)) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(retries, "_FIRST_WAIT", 0.0001)
        yield hub


@pytest.mark.parametrize(
    ("source", "kind", "repository", "revision"),
    [
        ("o/m/", "models", "o/m", "main"),
        ("o/m@v1.0", "models", "o/m", "v1.0"),
        ("o/m@refs/pr/1", "models", "o/m", "refs%2Fpr%2F1"),
        (f"o/m@refs/pr/1/{INDEX}", "models", "o/m", "refs%2Fpr%2F1"),
        ("o/m@refs%2Fpr%2F1", "models", "o/m", "refs%2Fpr%2F1"),
        ("models/o/m", "models", "o/m", "main"),
        ("datasets/o/m@refs/convert/x", "datasets", "o/m", "refs%2Fconvert%2Fx"),
        (f"spaces/o/m/{INDEX}", "spaces", "o/m", "main"),
    ],
)
def test_every_form_of_hub_address_opens(hub, source, kind, repository, revision):
    hub.info = f"/api/{kind}/{repository}/revision/{revision}".removesuffix("/revision/main")
    hub.resolve = f"/{kind}/{repository}/resolve/{COMMIT}".removeprefix("/models")
    assert tw.check(f"hf://{source}", REQUEST).ok


@pytest.mark.parametrize(
    "source", ["hf://", "hf://o/m@", "hf://o/m/../x", "hf://o m", "http://127.0.0.1:port"]
)
def test_a_mistyped_address_is_refused_unsent(hub, source):
    with pytest.raises(tw.TransportError, match="not a valid address"):
        tw.check(source, REQUEST)
    assert not hub.requests


@pytest.mark.parametrize(
    ("status", "headers", "cause", "tries"),
    [
        (401, {}, "private, gated or misspelt", 1),
        (404, {"X-Error-Code": "RepoNotFound"}, "no such repository", 1),
        (404, {"X-Error-Code": "RevisionNotFound"}, "no such revision", 1),
        (200, {}, "not a hub's listing", 1),
        (503, {}, "503 Service Unavailable, on the last of 9 tries", 9),
        (429, {"Retry-After": "3600"}, "try again in 3,600 seconds", 1),
        (429, {"Retry-After": formatdate(2**32, usegmt=True)}, "try again in", 1),
        (429, {"RateLimit": '"api";r=0;t=999'}, "try again in 999 seconds", 1),
    ],
)
def test_a_lasting_refusal_is_explained(hub, status, headers, cause, tries):
    hub.interfere = lambda handler: handler.answer(status, headers)
    with pytest.raises(tw.TransportError, match=cause):
        tw.check("hf://o/m", REQUEST)
    assert len(hub.requests) == tries


def test_an_address_that_never_answered_is_not_retried():
    with pytest.raises(tw.TransportError, match=r"refused$"):
        tw.check(f"http://127.0.0.1:{free_port()}/x", REQUEST)


@pytest.mark.parametrize("status", [429, 500, 503, None])
def test_each_request_may_fail_once(hub, status):
    failed = set()

    def fail_once(handler):
        if (request := (handler.path, handler.headers["Range"])) in failed:
            return False
        failed.add(request)
        return handler.answer(status, cut=0) if status else not handler.connection.shutdown(2)

    hub.interfere = fail_once
    assert tw.check("hf://o/m", hub.folder, exact=True).ok
    assert len(hub.requests) == 2 * len(failed)


def test_a_retry_waits_as_long_as_it_was_told(hub):
    times = []

    def busy_once(handler):
        times.append(time.monotonic())
        return len(times) == 1 and handler.answer(429, {"Retry-After": "1"})

    hub.interfere = busy_once
    assert tw.check("hf://o/m", REQUEST).ok
    assert times[1] - times[0] >= 1


def test_a_read_that_is_cut_again_and_again_resumes(hub):
    hub.interfere = lambda handler: "resolve" in handler.path and handler.send_file(cut=100_000)
    assert tw.check("hf://o/m", hub.folder, exact=True).ok
    assert hub.sent < 1.01 * 2**22


def test_a_file_that_changes_length_is_not_mixed_with_its_old_self(hub):
    with open_checkpoint("hf://o/m") as checkpoint:
        path, file = checkpoint.files.popitem()
        (hub.folder / path).write_bytes(bytes(2**19))
        with pytest.raises(tw.FileChangedError, match="changed while it was read"):
            file.read(2**18, 8)


def test_headers_are_read_at_once_each_in_one_small_request(hub):
    together = threading.Barrier(4, timeout=20)
    hub.interfere = lambda handler: handler.path.endswith(".safetensors") and together.wait() < 0
    with open_model("hf://o/m") as repository:
        for path, file in repository.files.items():
            assert (file.size, file.is_remote) == ((hub.folder / path).stat().st_size, True)
        assert all(file.contents().entries for file in repository.checkpoints[0].files.values())
    assert len(hub.requests) == 1 + 1 + 4  # The listing, the index and the shards.
    assert hub.sent < 2**22 / 100


def test_the_token_goes_only_to_the_hub(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "secret")
    with serving(Hub(hub.folder)) as other:
        hub.interfere = lambda handler: (
            "resolve" in handler.path
            and handler.answer(302, {"Location": other.url + handler.path})
        )
        assert tw.check("hf://o/m", f"{other.url}{other.resolve}/{INDEX}").ok
    assert {headers["Authorization"] for _, headers in hub.requests} == {"Bearer secret"}
    assert {headers["Authorization"] for _, headers in other.requests} == {None}


def test_a_listing_cannot_name_a_path_outside_its_folder(hub):
    listing = b'{"id": "o/m", "sha": "c0", "siblings": [{"rfilename": "a/../../b"}]}'
    hub.interfere = lambda handler: handler.answer(200, body=listing)
    with pytest.raises(tw.TransportError, match="outside the folder"), open_model("hf://o/m"):
        pass


@pytest.fixture
def pair(tmp_path_factory, local):
    """A file to serve, and its next version, which has the same header and size."""
    folder = tmp_path_factory.mktemp("pair")
    for name, value in (("served", 1.0), ("next", 2.0)):
        tw.make(one("full", shape=[2**19], fill_value=value, split={"sections": 2}), folder / name)
    return folder


OLD, NEW = (formatdate(seconds, usegmt=True) for seconds in (0, 1))


@pytest.mark.parametrize("address", ["hf://o/m/served", "{0.url}{0.resolve}/served"])
@pytest.mark.parametrize(
    "validators",
    [
        lambda data: {"ETag": f'"{data[-2]}"'},
        lambda data: {"ETag": f'W/"{data[-2]}"'},
        lambda data: {"Last-Modified": OLD if data[-2] else NEW},
    ],
)
def test_a_file_that_changes_between_two_ranges_is_an_error(hub, pair, address, validators):
    hub.folder, hub.validators = pair, validators
    with pytest.raises(tw.FileChangedError, match="served: the file changed while it was read"):
        check_while_it_changes(hub, address.format(hub))


@pytest.mark.parametrize("headers", [{}, {"Last-Modified": NEW}])
def test_so_it_is_on_a_server_that_cannot_name_the_version(hub, pair, headers, monkeypatch):
    monkeypatch.setattr(http.server.BaseHTTPRequestHandler, "date_time_string", lambda self: NEW)
    hub.folder, hub.validators = pair, lambda data: headers
    url = f"{hub.url}{hub.resolve}/served"
    assert tw.check(url, pair / "served", exact=True).ok
    with pytest.raises(tw.FileChangedError):
        check_while_it_changes(hub, url)


def check_while_it_changes(hub, source):
    def change(done, total):
        shutil.copy(hub.folder / "next", hub.folder / "served")

    tw.check(source, hub.folder / "next", exact=True, progress=change)


@pytest.mark.parametrize("change", [shutil.copy, os.replace])
def test_so_it_is_on_a_disk(pair, change):
    with open_checkpoint(pair / "served") as checkpoint:
        change(pair / "next", pair / "served")
        with pytest.raises(tw.FileChangedError):
            checkpoint.files["served"].read(2**20, 8)


def test_a_hub_is_read_at_the_commit_that_was_listed(hub):
    assert tw.check("hf://o/m", hub.folder, exact=True).ok
    assert all(f"/resolve/{COMMIT}/" in path for path, _ in hub.requests[1:])


def test_offline_a_hub_address_means_the_local_cache(hub, tmp_path_factory, monkeypatch):
    cache = tmp_path_factory.mktemp("cache")
    shutil.copytree(hub.folder, cache / "models--o--m/snapshots" / COMMIT)
    (cache / "models--o--m/refs").mkdir()
    (cache / "models--o--m/refs/main").write_text(COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    assert tw.check("hf://o/m", hub.folder, exact=True).ok
    with pytest.raises(tw.TransportError, match="HF_HUB_OFFLINE is set"):
        tw.check("hf://o/other", hub.folder)
    assert not hub.requests


def test_a_url_brings_its_shards_and_any_config(hub):
    for config in (None, "{}"):
        if config:
            (hub.folder / "config.json").write_text(config)
        with open_model(f"{hub.url}{hub.resolve}/{INDEX}") as repository:
            assert list(repository.files) == sorted(path.name for path in hub.folder.glob("[!.]*"))
            assert repository.checkpoints[0].config is repository.files.get("config.json")


def test_only_the_header_of_a_huge_file_is_read(client, server):
    request = {"rng": "portable", **one("rand", shape=[2**35])}
    url = server.url + client.plan(request).url
    before = server.metric("tensorwell_sent_bytes_total")
    assert tw.like(url)["tensors"][0]["shape"] == [2**35]
    assert server.metric("tensorwell_sent_bytes_total") - before < 2**16


def test_shards_are_found_on_a_web_server_that_has_no_ranges(local, tmp_path):
    tw.make(REQUEST, tmp_path, using=local, max_shard_size="1MiB")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with serving(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)) as plain:
        url = f"http://127.0.0.1:{plain.server_port}/{INDEX}"
        assert tw.like(url) == tw.like(tmp_path)
        assert tw.check(url, tmp_path, exact=True).ok


@pytest.mark.hub
def test_a_published_repository_is_listed():
    with open_model("hf://models/distilbert/distilgpt2@main") as repository:
        [checkpoint] = repository.checkpoints
        assert {"tokenizer.json", "model.safetensors"} < repository.files.keys()
        assert checkpoint.tensors["transformer.wte.weight"].entry.shape == (50257, 768)
