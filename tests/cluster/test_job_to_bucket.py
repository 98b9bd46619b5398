"""The chart's Job, writing to a real S3 server."""

import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.cluster.guide import follow
from tests.cluster.models import write_config
from tests.cluster.namespace import SIGKILL
from tests.cluster.parts import PARTS, exit_codes, files_in, running_pod, succeeds
from tests.support.models import assert_speaks, loaded
from tests.support.s3 import BUCKET, environment_for, running_s3, store_at

pytestmark = pytest.mark.cluster

LARGE = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 16,
    "num_key_value_heads": 4,
    "head_dim": 128,
    "vocab_size": 32000,
    "dtype": "bfloat16",
}
KILL_ONCE_IT_HAS_SENT_64_MB = f"""
until [ "$(cat /sys/class/net/eth0/statistics/tx_bytes)" -gt 64000000 ]; do sleep 0.05; done
{SIGKILL}
"""


@pytest.fixture(scope="module")
def s3(release):
    """On the address from which this machine reaches the cluster, so that pods can answer to it."""
    service = urlsplit(release.url)
    with socket.create_connection((service.hostname, service.port)) as connection:
        host = connection.getsockname()[0]
    with running_s3(host) as endpoint:
        yield endpoint


def write_twin(namespace, s3, prefix, shard_size):
    lines = (f"{name}={value}\n" for name, value in environment_for(s3).items())
    (namespace.folder / "bucket.env").write_text("".join(lines))
    follow(namespace, "To a bucket", OUTPUT=f"s3://{BUCKET}/{prefix}", SHARD_SIZE=shard_size)


def objects(s3, prefix):
    listed = store_at(s3, prefix).list().collect()
    return {each["path"]: each["size"] for each in listed if not each["path"].startswith(".")}


def test_four_parts_write_a_large_twin_to_a_bucket_though_one_is_killed(namespace, s3):
    config = write_config(namespace.folder, **LARGE)
    with ThreadPoolExecutor() as pool:
        job = pool.submit(write_twin, namespace, s3, "large", "600MB")
        pod = running_pod(namespace, 1, job)
        namespace.attempt("kubectl", "exec", pod, "--", "sh", "-c", KILL_ONCE_IT_HAS_SENT_64_MB)
        namespace.wait_for(lambda: 1 in exit_codes(namespace))
        after_the_kill = objects(s3, "large")
        job.result()

    assert exit_codes(namespace) == {0: [0], 1: [137, 0], 2: [0], 3: [0]}
    written = objects(s3, "large")
    unfinished = {"model-00002-of-00004.safetensors", "model.safetensors.index.json"}
    assert unfinished <= written.keys() - after_the_kill.keys()
    assert sum(written.values()) >= 2 * 2**30
    # Not pytest's folder, which it keeps after the run.
    with tempfile.TemporaryDirectory() as local:
        succeeds("twin", config, "-o", local, "--max-shard-size", "600MB")
        assert written == {path.name: path.stat().st_size for path in Path(local).glob("[!.]*")}
        twin = f"s3://{BUCKET}/large"
        succeeds("check", twin, "--against", local, "--exact", **environment_for(s3))


def test_transformers_loads_a_small_twin_from_the_same_commands(namespace, s3, tmp_path):
    config = write_config(namespace.folder)
    write_twin(namespace, s3, "small", "500KB")
    succeeds("twin", config, "-o", tmp_path / "local", "--max-shard-size", "500KB")

    (fetched := tmp_path / "fetched").mkdir()
    for name in objects(s3, "small"):
        (fetched / name).write_bytes(store_at(s3, "small").get(name).bytes())
    assert len([*fetched.glob("*.safetensors")]) >= 4
    assert files_in(fetched) == files_in(tmp_path / "local")
    assert_speaks(loaded(fetched))


def install(namespace, s3, job, **env):
    variables = (f"--from-literal={k}={v}" for k, v in (environment_for(s3) | env).items())
    namespace.kubectl("create", "secret", "generic", "keys", *variables)
    job = {"enabled": True, "parts": 1, "secretName": "keys", **job}
    return namespace.helm("install", "twin", server={"enabled": False}, job=job)


def test_the_source_may_be_on_a_hub(namespace, s3, release, hub):
    twin = f"s3://{BUCKET}/from-hub"
    done = install(namespace, s3, {"source": "hf://twins/llama", "output": twin}, **hub)
    assert done.returncode == 0, done.stderr + namespace.report()
    specs = release.namespace.folder / "llama"
    succeeds("check", twin, "--against", specs, "--exact", **environment_for(s3))


def test_bad_usage_is_not_retried_and_the_users_words_stay_text(namespace, s3):
    words = "$(AWS_SECRET_ACCESS_KEY) $$ 'a'; \"b\": #c"
    job = {"source": f"s3://{BUCKET}/in", "output": f"s3://{BUCKET}/out", "options": [words]}
    assert install(namespace, s3, job).returncode != 0
    (failed,) = namespace.get("jobs")["items"]
    assert {each["reason"] for each in failed["status"]["conditions"]} == {"PodFailurePolicy"}
    assert exit_codes(namespace) == {0: [2]}
    assert f"unrecognized arguments: {words}" in namespace.kubectl("logs", "--selector", PARTS)
