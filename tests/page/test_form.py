"""The form takes keys as they were meant, and says where each mistake is."""

import json

import pytest
from playwright.sync_api import expect

from examples import llama_70b
from tests.support.browser import downloaded, enter, field, press, settled, type_across, visiting
from tests.support.files import one, opened
from tests.support.oracle import expected


def specs(page):
    return json.loads(page.locator("#json").input_value())["tensors"]


def retype(page, pointer, text):
    field(page, pointer).click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(text)


def type_op(page, index, op):
    field(page, f"/tensors/{index}/op").focus()
    page.keyboard.type(op)
    page.keyboard.press("Tab")


def in_form(page, request):
    enter(page, request)
    press(page, "Form")


def shapes(page):
    return page.locator("#plan td:nth-child(3)")


@pytest.mark.parametrize(
    ("op", "name", "text", "shape"),
    [("copy", "of", "x", "[2, 8]"), ("cat", "of", "x", "[2, 8]"), ("arange", "end", "16", "[16]")],
)
def test_an_added_tensor_s_shape_does_not_reshape_another_op(page, op, name, text, shape):
    in_form(page, one("ones", name="x", shape=[2, 8]))
    press(page, "Add a tensor")
    type_op(page, 1, op)
    retype(page, f"/tensors/1/{name}", text)
    expect(shapes(page)).to_have_text(["[2, 8]", shape])
    type_op(page, 1, "zeros")
    expect(shapes(page)).to_have_text(["[2, 8]", "[4, 4]"])


def test_a_folded_sequence_keeps_its_shape_under_an_op_that_needs_one(page):
    in_form(page, one("arange", end=6, shape=[2, 3]))
    type_op(page, 0, "ones")
    assert specs(page)[0]["shape"] == [2, 3]


def test_each_op_is_chosen_by_typing_its_name_on_the_closed_list(page):
    in_form(page, one("ones", shape=[2]))
    ops = field(page, "/tensors/0/op").locator("option").all_inner_texts()
    for op in [*ops, "randn", "rand"]:
        type_op(page, 0, op)
        assert specs(page)[0]["op"] == op


def test_typing_goes_on_at_the_caret_after_undo_and_redo_in_long_json(page):
    enter(page, llama_70b.REQUEST)
    box = page.locator("#json")
    box.click()
    before, (at, top) = box.input_value(), box.evaluate("b => [b.selectionEnd, b.scrollTop]")
    page.keyboard.type("0")
    page.keyboard.press("ControlOrMeta+z")
    page.keyboard.type("x")
    page.keyboard.press("ControlOrMeta+z")
    page.keyboard.press("ControlOrMeta+Shift+z")
    page.keyboard.type("y")
    assert at < len(before) - 100
    assert box.input_value() == f"{before[:at]}xy{before[at:]}"
    assert box.evaluate("b => b.scrollTop") == top


def test_typing_goes_on_at_the_caret_after_undo_in_a_field(page):
    in_form(page, one("ones", name="aaaa", shape=[2]))
    field(page, "/tensors/0/name").click()
    for key in ("End", "ArrowLeft", "a", "ControlOrMeta+z", "b"):
        page.keyboard.press(key)
    assert specs(page)[0]["name"] == "aaaba"


@pytest.mark.parametrize("between", ["a look", "a new name", "another tensor", "undo"])
def test_an_op_s_fields_return_after_the_json_was_shown(page, between):
    spec = {"name": "x", "op": "randn", "shape": [2, 3], "std": 0.5, "seed": 4}
    in_form(page, {"tensors": [spec]})
    type_op(page, 0, "eye")
    press(page, "JSON")
    box, now = page.locator("#json"), {"name": "x", "op": "eye"}
    assert specs(page) == [now]
    if between == "a new name":
        spec["name"] = now["name"] = "y"
        box.fill(json.dumps({"tensors": [now]}))
    elif between != "a look":
        box.fill(json.dumps({"tensors": [{"name": "w", "op": "eye", "n": 1}, now]}))
    if between == "undo":
        press(page, "Undo")
    press(page, "Form")
    type_op(page, len(specs(page)) - 1, "randn")
    assert specs(page)[-1] == spec


def test_a_separator_of_thousands_gets_a_question_in_any_field(page):
    in_form(page, {"tensors": [{"name": "x", "op": "values", "values": [1], "split": {"size": 1}}]})
    for name, text, doubt in [
        ("shape", "50,000, 768", "50,000"),
        ("shape", "[768, 50,257]", "50,257"),
        ("shape", "3,224,224", "3,224,224"),
        ("shape", "8,50,000", "8,50,000"),
        ("shape", "50 000", "50 000"),
        ("shape", "50 257, 768", "50 257"),
        ("values", "2, -1,024.5", "-1,024.5"),
        ("split/size", "1,024", "1,024"),
        ("split/lengths", "1,000, 24", "1,000"),
    ]:
        retype(page, f"/tensors/0/{name}", text)
        expect(page.locator("#form")).to_contain_text(f"is '{doubt}' one number?")


def test_a_list_with_no_doubt_in_it_gets_no_question(page):
    in_form(page, one("empty", shape=[1]))
    for text, shape in {
        "50000, 768": [50000, 768],
        "3, 224, 224": [3, 224, 224],
        "[3,224,224]": [3, 224, 224],
        "1,3,224,224": [1, 3, 224, 224],
        "1024,768": [1024, 768],
        "3 224 224": [3, 224, 224],
        "(5,)": [5],
        "2,0,3": [2, 0, 3],
    }.items():
        field(page, "/tensors/0/shape").fill(text)
        assert specs(page)[0]["shape"] == shape


@pytest.mark.parametrize("width", [1280, 360])
def test_four_mistakes_are_counted_and_each_message_is_below_its_field(browser, server, width):
    mistakes = {
        "/seed": ("soon", "'soon' is not a number"),
        "/tensors/0/std": ("big", "'big' is not a number"),
        "/tensors/0/shape": ("-3", "must be at least 0"),
        "/tensors/2/shape": ("wide", "'wide' is not a number"),
    }
    with visiting(browser, server.url, viewport={"width": width, "height": 700}) as page:
        for pointer, (text, message) in mistakes.items():
            retype(page, pointer, text)
            expect(page.locator("#form .fault", has_text=message)).to_be_visible()
            page.keyboard.press("Tab")
        for pointer, (_, message) in mistakes.items():
            note = page.locator("#form .fault:not(.floating)", has_text=message)
            expect(note).to_contain_text(pointer.rpartition("/")[2])
            above = field(page, pointer).bounding_box()
            assert 0 <= note.bounding_box()["y"] - above["y"] - above["height"] < 100
        press(page, "4 errors")
        for item in page.locator("#faults li").all():
            expect(item).to_be_in_viewport(ratio=0.9)


def test_a_click_reaches_its_button_though_a_message_then_takes_room_above_it(page):
    in_form(page, one("ones", shape=[2]))
    retype(page, "/tensors/0/shape", "many")
    expect(page.locator("#form .fault")).to_be_visible()
    page.get_by_role("button", name="Add a tensor").click(position={"x": 9, "y": 3}, delay=100)
    assert len(specs(page)) == 2


def test_overwrites_are_fields_that_say_that_they_count_elements(page):
    request = one("zeros", shape=[3, 4], dtype="float32")
    in_form(page, request)
    page.locator("summary", has_text="overwrite").click()
    expect(page.get_by_text("counts elements from 0, in row-major order")).to_be_visible()
    for keys in [(0, 1, 9), (2, 5, -2), (8, 13, 1.5)]:
        press(page, "Add a range")
        type_across(page, *keys)
    expect(field(page, "/tensors/0/overwrite").locator(".fault")).to_contain_text("12")
    expect(page.get_by_label("stop (element)").last).to_have_value("13")
    retype(page, "/tensors/0/overwrite/2/stop", "12")
    press(page, "Remove range 0")
    settled(page)
    request["tensors"][0]["overwrite"] = [
        {"start": 2, "stop": 5, "fill_value": -2},
        {"start": 8, "stop": 12, "fill_value": 1.5},
    ]
    assert specs(page) == request["tensors"]
    assert opened(downloaded(page, "Download file")) == expected(request)
    for _ in range(2):
        page.get_by_role("button", name="Remove range 0").press("Enter")
    assert "overwrite" not in specs(page)[0]
