import json

import pytest

import tensorwell as tw
from tests.conformance import driver
from tests.conformance.run import REQUEST_FILES, SIGNATURE_FILE, body_of, is_right, load, question
from tests.support.files import one, opened
from tests.support.oracle import TAGS
from tests.support.requests import OPS, WAYS, has_meaning

CASES = load(REQUEST_FILES)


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


def test_the_python_client_answers_as_the_signature_cases_say(server, tmp_path):
    with tw.Client(server.url) as client:
        for case in load([SIGNATURE_FILE]):
            asked = question(server.http, case, tmp_path / "x.safetensors")
            answer = json.loads(json.dumps(driver.answer(client, asked)))
            assert is_right(case, asked, answer), (case["why"], answer)
    (tmp_path / "x.safetensors").unlink()


@pytest.mark.parametrize(
    ("case", "answer"),
    [
        ({"answer": {"promote": {"a": "b"}}}, {"promote": {"a": None}}),
        ({"answer": {"can_cast": {"a": False}}}, {"can_cast": {}}),
        ({"answer": {"ok": True}}, {"invalid": "unknown field"}),
        ({"status": 422, "code": "invalid_request"}, {"invalid": "unknown field"}),
        ({"status": 422, "code": "invalid_request", "invalid": "mni"}, {"invalid": "no shape"}),
        ({"status": 422, "code": "invalid_request", "invalid": "mni"}, {"tensors": {}}),
    ],
)
def test_the_runner_notices_a_wrong_answer_about_a_signature(case, answer):
    assert not is_right({"signature": "", **case}, {}, answer)
