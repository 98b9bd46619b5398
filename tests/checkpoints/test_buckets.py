"""Reading from and writing to a real S3 server."""

import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import torch
from safetensors.torch import load

import tensorwell as tw
from tensorwell._storage import stores
from tensorwell._storage.checkpoints import open_checkpoint
from tests.support.command import tensorwell
from tests.support.files import one
from tests.support.folders import everything, shown, write
from tests.support.hub import serving
from tests.support.proxy import cutting
from tests.support.s3 import KEY, SECRET, store_at
from tests.support.server import free_port

MODEL, INDEX = "model.safetensors", "model.safetensors.index.json"
SPEC = {"seed": 0, **one("randn", shape=[4, 4], split={"sections": 2})}
LARGE = {"seed": 0, **one("rand", shape=[5 * 2**20 + 3])}
"""An upload of three pieces."""


@pytest.fixture
def source(tmp_path):
    files = {
        MODEL: {"fc.weight": torch.ones(4, 4)},
        f"ü 100%/{MODEL}": {"fc.bias": torch.ones(4)},
        "config.json": {"a": 1},
        "merges.txt": "",
    }
    return write(tmp_path / "source", files)


def failure(*arguments, spec=SPEC, **env):
    run = tensorwell(*arguments, spec=spec, **env)
    assert run.stderr.count("\n") == 1, run.stderr
    return run.returncode, run.stderr


def test_an_upload_of_several_pieces_is_torchs_tensor(bucket):
    assert tensorwell("make", "-", "-o", f"{bucket}/x.safetensors", spec=LARGE).returncode == 0
    [tensor] = load(bucket.files()["x.safetensors"]).values()
    assert torch.equal(tensor, torch.rand(len(tensor), generator=torch.Generator().manual_seed(0)))
    assert tw.check(f"{bucket}/x.safetensors", LARGE, exact=True).ok
    assert not tw.check(f"{bucket}/x.safetensors", {**LARGE, "seed": 1}, exact=True).ok


def test_a_bucket_gets_what_a_disk_would_with_the_same_records(bucket, source, tmp_path):
    for out in (bucket, tmp_path / "out"):
        tw.make(LARGE, out, max_shard_size="1GB")
    assert bucket.files() == everything(tmp_path / "out")
    files = [tw.twin(source, out) for out in (bucket, tmp_path / "out")]
    assert bucket.files() == everything(tmp_path / "out")
    assert f"{bucket}/{MODEL}" in files[0]
    assert files[0].size == sum(path.stat().st_size for path in files[1])


def test_every_reader_takes_a_bucket_as_it_takes_a_disk(bucket, source, tmp_path):
    bucket.put(everything(source))
    for command in (["like"], ["inspect", "--json"]):
        for name in ("", "/", f"/{MODEL}", "/ü 100%"):
            remote, local = (tensorwell(*command, f"{root}{name}") for root in (bucket, source))
            assert (remote.returncode, remote.stdout) == (0, local.stdout), remote.stderr
    assert tensorwell("check", bucket, "--against", source, "--exact").returncode == 0
    tw.twin(bucket, tmp_path / "remote")
    tw.twin(source, tmp_path / "local")
    assert everything(tmp_path / "remote") == everything(tmp_path / "local")


def test_specs_in_a_bucket_are_made(bucket, source, tmp_path):
    tw.twin(source, bucket, specs=True)
    tw.twin(source, tmp_path / "twin")
    assert tensorwell("make", bucket, "-o", tmp_path / "made").returncode == 0
    assert shown(everything(tmp_path / "made")) == shown(everything(tmp_path / "twin"))


def test_a_consoles_mark_for_a_folder_is_no_file(bucket, source):
    url = f"{bucket.endpoint}/{str(bucket).removeprefix('s3://')}/"
    signed = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{KEY}:{SECRET}"]
    empty = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-H", "Content-Length: 0"]
    subprocess.run(["curl", "-fsS", "-X", "PUT", *signed, *empty, url], check=True)
    tw.twin(source, bucket)
    assert tw.check(bucket, source).ok


def test_an_object_that_changes_under_a_reader_is_an_error(bucket):
    tw.make(SPEC, address := f"{bucket}/{MODEL}")
    with open_checkpoint(address) as checkpoint:
        tw.make({**SPEC, "seed": 1}, address)
        with pytest.raises(tw.FileChangedError, match=MODEL):
            checkpoint.files[MODEL].read(0, 2**20)


def test_an_upload_and_a_read_go_on_after_a_cut(bucket, monkeypatch):
    with cutting([httpx.URL(bucket.endpoint).port], [9, 9, 9]) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        tw.make(LARGE, bucket, max_shard_size="1GB")
        proxy.cuts += [3 * 2**20] * 2
        assert tw.check(bucket, LARGE, exact=True).ok
    assert len(proxy.made) > 3


@pytest.mark.parametrize("error", [KeyboardInterrupt, FileNotFoundError(2, "gone")])
@pytest.mark.parametrize("options", [{}, {"max_shard_size": "1GB"}])
def test_a_failed_upload_leaves_no_object(bucket, options, error):
    def fail(done, total):
        if done > total * 0.9:
            raise error

    with pytest.raises((KeyboardInterrupt, FileNotFoundError), match=r"^$|gone"):
        tw.make(LARGE, bucket if options else f"{bucket}/{MODEL}", progress=fail, **options)
    assert bucket.files() == {}


def test_nor_an_earlier_models_index(bucket):
    def fail(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    tw.make(SPEC, bucket, max_shard_size=32)
    with pytest.raises(KeyboardInterrupt):
        tw.make({**SPEC, "seed": 1}, bucket, max_shard_size=32, progress=fail)
    assert shown(bucket.files()).keys() == {"model-00001-of-00002.safetensors"}


def test_a_rerun_keeps_the_finished_shards_and_their_seed(bucket):
    unseeded = {"tensors": SPEC["tensors"]}
    tw.make(unseeded, bucket, max_shard_size=32)
    before, made = bucket.files(), []
    for path in (INDEX, "model-00002-of-00002.safetensors"):
        bucket.remove(path)
    tw.make(unseeded, bucket, max_shard_size=32, progress=lambda _, total: made.append(total))
    assert bucket.files() == before
    assert {*made} == {len(before["model-00002-of-00002.safetensors"])}


@pytest.mark.parametrize("name", ["config.json", "pytorch_model.bin", MODEL])
def test_someone_elses_file_is_refused_until_forced(bucket, source, name):
    with pytest.raises(FileExistsError, match=name):
        tw.twin(source, bucket.put({name: b"mine"}))
    assert bucket.files() == {name: b"mine"}
    tw.twin(source, bucket, force=True)
    assert (bucket.files()[name] == b"mine") == (name == "pytorch_model.bin")


def test_a_twin_copied_from_a_disk_is_replaced_but_its_edit_is_not(bucket, source, tmp_path):
    tw.twin(source, tmp_path / "twin")
    bucket.put(everything(tmp_path / "twin") | {"config.json": b"mine"})
    with pytest.raises(FileExistsError, match=r"'config\.json' would be replaced"):
        tw.twin(source, bucket, seed=1)
    bucket.remove("config.json")
    tw.twin(source, bucket, seed=1)
    assert not tw.check(bucket, tmp_path / "twin", exact=True).ok


def test_a_source_is_never_written_over(bucket, source):
    before = bucket.put(everything(source)).files()
    for origin, out, cause in [
        (bucket, f"{bucket}/", "This is the source"),
        (bucket, f"{bucket}/twin", "inside the source"),
        (f"{bucket}/{MODEL}", bucket, "This is an input"),
    ]:
        assert cause in tensorwell("twin", origin, "-o", out, "--force").stderr
    assert bucket.files() == before


def test_one_object_replaces_a_models_weights_only_if_they_are_ours(bucket, source):
    before, command = (
        bucket.put(everything(source)).files(),
        ["make", "-", "-o", f"{bucket}/{MODEL}"],
    )
    assert "a model's weights" in failure(*command)[1]
    assert bucket.files() == before
    assert tensorwell(*command, "--force", spec=one("ones", shape=[4])).returncode == 0
    assert tensorwell(*command, spec=one("zeros", shape=[4])).returncode == 0
    assert tw.check(f"{bucket}/{MODEL}", one("zeros", shape=[4]), exact=True).ok
    [record] = [data for path, data in bucket.files().items() if path.startswith(".tensorwell/")]
    assert json.loads(record)["alone"]


@pytest.mark.parametrize(
    "command", [["inspect"], ["make", "-", "-o"], ["make", "-", "--max-shard-size", "1GB", "-o"]]
)
@pytest.mark.parametrize(
    ("address", "env", "status", "cause"),
    [
        ("s3://absent/x", {}, 1, "no such bucket"),
        ("s3://tensors/x", {"AWS_SECRET_ACCESS_KEY": "wrong"}, 1, "check AWS_ACCESS_KEY_ID"),
        ("s3://tensors/x", {"AWS_ACCESS_KEY_ID": "unknown"}, 1, "403 Forbidden"),
        ("s3://tensors/x", {"AWS_ENDPOINT_URL": "127.0.0.1:1"}, 2, "must be a URL"),
        ("s3://tensors/../x", {}, 2, "no step named"),
        ("s3://key:secret@tensors/x", {}, 2, "not a valid address"),
    ],
)
def test_a_wrong_bucket_or_key_is_named(bucket, command, address, env, status, cause):
    found, message = failure(*command, address, **env)
    assert (found, cause in message) == (status, True), message
    assert not store_at(bucket.endpoint).list("x").collect()


def test_a_missing_object_is_named(bucket):
    assert failure("inspect", f"{bucket}/{MODEL}") == (
        1,
        f"tensorwell: {bucket}/{MODEL}: No such object\n",
    )


def test_a_missing_key_is_named(bucket, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setattr(stores, "from_url", None)  # Were the guard to fail, still nothing is asked.
    status, message = failure("inspect", bucket)
    assert (status, "there is no key" in message) == (2, True)


def test_so_is_a_machine_with_no_identity(bucket, monkeypatch):
    class NoRole(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.send_error(404)

        def log_message(self, *arguments):
            pass

    with serving(ThreadingHTTPServer(("127.0.0.1", 0), NoRole)) as service:
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", f"http://127.0.0.1:{service.server_port}")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        assert "no cloud identity; set AWS_ACCESS_KEY_ID" in failure("inspect", bucket)[1]


def test_a_server_that_is_not_there_is_named_without_the_signature(monkeypatch):
    monkeypatch.setattr(stores, "STORAGE_RETRIES", 0)
    endpoint = f"http://127.0.0.1:{free_port()}"
    env = {"ACCOUNT_NAME": "dummy", "ENDPOINT": endpoint, "SAS_KEY": "sig=secret"}
    status, message = failure(
        "inspect", "az://c/x", **{f"AZURE_STORAGE_{k}": v for k, v in env.items()}
    )
    assert (status, "az://c/x: " in message, "secret" in message) == (1, True, False)


@pytest.mark.parametrize("command", [["inspect"], ["make", "-", "-o"]])
def test_a_missing_extra_is_named(bucket, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "obstore", None)
    assert "pip install obstore" in failure(*command, f"{bucket}/x")[1]
