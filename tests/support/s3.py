"""A real S3 server: SeaweedFS, in a process of its own."""

import json
import secrets
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.support.server import eventually, free_port

BUCKET, KEY, SECRET = "tensors", "dummy-key", "dummy-secret"
_IDENTITY = {
    "name": "tests",
    "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
    "actions": ["Admin"],
}


def command(folder, host, port, filer_port):
    """Only the S3 port is on `host`. Every other is on loopback."""
    (folder / "keys.json").write_text(json.dumps({"identities": [_IDENTITY]}))
    options = {
        "dir": folder,
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.port": free_port(),
        "master.raftHashicorp": "true",
        "master.electionTimeout": "1s",
        "master.volumeSizeLimitMB": 8192,
        "volume.port": free_port(),
        "volume.max": 64,
        "volume.minFreeSpace": "1GiB",
        "filer.port": filer_port,
        "filer.localSocket": folder / "filer.socket",
        "s3": "true",
        "s3.config": folder / "keys.json",
        "s3.ip.bind": host,
        "s3.port": port,
        "s3.port.iceberg": 0,
        "s3.localSocket": folder / "s3.socket",
        **{f"{role}.port.grpc": free_port() for role in ("master", "volume", "filer", "s3")},
    }
    return ["weed", "server", *(f"-{name}={value}" for name, value in options.items())]


def environment_for(endpoint):
    """With an endpoint and keys, a client never looks for a cloud's metadata service."""
    return {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}


def store_at(endpoint, prefix=None, retries=8):
    """The storage library alone."""
    keys = {"access_key_id": KEY, "secret_access_key": SECRET}
    options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": retries}}
    return S3Store(BUCKET, prefix=prefix, endpoint=endpoint, **keys, **options)


class BucketFolder:
    """As text, it is its address."""

    def __init__(self, endpoint):
        self.endpoint, self._prefix = endpoint, f"{secrets.token_hex(4)}/model"
        self.store = store_at(endpoint, self._prefix)

    def __fspath__(self):
        return f"s3://{BUCKET}/{self._prefix}"

    __str__ = __fspath__

    def put(self, files):
        for path, data in files.items():
            self.store.put(path, data)
        return self

    def remove(self, path):
        self.store.delete(path)

    def files(self):
        """The bytes of every object, by its path."""
        paths = (each["path"] for each in self.store.list().collect())
        return {path: bytes(self.store.get(path).bytes()) for path in paths}


@contextmanager
def running_s3(host="127.0.0.1"):
    """Gives the endpoint, once BUCKET takes objects."""
    port, filer_port = free_port(), free_port()
    endpoint = f"http://{host}:{port}"
    with tempfile.TemporaryDirectory() as name, Path(name, "log").open("w") as log:
        arguments = command(Path(name), host, port, filer_port)
        with subprocess.Popen(arguments, cwd=name, stdout=log, stderr=log) as process:

            def is_ready():
                assert process.poll() is None, Path(log.name).read_text()
                with suppress(httpx.TransportError, BaseError, FileNotFoundError):
                    httpx.post(f"http://127.0.0.1:{filer_port}/buckets/{BUCKET}/")
                    return store_at(endpoint, retries=0).put("ready", bytes(2**16))

            try:
                eventually(is_ready)
                yield endpoint
            finally:
                process.kill()
