import json
from pathlib import Path

import pytest

from tests.support.files import opened

CASES = json.loads(Path(__file__).with_name("cases.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"])
def test_the_server_answers_as_the_case_says(http, case):
    response = http.post("/v1/tensors", content=case.get("body") or json.dumps(case["request"]))
    if "tensors" in case:
        assert opened(response.content) == case["tensors"]
        assert int(response.headers["content-length"]) == len(response.content)
    else:
        assert (response.status_code, response.json()["code"]) == (case["status"], case["code"])
        assert response.headers["content-type"] == "application/problem+json"
