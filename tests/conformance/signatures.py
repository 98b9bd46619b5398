"""The cases about signatures, and the dtype rules, as docs/clients.md describes them."""

import json
import math

import torch

from tests.support.oracle import TAGS


def question(http, case, path):
    """A case that checks a file has that file made at `path`."""
    text = case["signature"]
    asked = {"signature": text if isinstance(text, str) else json.dumps(text)}
    if "file" in case:
        path.write_bytes(http.post("/v1/tensors", json=case["file"]).raise_for_status().content)
    elif "sparse_file" in case:
        _write_sparse(path, case["sparse_file"])
    else:
        return asked | {key: case[key] for key in ("dims", "seed") if key in case}
    return {**asked, "file": str(path)}


def _write_sparse(path, shape):
    """One uint8 tensor, `x`, which takes no room on disk and may be larger than memory."""
    size = math.prod(shape)
    header = json.dumps({"x": {"dtype": "U8", "shape": shape, "data_offsets": [0, size]}}).encode()
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.truncate(file.tell() + size)


def is_right(case, answer):
    if "answer" in case:
        return _without_nulls(answer) == _without_nulls(case["answer"])
    if "invalid" in answer:
        return "invalid" in case and case["invalid"] in answer["invalid"]
    return answer == {"status": case["status"], "code": case["code"]}


def _without_nulls(value):
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(_without_nulls, value)] if isinstance(value, list) else value


def promotion_case():
    """Its answer comes from the installed torch, and not from the table that the clients have."""

    def promoted(a, b):
        try:
            return str(torch.promote_types(a, b)).removeprefix("torch.")
        except RuntimeError:
            return None

    def table(rule):
        return {a: {b: rule(getattr(torch, a), getattr(torch, b)) for b in TAGS} for a in TAGS}

    answer = {"promote": table(promoted), "can_cast": table(torch.can_cast)}
    return {"why": "torch's rules for every pair of dtypes", "promotion": True, "answer": answer}
