"""The promotion table is the installed torch's, and the list of spellings is the server's."""

import itertools
import json

import numpy as np
import pytest
import torch

import tensorwell as tw
from tensorwell_schemas.spellings import DIALECTS, parse_dtype
from tests.support.server import ROOT


def test_every_pair_is_promoted_and_cast_as_torch_does(http):
    served = http.get("/v1/promotion").json()
    for a, b in itertools.product(tw.DType, repeat=2):
        pair = getattr(torch, a), getattr(torch, b)
        try:
            promoted = str(torch.promote_types(*pair)).removeprefix("torch.")
        except RuntimeError:
            promoted = None
        assert served["promote"][a][b] == tw.promote(a, b) == tw.promote(*pair) == promoted
        assert served["can_cast"][a][b] is tw.can_cast(a, b) is torch.can_cast(*pair)


def test_the_rules_take_any_spelling_and_refuse_a_wrong_one():
    assert tw.promote(np.dtype("uint8"), "tensor(int8)") is tw.DType.INT16
    with pytest.raises(ValueError, match="did you mean 'bfloat16'"):
        tw.can_cast("bfloat", np.float32)


def test_the_listed_spellings_are_all_that_the_server_takes():
    rows = json.loads((ROOT / "schemas/dtypes.json").read_text())
    listed = {word: row["name"] for row in rows for word in row["accepted"]}
    names = {name for each in DIALECTS.values() for name in each} | {"fp16", "fp8", "default"}
    forms = ["{}", "torch.{}", "tensor({})", *(f"{dialect}:{{}}" for dialect in DIALECTS)]
    for word in {form.format(name) for form in forms for name in names} | listed.keys():
        try:
            taken = parse_dtype(f" {word.upper().replace(':', ' : ')} ")
        except ValueError:
            taken = None
        assert listed.get(word) == taken
