"""The exact OpenAPI 3.1 document. Routes read their own bodies, so their schemas are added here."""

import json
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from tensorwell_app.api.http.problems import documented
from tensorwell_app.api.middleware.keys import is_guarded
from tensorwell_app.api.middleware.origins import PROBES
from tensorwell_schemas.responses import FilePlan, Problem
from tensorwell_schemas.signatures.checking import SignatureReport
from tensorwell_schemas.signatures.model import SignatureCheck, SignatureSampling

Json = dict[str, Any]

_MODELS = FilePlan, Problem, SignatureSampling, SignatureCheck, SignatureReport
_EXAMPLES = {
    "seeded": {
        "summary": "torch.manual_seed(42); torch.randn(2, 3)",
        "value": {"seed": 42, "tensors": [{"name": "x", "op": "randn", "shape": [2, 3]}]},
    },
    "split": {
        "summary": "A bfloat16 weight in four column shards",
        "value": {
            "seed": 42,
            "tensors": [
                {
                    "name": "w",
                    "op": "randn",
                    "std": 0.02,
                    "shape": [64, 256],
                    "dtype": "bfloat16",
                    "split": {"sections": 4, "dim": 1},
                }
            ],
        },
    },
    "mask": {
        "summary": "A causal attention mask",
        "value": {
            "tensors": [
                {"name": "m", "op": "triu", "shape": [8, 8], "diagonal": 1, "fill_value": "-inf"}
            ]
        },
    },
}


def reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def json_response(name: str) -> Json:
    return {"description": "Success", "content": {"application/json": {"schema": reference(name)}}}


def header(description: str) -> Json:
    return {"description": description, "schema": {"type": "string"}}


def _body(name: str, examples: Json) -> Json:
    content = {"application/json": {"schema": reference(name), "examples": examples}}
    return {"requestBody": {"required": True, "content": content}}


REQUEST_BODY = _body("Request", _EXAMPLES)
_IDS = {"name": "input_ids", "dtype": "int64"}
_SIGNATURE = {"tensors": [{**_IDS, "shape": ["batch", "seq"], "min": 0, "max": 50256}]}
_SAMPLING = {"signature": _SIGNATURE, "dims": {"batch": 8, "seq": 128}, "seed": 0}
_CHECK = {"signature": _SIGNATURE, "tensors": [{**_IDS, "shape": [8, 128]}]}
SAMPLING_BODY = _body("SignatureSampling", {"tokens": {"value": _SAMPLING}})
CHECK_BODY = _body("SignatureCheck", {"tokens": {"value": _CHECK}})
# The route reads these itself, because FastAPI's parsing takes a sixth of a small request's time.
RESUME_PARAMETERS = {
    "parameters": [
        {
            "name": "offset",
            "in": "query",
            "description": "Leave out this many bytes from the start. Needs `etag`.",
            "schema": {"type": "integer", "minimum": 0},
        },
        {
            "name": "etag",
            "in": "query",
            "description": "Refuse unless the file has this ETag.",
            "schema": {"type": "string"},
        },
        {
            "name": "length",
            "in": "query",
            "description": "Send at most this many bytes.",
            "schema": {"type": "integer", "minimum": 0},
        },
    ]
}
FILE = {
    "description": "A safetensors file",
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    "headers": {
        "ETag": header("Equal ETags mean equal bytes"),
        "Tensorwell-Device": header("Where the tensors were made"),
        "Tensorwell-Seed": header("The request's seed, if a tensor used it"),
    },
}


def exact_document(app: FastAPI) -> Json:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    _, models = models_json_schema(
        [(model, "validation") for model in _MODELS],
        ref_template=reference("{model}")["$ref"],
    )
    # Generated clients know the model by its title.
    definitions = json.loads(json.dumps(models["$defs"]).replace("TensorRequest", "Request"))
    schemas = {**document["components"]["schemas"], **definitions}
    document["components"]["schemas"] = dict(sorted(schemas.items()))
    document["components"]["securitySchemes"] = {"apiKey": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            responses = operation["responses"]
            if is_guarded(path):
                operation["security"] = [{"apiKey": []}, {}]  # Only a server with keys needs one.
                responses["401"] = documented("unauthorized")[401]
            if path not in PROBES:
                responses["403"] = documented("forbidden")[403]
            operation["responses"] = dict(sorted(responses.items()))
    return document
