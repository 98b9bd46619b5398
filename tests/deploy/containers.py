"""Building the image and running it, as root on a machine with no container engine or registry."""

import json
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx
import psutil

from tests.support.server import ROOT, Server, accepts, eventually, free_port

CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


def output(*command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout.strip()


@dataclass
class Image:
    root: Path
    config: dict

    def command(self, arguments, env, writable_tmp=True):
        """What an engine would run: as the image's user and as process 1, on a read-only root."""
        user, group = self.config["User"].split(":")
        variables = dict(entry.split("=", 1) for entry in self.config["Env"]) | env
        return [
            *("bwrap", "--unshare-pid", "--as-pid-1", "--die-with-parent", "--chdir", "/"),
            *("--ro-bind", self.root, "/", "--proc", "/proc", "--dev", "/dev"),
            *("--ro-bind", "/sys", "/sys"),
            *(("--perms", "1777", "--tmpfs", "/tmp") if writable_tmp else ()),
            "--clearenv",
            *(word for variable in variables.items() for word in ("--setenv", *variable)),
            *("setpriv", "--reuid", user, "--regid", group, "--clear-groups"),
            *("--pdeathsig", "keep", *arguments),
        ]

    @property
    def default_arguments(self):
        return [*self.config["Entrypoint"], *self.config["Cmd"]]

    def run(self, arguments, **env):
        command = self.command(arguments, env)
        return subprocess.run(command, capture_output=True, text=True, timeout=180)

    def check_health(self, port, **env):
        form, *arguments = self.config["Healthcheck"]["Test"]
        assert form == "CMD"
        return self.run(arguments, TENSORWELL_PORT=str(port), **env)

    @contextmanager
    def serving(self, writable_tmp=True, **env):
        port = free_port()
        env["TENSORWELL_PORT"] = str(port)
        command = self.command(self.default_arguments, env, writable_tmp)
        with (
            tempfile.NamedTemporaryFile("w") as log,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http,
            subprocess.Popen(command, stdout=log, stderr=log) as process,
        ):
            server = Server(port, process, http, Path(log.name))
            try:
                eventually(lambda: process.poll() is not None or accepts(port), 300)
                assert process.poll() is None, server.log
                yield server
            finally:
                # The change of user clears --die-with-parent, so the server must be ended itself.
                with suppress(psutil.NoSuchProcess):
                    for child in psutil.Process(process.pid).children(recursive=True):
                        child.kill()
                process.kill()


def first_process(server):
    (process,) = psutil.Process(server.process.pid).children()
    return process


@contextmanager
def private_buildah():
    """The buildah command, with a storage that is deleted afterwards."""
    # Not pytest's folder, which it keeps after the run: this one holds gigabytes.
    with tempfile.TemporaryDirectory(prefix="tensorwell-image-") as folder:

        def using(driver):
            storage = ("--root", f"{folder}/{driver}", "--runroot", f"{folder}/{driver}-run")
            return ("buildah", *storage, "--storage-driver", driver)

        # vfs works on any file system, but copies the whole image for each layer and container.
        has_overlay = (
            subprocess.run([*using("overlay"), "info"], capture_output=True).returncode == 0
        )
        buildah = partial(output, *using("overlay" if has_overlay else "vfs"))
        try:
            yield buildah
        finally:
            buildah("rm", "--all")


@contextmanager
def built():
    with private_buildah() as buildah:
        base = buildah("from", "scratch")
        unsynced = "--dpkgopt=force-unsafe-io"  # Faster, and what Debian's own images do.
        output("mmdebstrap", "--variant=apt", unsynced, "bookworm", buildah("mount", base))
        buildah("commit", "--rm", base, "localhost/base")
        buildah(
            *("build", "--isolation", "chroot", "--pull-never", "--tag", "localhost/tensorwell"),
            *("--format", "docker"),  # The OCI format drops the health check.
            *("--build-arg", "BASE_IMAGE=localhost/base"),
            *("--secret", f"id=ca-bundle,src={CA_BUNDLE}", ROOT),
        )
        description = json.loads(buildah("inspect", "--type", "image", "localhost/tensorwell"))
        root = buildah("mount", buildah("from", "--pull-never", "localhost/tensorwell"))
        yield Image(Path(root), description["Docker"]["config"])
