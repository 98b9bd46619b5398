"""Building a request, and finding one's way in a large one."""

import copy
import json

import pytest
import safetensors
from playwright.sync_api import expect

from examples import llama_70b
from tests.support.browser import (
    copied,
    downloaded,
    enter,
    field,
    paste,
    press,
    settled,
    visiting,
)
from tests.support.files import opened

SELECTED = "box => box.value.slice(box.selectionStart, box.selectionEnd)"


def fill(page, at, **texts):
    for name, text in texts.items():
        place = field(page, f"{at}/{name}")
        is_list = place.evaluate("place => place.tagName") == "SELECT"
        (place.select_option if is_list else place.fill)(text)


def test_723_pasted_tensors_get_a_line_each_and_are_found_by_name(page):
    enter(page, llama_70b.REQUEST)
    text = page.locator("#json").input_value()
    assert json.loads(text) == llama_70b.REQUEST
    assert sum('"op"' in line for line in text.splitlines()) == 723
    page.get_by_label("Find a tensor to preview").fill("layers.79. UP_proj")
    expect(page.locator("#plan button")).to_have_text(["model.layers.79.mlp.up_proj.weight"])
    press(page, "Form")
    page.get_by_label("Find a tensor to edit").fill("lm_head")
    expect(page.locator("fieldset")).to_have_count(1)
    fill(page, "/tensors/722", shape="8, 8")
    assert json.loads(page.locator("#json").input_value())["tensors"][722]["shape"] == [8, 8]


def test_an_error_among_723_tensors_leads_to_its_place_in_the_json_and_the_form(page):
    request = copy.deepcopy(llama_70b.REQUEST)
    request["tensors"][600] = {**request["tensors"][600], "shape": [4, -7]}
    paste(page, json.dumps(request))
    fault = page.get_by_role("button", name="/tensors/600/shape/1")
    fault.click()
    box = page.locator("#json")
    assert box.evaluate(SELECTED) == "-7"
    top, bottom = box.evaluate(
        "b => [b.scrollTop, b.scrollTop + b.clientHeight].map(y => y / b.scrollHeight)"
    )
    assert top < 605 / len(box.input_value().splitlines()) < bottom
    press(page, "Form")
    page.get_by_label("Find a tensor to edit").fill("lm_head")
    fault.click()
    expect(field(page, "/tensors/600/shape")).to_be_focused()
    expect(field(page, "/tensors/600/shape")).to_be_in_viewport()


def test_a_syntax_error_leads_to_its_character(page):
    paste(page, '{\n"tensors": [\n  {"name": "a"; }]}')
    page.get_by_role("button", name="line 3").click()
    assert page.locator("#json").evaluate(SELECTED) == ";"


@pytest.mark.parametrize("width", [1280, 360])
def test_the_form_holds_still_while_errors_and_plans_come_and_go(browser, server, width):
    with visiting(browser, server.url, viewport={"width": width, "height": 700}) as page:
        settled(page)
        shape, controls = field(page, "/tensors/1/shape"), page.locator("#form input:visible")
        shape.fill("8, 8")
        settled(page)
        boxes = "all => all.map(each => each.getBoundingClientRect().toJSON())"
        before = controls.evaluate_all(boxes)
        shape.fill("8, " + ", ".join(["many"] * 9))
        expect(shape).to_have_attribute("aria-invalid", "true")
        expect(page.locator("#faults li").first).to_be_in_viewport()
        assert controls.evaluate_all(boxes) == before
        shape.fill("64, 64")
        settled(page)
        assert controls.evaluate_all(boxes) == before


def test_hexadecimal_is_refused_as_the_server_refuses_it_but_4x10_is_a_shape(page):
    fill(page, "/tensors/2", shape="4x10")
    expect(page.locator("#plan")).to_contain_text("[4, 10]")
    fill(page, "", seed="0x10")
    fill(page, "/tensors/2", shape="0x10")
    fill(page, "/tensors/1", op="values", values="1, 0x10")
    for pointer in ("/seed", "/tensors/2/shape/0", "/tensors/1/values/1"):
        expect(page.locator("#faults")).to_contain_text(f"{pointer}: '0x10' is not a number")


def test_the_newer_ops_generators_and_float4_are_built_previewed_and_copied(page, http):
    specs = [
        {"op": "bytes", "dtype": "float4_e2m1fn_x2", "shape": [2], "data": "cbg="},
        {"op": "logspace", "start": 0, "end": 2, "steps": 3, "shape": [3]},
        {"op": "copy", "of": "t1", "dtype": "float16", "shape": [3]},
        {"op": "bernoulli", "p": 0.5, "shape": [64]},
    ]
    press(page, "Start empty")
    for index, spec in enumerate(specs):
        press(page, "Add a tensor")
        fill(page, f"/tensors/{index}", **{name: str(value) for name, value in spec.items()})
    settled(page)
    for name, values in [("t0", "0.5, 6, -0, -1.5"), ("t1", "1, 10, 100"), ("t2", "1, 10, 100")]:
        press(page, name)
        expect(page.locator("#sample")).to_contain_text(f"Sample of {name}")
        expect(page.locator("#first-values")).to_have_text(values)
    press(page, "t3")
    press(page, "Python")
    tensors = [{"name": f"t{index}", **spec} for index, spec in enumerate(specs)]
    for settings in ({"rng": "portable"}, {"rng": ""}, {"rng": "cuda", "gpu": "t4"}):
        fill(page, "", seed="7", **settings)
        settled(page)
        request = {"seed": 7, **{k: v for k, v in settings.items() if v}, "tensors": tensors}
        file = http.post("/v1/tensors", json=request).content
        assert opened(downloaded(page, "Download file")) == opened(file)
        first = ", ".join(map(str, dict(safetensors.deserialize(file))["t3"]["data"][:12]))
        expect(page.locator("#first-values")).to_contain_text(first)
    code = copied(page, "Copy code")
    assert all(f"tw.{spec['op']}(" in code for spec in specs)
    assert 'gpu="40x1024"' in code  # A T4's multiprocessors and threads.
    assert field(page, "/gpu").evaluate("input => input.list.options[0].value") == "t4"


def test_a_cat_of_draws_that_follow_each_other_is_built_and_previewed(page, http):
    first = {"name": "1", "op": "trunc_normal", "shape": [2, 3], "rounds": 3, "seed": 5}
    second = {"name": "b, c", "op": "randn", "shape": [1, 3], "after": "1"}
    press(page, "Start empty")
    for index, spec in enumerate([first, second]):
        press(page, "Add a tensor")
        fill(page, f"/tensors/{index}", **{name: str(value) for name, value in spec.items()})
    press(page, "Add a tensor")
    fill(page, "/tensors/2", op="copy", of="1", shape="")
    fill(page, "/tensors/2", op="cat")
    expect(field(page, "/tensors/2/of")).to_have_value("")
    for text, names in [("1, 1", ["1", "1"]), ('["b, c", "1"]', ["b, c", "1"])]:
        fill(page, "/tensors/2", of=text)
        settled(page)
        request = {"tensors": [first, second, {"name": "t2", "op": "cat", "of": names}]}
        file = http.post("/v1/tensors", json=request).content
        assert opened(downloaded(page, "Download file")) == opened(file)

    second["split"] = request["tensors"][2]["split"] = {"sections": 3, "dim": 1}
    enter(page, request)
    expect(field(page, "/tensors/2/of")).to_have_value('["b, c", "1"]')
    for name, shape in [("b, c", "[1, 3]"), ("t2", "[3, 3]")]:
        press(page, f"{name}.1")
        expect(page.locator("#diagram")).to_contain_text(f"{name} {shape} is cut along dimension 1")
        expect(page.locator("#sample")).to_contain_text(f"Sample of {name}.1")
