"""The Python client's driver, as docs/clients.md describes."""

import json
import os
import sys
import time
from pathlib import Path

import tensorwell as tw
from tensorwell_schemas.numbers import real

NUMBERS = ("fill_value", "start", "end", "step", "low", "high", "mean", "std", "seed", "scale")
RENAMED = {"seed": "generator"}


def number(value):
    return complex(real(value["re"]), real(value["im"])) if isinstance(value, dict) else real(value)


def blueprint(name, op, **fields):
    given = {RENAMED.get(k, k): number(v) if k in NUMBERS else v for k, v in fields.items()}
    if op == "values":
        given["data"] = [number(value) for value in given.pop("values")]
    elif op not in ("arange", "linspace", "randperm", "eye"):
        given["size"] = given.pop("shape")
    return getattr(tw, op)(**given)


def answer(client, line):
    if "body" in line:
        try:
            client.fetch(line["body"].encode())
        except tw.ProblemError as error:
            return {"status": error.status, "code": error.code}
        return {"status": 200}
    settings = dict(line["request"])
    specs = {spec["name"]: blueprint(**spec) for spec in settings.pop("tensors")}
    arrays = {
        name: {"dtype": t.dtype, "shape": t.numpy().shape, "hex": t.numpy().tobytes().hex()}
        for name, t in client.fetch(tw.Request(specs, **settings)).items()
    }
    return {"tensors": arrays}


def download(client, request_path, out):
    request, start = json.loads(Path(request_path).read_bytes()), time.perf_counter()
    if out in ("-", "null"):
        with Path(os.devnull).open("wb") as nowhere:
            client.stream(request, sys.stdout.buffer if out == "-" else nowhere)
    else:
        client.save(request, out)
    print("seconds", time.perf_counter() - start, file=sys.stderr)


if __name__ == "__main__":
    with tw.Client(sys.argv[2]) as connected:
        if sys.argv[1] == "download":
            download(connected, *sys.argv[3:])
        else:
            for text in sys.stdin.buffer:
                print(json.dumps(answer(connected, json.loads(text))))
