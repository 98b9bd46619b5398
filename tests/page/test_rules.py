"""The Dtypes tab's rules of promotion and casting, and its newer spellings."""

from itertools import product

import pytest
import torch
from playwright.sync_api import expect

import tensorwell as tw
from tests.support.browser import type_across

CELLS = "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"


@pytest.fixture
def tab(page):
    page.get_by_role("link", name="Dtypes").click()
    return page


def promoted(a, b):
    try:
        return str(torch.promote_types(getattr(torch, a), getattr(torch, b))).removeprefix("torch.")
    except RuntimeError:
        return None


def can_cast(a, b):
    return torch.can_cast(getattr(torch, a), getattr(torch, b))


def test_two_dtypes_are_chosen_and_torch_s_answers_are_shown(tab):
    for a, b in [("uint8", "int8"), ("int64", "float16"), ("uint32", "bool")]:
        tab.get_by_label("First dtype").focus()
        type_across(tab, a, b)
        result = promoted(a, b)
        lines = [
            f"{a} and {b} promote to {result}."
            if result
            else f"torch refuses to promote {a} and {b}.",
            *(
                f"{x} {'can' if can_cast(x, y) else 'cannot'} be cast to {y}."
                for x, y in [(a, b), (b, a)]
            ),
        ]
        expect(tab.locator("#pair p")).to_have_text(lines)


def test_the_overview_agrees_with_torch_on_every_pair(tab, http):
    tab.get_by_text("Every pair").click()
    promotions, casts = (
        {(row[0], column): cell for row in rows for column, cell in zip(head, row, strict=True)}
        for head, *rows in (table.evaluate(CELLS) for table in tab.locator("#pairs table").all())
    )
    shown = {(name, name): name for name in map(str, tw.DType)} | promotions
    for item in tab.locator("#pairs li").all():
        a, b, shown[a, b] = item.locator("code").all_inner_texts()
    kinds = {dtype["name"]: dtype["kind"] for dtype in http.get("/v1/dtypes").json()}
    for a, b in product(map(str, tw.DType), repeat=2):
        assert shown.get((a, b), shown.get((b, a), "\N{EN DASH}")) == (
            promoted(a, b) or "\N{EN DASH}"
        )
        assert casts[f"from {kinds[a]}", f"to {kinds[b]}"] == ("yes" if can_cast(a, b) else "no")


def test_the_search_finds_part_of_any_accepted_spelling(tab):
    tab.get_by_role("searchbox").press_sequentially("tensor(int6")
    expect(tab.locator("#dtype-table td:first-child")).to_have_text(["int64"])
    expect(tab.locator("#dtype-table")).to_contain_text("tensor(int64)")
    expect(tab.locator("#collision")).to_be_hidden()
