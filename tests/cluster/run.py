"""`make test-cluster`: the tests of this folder, on a node of their own or on a named cluster."""

import argparse
import fcntl
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.server import ROOT
from tools.clients import drivers

NODE = Path(__file__).parent / "node"
FOLDER = ROOT / "build/cluster"
OWN = {
    "kubeconfig": NODE / "kubeconfig.yaml",
    "context": "node",
    "image": "localhost/tensorwell:test",
}
PACKAGES = {"buildah": "buildah", "mmdebstrap": "mmdebstrap", "nft": "nftables", "ip": "iproute2"}


def contained(*command, namespaces=(), **options):
    """The command's processes and mounts end with it, or with this process, however that dies."""
    tied = ("setpriv", "--pdeathsig", "KILL")
    apart = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", *namespaces)
    return subprocess.call([*tied, *apart, *command], cwd=ROOT, **options)


def pytest_on(cluster, arguments):
    options = [f"--{name}={value}" for name, value in cluster.items()]
    return [sys.executable, "-m", "pytest", "-m", "cluster", NODE.parent, *options, *arguments]


@contextmanager
def own_folder():
    if os.geteuid() != 0:
        sys.exit("a node needs root; or name a cluster with --kubeconfig, --context and --image")
    if missing := [package for tool, package in PACKAGES.items() if not shutil.which(tool)]:
        sys.exit(f"a node needs Debian's {', '.join(missing)}")
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            sys.exit(f"another run is using {FOLDER}")
        yield


def build_images():
    print("Building the image, which takes minutes the first time.", flush=True)
    log = FOLDER / "build.log"
    with log.open("w") as output:
        status = contained(NODE / "build-images", FOLDER / "buildah", stdout=output, stderr=output)
    if status:
        print(log.read_text()[-4000:], f"The whole log is {log}.", file=sys.stderr)
    return status


def on_own_node(arguments, build_only):
    with own_folder():
        if status := contained(ROOT / ".ci/tools") or build_images():
            return status
        if not build_only:
            drivers()  # Built now, because the node's network leads to no registry.
        command = ["true"] if build_only else pytest_on(OWN, arguments)
        return contained(NODE / "with-node", FOLDER, *command, namespaces=("--net", "--uts"))


def main():
    parser = argparse.ArgumentParser(epilog="Other arguments go to pytest.", allow_abbrev=False)
    parser.add_argument("--kubeconfig", type=Path, help="use a cluster from this file")
    parser.add_argument("--context", help="the context in it")
    parser.add_argument("--image", help="this clone's image, where that cluster can pull it")
    parser.add_argument(
        "--build-only", action="store_true", help="build and load the image, and stop"
    )
    given, arguments = parser.parse_known_args()
    named = {name: getattr(given, name) for name in OWN}
    programs = (Path(sys.executable).parent, ROOT / "build/tools/bin", os.environ["PATH"])
    os.environ["PATH"] = os.pathsep.join(map(str, programs))
    if all(value is None for value in named.values()):
        return on_own_node(arguments, given.build_only)
    if not all(named.values()) or given.build_only:
        parser.error("--kubeconfig, --context and --image go together, and not with --build-only")
    # In this process's place, so that Ctrl+C leaves pytest the time to remove its namespace.
    return os.execv(sys.executable, pytest_on(named, arguments))


if __name__ == "__main__":
    sys.exit(main())
