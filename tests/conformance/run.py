"""`make conformance [CASES=file]`: the same cases through every client, against a real server."""

import json
import subprocess
import sys
from pathlib import Path

from tensorwell_schemas.dtypes import DType
from tests.conformance.downloads import download_faults
from tests.conformance.writing import writing_faults
from tests.support.server import ROOT, running
from tools.clients import drivers

DEFAULT_FILES = sorted(Path(__file__).parent.glob("*.json"))


def load(paths):
    return [case for path in paths for case in json.loads(Path(path).read_bytes())]


def body_of(case):
    return case["body"] if "body" in case else json.dumps(case["request"])


def question(http, case):
    """A valid case is resolved first, so that a driver needs to read only one spelling."""
    if "tensors" in case and (planned := http.post("/v1/plan", content=body_of(case))).is_success:
        return {"request": planned.json()["request"]}
    return {"body": body_of(case)}


def is_right(case, asked, answer):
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
    questions = [question(server.http, case) for case in cases]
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
    cases, commands, status = load(paths or DEFAULT_FILES), drivers(), 0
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
