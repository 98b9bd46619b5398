"""The Python client's driver, as docs/clients.md describes."""

import base64
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import tensorwell as tw
from tensorwell_schemas.numbers import real
from tools.ops import OPS, Kind

FIELDS = {op.name: {field.name: field for field in op.fields} for op in OPS}


def number(value):
    return complex(real(value["re"]), real(value["im"])) if isinstance(value, dict) else real(value)


def argument(field, value):
    """The builder's keyword for a field, and its typed value."""
    match field.kind:
        case Kind.SHAPE if field.required:
            return "size", value
        case Kind.SEED:
            return "generator", number(value)
        case Kind.SCALARS:
            return "data", [number(item) for item in value]
        case Kind.REAL | Kind.INTEGER | Kind.SCALAR:
            return field.name, number(value)
        case Kind.BYTES:
            return field.name, base64.b64decode(value)
    return field.name, value


def blueprint(name, op, **fields):
    own = FIELDS[op]
    given = (
        argument(own[key], value) if key in own else (key, value) for key, value in fields.items()
    )
    return getattr(tw, op)(**dict(given))


def answer(client, line):
    if "promotion" in line:
        return {
            rule.__name__: {a: {b: rule(a, b) for b in tw.DType} for a in tw.DType}
            for rule in (tw.promote, tw.can_cast)
        }
    try:
        if "file" in line:
            return client.check(line["file"], signature_of(line)).model_dump()
        tensors = client.fetch(request_of(client, line))
    except tw.ProblemError as error:
        if error.status is None:  # No server was asked.
            return {"invalid": str(error)}
        return {"status": error.status, "code": error.code}
    return {"tensors": {name: encoded(tensor) for name, tensor in tensors.items()}}


def signature_of(line):
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        Path(file.name).write_text(line["signature"], encoding="utf-8")
        return tw.signature(file.name)


def request_of(client, line):
    if "body" in line:
        return line["body"].encode()
    if "signature" in line:
        seed = int(line["seed"]) if "seed" in line else None
        return client.sample(signature_of(line), line["dims"], seed=seed)
    settings = dict(line["request"])
    specs = {spec["name"]: blueprint(**spec) for spec in settings.pop("tensors")}
    return tw.Request(specs, **settings)


def encoded(tensor):
    array = tensor.numpy()
    if tensor.dtype.is_packed:
        array = array.view("u1")[..., ::2] + 16 * array.view("u1")[..., 1::2]
    return {"dtype": tensor.dtype, "shape": array.shape, "hex": array.tobytes().hex()}


def download(client, request_path, out):
    request, start = json.loads(Path(request_path).read_bytes()), time.perf_counter()
    if out in ("-", "null"):
        with Path(os.devnull).open("wb") as nowhere:
            client.stream(request, sys.stdout.buffer if out == "-" else nowhere)
    else:
        client.save(request, out)
    print("seconds", time.perf_counter() - start, file=sys.stderr)


if __name__ == "__main__":
    with tw.Client(sys.argv[2], api_key=os.environ.get("TENSORWELL_API_KEY")) as connected:
        if sys.argv[1] == "download":
            download(connected, *sys.argv[3:])
        else:
            for text in sys.stdin.buffer:
                print(json.dumps(answer(connected, json.loads(text))))
