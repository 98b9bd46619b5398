"""`make conformance [CASES=file]`: the same cases through every client, against a real server."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tensorwell_schemas.dtypes import DType
from tests.conformance import signatures
from tests.conformance.downloads import download_faults
from tests.conformance.writing import writing_faults
from tests.support.server import ROOT, running
from tools.clients import drivers

SIGNATURE_FILE = Path(__file__).with_name("signatures.json")
REQUEST_FILES = sorted({*Path(__file__).parent.glob("*.json")} - {SIGNATURE_FILE})


def load(paths):
    return [case for path in paths for case in json.loads(Path(path).read_bytes())]


def default_cases():
    return [*load([*REQUEST_FILES, SIGNATURE_FILE]), signatures.promotion_case()]


def body_of(case):
    return case["body"] if "body" in case else json.dumps(case["request"])


def question(http, case, path):
    """A valid case is resolved first, so that a driver needs to read only one spelling."""
    if "promotion" in case:
        return {"promotion": True}
    if "signature" in case:
        return signatures.question(http, case, path)
    if "tensors" in case and (planned := http.post("/v1/plan", content=body_of(case))).is_success:
        return {"request": planned.json()["request"]}
    return {"body": body_of(case)}


def is_right(case, asked, answer):
    if "signature" in case or "promotion" in case:
        return signatures.is_right(case, answer)
    if "tensors" not in case:
        return answer == {"status": case["status"], "code": case["code"]}
    if "tensors" not in answer:
        return False
    dtypes = {spec["name"]: spec["dtype"] for spec in asked["request"]["tensors"]}
    carried = {}
    for name, tensor in answer["tensors"].items():
        if tensor["dtype"] != dtypes.get(name, dtypes.get(name.rpartition(".")[0])):
            return False
        dtype = DType(tensor["dtype"])
        shape = list(dtype.carried_shape(tuple(tensor["shape"])))
        carried[name] = {"tag": dtype.tag, "shape": shape, "hex": tensor["hex"]}
    return carried == case["tensors"]


def case_faults(server, cases, command):
    with tempfile.TemporaryDirectory() as folder:
        paths = (Path(folder, f"{number}.safetensors") for number in range(len(cases)))
        questions = [question(server.http, *each) for each in zip(cases, paths, strict=True)]
        lines = "".join(json.dumps(asked) + "\n" for asked in questions).encode()
        run = subprocess.run(
            [*command, "conformance", server.url], input=lines, stdout=subprocess.PIPE, cwd=ROOT
        )
    answers = [json.loads(line) for line in run.stdout.splitlines()]
    answers += [{"driver": "ended early"}] * (len(cases) - len(answers))
    for case, asked, answer in zip(cases, questions, answers, strict=True):
        wrong = f"is wrong on {case['why']!r}: {json.dumps(answer)[:300]}"
        yield None if is_right(case, asked, answer) else wrong
    if run.returncode:
        yield f"exited with status {run.returncode}"


def main(paths):
    cases = load(paths) if paths else default_cases()
    commands, status = drivers(), 0
    with running() as server:
        for language, command in commands.items():
            results = [*case_faults(server, cases, command)]
            # tests/client runs Python through the proxies, and its users write with safetensors.
            if not paths and language != "python":
                results += download_faults(server.http, command)
                results += writing_faults(server.http, command)
            faults = [*filter(None, results)]
            for fault in faults:
                print(f"  {language} {fault}")
            print(f"{language}: {len(results) - len(faults)} passed, {len(faults)} failed")
            status |= bool(faults)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
