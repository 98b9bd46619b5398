import pytest

from tests.conformance.run import DEFAULT_FILES, body_of, is_right, load
from tests.support.files import one, opened
from tests.support.oracle import TAGS
from tests.support.requests import OPS, WAYS, has_meaning

CASES = load(DEFAULT_FILES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"])
def test_the_server_answers_as_the_case_says(http, case):
    response = http.post("/v1/tensors", content=body_of(case))
    if "tensors" in case:
        assert opened(response.content) == case["tensors"]
        assert int(response.headers["content-length"]) == len(response.content)
    else:
        assert (response.status_code, response.json()["code"]) == (case["status"], case["code"])
        assert response.headers["content-type"] == "application/problem+json"


def test_the_cases_cover_every_op_in_every_dtype_and_every_split():
    specs = [spec for case in CASES if "tensors" in case for spec in case["request"]["tensors"]]
    pairs = {(op, dtype) for op in OPS for dtype in TAGS if has_meaning(op, dtype)}
    assert pairs <= {(spec["op"], spec.get("dtype")) for spec in specs}
    assert set(OPS) <= {spec["op"] for spec in specs}
    assert {*WAYS, "take", "dim"} <= {key for spec in specs for key in spec.get("split") or ()}


@pytest.mark.parametrize("change", [{}, {"dtype": "int8"}, {"shape": []}, {"hex": "02"}])
def test_the_runner_notices_any_mismatch(change):
    case = {"tensors": {"x": {"tag": "I8", "shape": [1], "hex": "01"}}}
    answer = {"tensors": {"x": {"dtype": "qint8", "shape": [1], "hex": "01", **change}}}
    assert is_right(case, {"request": one("ones", dtype="qint8")}, answer) == (not change)
