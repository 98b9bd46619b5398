"""Each client's downloads through each proxy."""

import json
import random
import subprocess
import tempfile
from pathlib import Path

from tests.conformance.proxies import CASES, KEY, proxying
from tests.support.files import one
from tests.support.server import ROOT, environment


def requests_for(http):
    """Two resolved requests and their files. Padding makes the second too long for a link."""
    for metadata in ({}, {"padding": random.Random(0).randbytes(8000).hex()}):
        asked = {"rng": "portable", "seed": 0, "metadata": metadata, **one("rand", shape=[750_000])}
        request = http.post("/v1/plan", json=asked).json()["request"]
        yield request, http.post("/v1/tensors", json=request).content


def fault_in(case, right, succeeded, received, leaked):
    """What a client did wrong, if anything. `received` is None if it left no file."""
    if leaked:
        return "sent the key to another origin"
    if succeeded:
        return None if received == right else "succeeded with the wrong bytes"
    if case.must_succeed:
        return "failed"
    return None if right.startswith(received or b"") else "gave wrong bytes before it failed"


def download_faults(http, command):
    """For each download, what went wrong or None."""
    linked, unlinked = requests_for(http)
    with tempfile.TemporaryDirectory() as folder:
        spec, path = Path(folder, "request.json"), Path(folder, "out")
        ways = {"streaming": ("-", linked), "saving": (path, linked), "posting": (path, unlinked)}
        for case in CASES:
            for way, (out, (request, right)) in ways.items():
                spec.write_text(json.dumps(request))
                path.unlink(missing_ok=True)
                with proxying(http, case) as (url, leaked):
                    run = subprocess.run(
                        [*command, "download", url, spec, out],
                        capture_output=True,
                        cwd=ROOT,
                        env=environment(TENSORWELL_API_KEY=KEY),
                        timeout=120,
                    )
                received = path.read_bytes() if path.exists() else run.stdout
                fault = fault_in(case, right, run.returncode == 0, received, leaked)
                if run.returncode and path.exists():
                    fault = "left a file behind"
                said = run.stderr.decode(errors="replace")[-200:]
                yield fault and f"{fault}, {way} through a proxy that {case.why}: {said}"
