import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import openapi_spec_validator
import pytest

from tests.conformance.run import REQUEST_FILES, load
from tests.support.server import ROOT, running


@pytest.mark.parametrize(
    ("route", "file"),
    [
        ("/openapi.json", "openapi.json"),
        ("/openapi-3.0.json", "openapi-3.0.json"),
        ("/v1/schema.json", "request.schema.json"),
        ("/v1/signatures/schema.json", "signature.schema.json"),
        ("/v1/dtypes", "dtypes.json"),
        ("/v1/promotion", "promotion.json"),
    ],
)
def test_the_committed_files_are_what_the_server_serves(http, route, file):
    assert http.get(route).json() == json.loads((ROOT / "schemas" / file).read_bytes())


@pytest.mark.parametrize("route", ["/openapi.json", "/openapi-3.0.json"])
def test_openapi_is_valid_and_its_examples_work(http, route):
    document = http.get(route).json()
    openapi_spec_validator.validate(document)
    operation = document["paths"]["/v1/tensors"]["post"]
    assert operation["operationId"] == "make_tensors"
    for path in ("/v1/tensors", "/v1/signatures/sample", "/v1/signatures/check"):
        body = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        for example in body["examples"].values():
            assert http.post(path, json=example["value"]).status_code == 200


def test_the_generators_document_has_no_unions(http):
    response = http.get("/openapi-3.0.json")
    assert not re.search("anyOf|oneOf", response.text)
    fields = response.json()["components"]["schemas"]["TensorSpec"]["properties"]
    assert (fields["seed"]["type"], fields["n"]["format"]) == ("string", "int64")
    assert fields["values"]["nullable"]


def test_the_schema_accepts_every_resolved_request_and_refuses_a_typo(http):
    validator = jsonschema.Draft202012Validator(http.get("/v1/schema.json").json())
    for case in load(REQUEST_FILES):
        if "tensors" in case:
            validator.validate(http.post("/v1/plan", json=case["request"]).json()["request"])
    assert not validator.is_valid({"tensors": [{"name": "x", "op": "ones", "size": [1]}]})


def test_the_interactive_docs_load_nothing_from_outside(http):
    links = re.findall(r'(?:src|href)="([^"]+)"', http.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and http.get(link).is_success for link in links)


def test_schemathesis_finds_no_failure_and_no_undocumented_response(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,"
    checks += "response_schema_conformance,response_headers_conformance"
    with running(max_generated_bytes=2**24, max_tensors=1000) as server:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        options = ["--checks", checks, "--seed", "1", "--max-examples", "100"]
        run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
