import json
import random

import pytest
import torch
from playwright.sync_api import expect

import tensorwell as tw
from tests.support.browser import choose, copied, downloaded, enter, field, press, settled, visiting
from tests.support.files import one, opened
from tests.support.oracle import expected


def test_a_split_request_is_built_in_the_form_previewed_and_downloaded(page, http):
    choose(page, "Diffusion latents for seed 42")
    field(page, "/seed").fill("18446744073709551615")
    field(page, "/tensors/0/name").fill("w")
    field(page, "/tensors/0/shape").fill("4, 10")
    page.locator("summary", has_text="split").click()
    field(page, "/tensors/0/split/sections").fill("3")
    field(page, "/tensors/0/split/dim").fill("-1")
    settled(page)
    assert page.locator("#plan td:nth-child(3)").all_inner_texts() == ["[4, 4]", "[4, 3]", "[4, 3]"]

    page.get_by_role("button", name="w.1").click()
    expect(page.locator("#sample")).to_contain_text("Sample of w.1: all 12 elements")
    expect(page.locator("#diagram text")).to_have_text(["0:4", "4:7", "7:10"])
    whole = torch.randn(4, 10, generator=torch.Generator().manual_seed(2**64 - 1))
    shown = [float(text) for text in page.locator("#first-values").inner_text().split(",")]
    assert torch.equal(torch.tensor(shown), whole[:, 4:7].flatten())

    spec = one("randn", name="w", shape=[4, 10], dtype="float32", split={"sections": 3, "dim": -1})
    file = downloaded(page, "Download file")
    assert opened(file) == expected({"seed": 2**64 - 1, **spec})
    assert http.get(copied(page, "Copy link")).content == file


def test_an_error_shows_at_its_field_and_goes_when_it_is_mended(page):
    take = field(page, "/tensors/1/split/take")
    take.fill("8")
    expect(take).to_have_attribute("aria-invalid", "true")
    expect(take).to_have_accessible_description("the parts are numbered 0 to 7")
    expect(take).to_be_focused()
    expect(page.locator("#results")).to_have_attribute("inert", "")
    take.fill("7")
    settled(page)
    expect(page.locator("[aria-invalid]")).to_have_count(0)


def test_an_error_on_another_page_of_the_form_is_one_click_away(page):
    request = {"tensors": [{"name": f"t{k}", "op": "ones", "shape": [1]} for k in range(30)]}
    request["tensors"][25]["dtpye"] = "int8"
    page.get_by_role("button", name="JSON", exact=True).click()
    page.get_by_label("Request as JSON").fill(json.dumps(request))
    page.get_by_role("button", name="Form").click()
    page.get_by_role("button", name="/tensors/25/dtpye").click()
    expect(field(page, "/tensors/25/dtpye")).to_be_focused()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.press("Delete")
    settled(page)


def test_broken_json_gives_its_line_and_is_not_lost(page):
    page.get_by_role("button", name="JSON", exact=True).click()
    page.get_by_label("Request as JSON").fill('{\n"tensors": [1,]}')
    expect(page.locator("#faults")).to_contain_text("line 2")
    page.get_by_role("button", name="Form").click()
    expect(page.get_by_label("Request as JSON")).to_be_visible()


def test_markup_in_names_and_metadata_stays_text(page, http):
    name = '<img src=x onerror="alert(1)">'
    enter(page, {"metadata": {name: name}, **one("ones", name=name, shape=[4], split={"size": 2})})
    expect(page.locator("#plan button").first).to_have_text(f"{name}.0")
    expect(page.locator("#diagram")).to_contain_text(name)
    page.get_by_role("button", name="Form").click()
    expect(field(page, "/tensors/0/name")).to_have_value(name)
    expect(page.locator("main img")).to_have_count(0)
    assert "default-src 'none'" in http.get("/").headers["content-security-policy"]


def test_every_dtype_previews_its_values(page):
    def values(dtype):
        if dtype.is_complex:
            return [{"re": 1.5, "im": -2}], "1.5-2i"
        if dtype.is_integral:
            return [dtype.number.min, dtype.number.max], f"{dtype.number.min}, {dtype.number.max}"
        if dtype.is_quantized:
            return [-1, 2.5], "-1, 2.5"
        if dtype.is_packed:
            return None, "0.5, 6, -0, -1.5"
        if dtype == "float8_e8m0fnu":
            return [0.25, "nan"], "0.25, NaN"
        return [-1.5, 2**-9, "nan"], "-1.5, 0.001953125, NaN"

    rule = {"scale": 0.5, "zero_point": 3}
    specs = [
        {
            "name": d,
            "op": "values",
            "values": values(d)[0],
            "dtype": d,
            "quantization": rule if d.is_quantized else None,
        }
        | ({"op": "bytes", "shape": [2], "data": "cbg="} if d.is_packed else {})
        for d in tw.DType
    ]
    enter(page, {"tensors": specs})
    for dtype in tw.DType:
        page.get_by_role("button", name=dtype, exact=True).click()
        expect(page.locator("#sample")).to_contain_text(f"Sample of {dtype}:")
        expect(page.locator("#first-values")).to_have_text(values(dtype)[1])


def test_a_141_gb_request_previews_a_bounded_sample_or_says_why_not(page, server):
    before = server.metric("tensorwell_sent_bytes_total")
    choose(page, "A 70B Llama checkpoint")
    expect(page.locator("#summary")).to_contain_text("723 tensors, 141 GB")
    page.get_by_role("button", name="model.layers.9.mlp.up_proj.weight").click()
    expect(page.locator("#sample")).to_contain_text("the first 262,144 of 234,881,024 elements")
    assert server.metric("tensorwell_sent_bytes_total") - before < 2**22
    portable = page.locator("#first-values").text_content()
    field(page, "/rng").select_option("torch")
    expect(page.locator("#first-values")).not_to_have_text(portable)
    expect(page.locator("#sample")).to_contain_text("the first 262,144 of 234,881,024 elements")
    enter(page, one("randperm", n=2**26))
    expect(page.locator("#sample")).to_contain_text("would first have to draw all of")
    with page.expect_request("**/v1/files/**"):
        page.route("**/v1/files/**", lambda route: None)  # Held, to spare the server the work.
        press(page, "Preview anyway")


def test_a_request_too_long_for_a_link_still_previews_and_downloads(page):
    request = one("values", values=random.Random(0).sample(range(10**9), 3000), dtype="int32")
    enter(page, request)
    expect(page.get_by_role("button", name="Copy link")).to_be_disabled()
    expect(page.locator("#first-values")).to_contain_text(str(request["tensors"][0]["values"][5]))
    assert opened(downloaded(page, "Download file")) == expected(request)


def test_the_form_has_every_op_and_field_of_the_schema(page, http):
    schema = http.get("/v1/schema.json").json()
    for op, target in schema["properties"]["tensors"]["items"]["discriminator"]["mapping"].items():
        field(page, "/tensors/2/op").select_option(op)
        for name in schema["$defs"][target.rpartition("/")[2]]["properties"]:
            expect(field(page, f"/tensors/2/{name}")).to_have_count(1)


def test_a_hidden_tensor_is_overwritten_in_the_form_and_its_split_copy_previewed(page):
    original = {"name": "a", "op": "arange", "end": 8, "dtype": "float32"}
    copy = {"name": "b", "op": "copy", "of": "a", "dtype": "float16", "split": {"sections": 2}}
    enter(page, {"tensors": [original, copy]})
    page.get_by_role("button", name="Form", exact=True).click()
    page.locator("summary", has_text="hidden").first.click()
    field(page, "/tensors/0/hidden").select_option("true")
    page.locator("summary", has_text="overwrite").first.click()
    press(page, "Add a range")
    for name, text in {"start": "1", "stop": "3", "fill_value": "77"}.items():
        field(page, f"/tensors/0/overwrite/0/{name}").fill(text)
    settled(page)
    expect(page.locator("#diagram")).to_contain_text("into 2 parts")
    expect(page.locator("#first-values")).to_contain_text("77")
    original |= {"hidden": True, "overwrite": [{"start": 1, "stop": 3, "fill_value": 77}]}
    assert opened(downloaded(page, "Download file")) == expected({"tensors": [original, copy]})


def test_a_tensor_is_added_and_edited_by_keyboard(page):
    page.get_by_role("button", name="Add a tensor").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("typed")
    page.keyboard.press("Tab")
    page.keyboard.type("o")
    settled(page)
    page.get_by_role("button", name="typed").press("Enter")
    expect(page.locator("#first-values")).to_contain_text("1, 1, 1")


def test_the_dtype_table_is_searched_across_dialects_and_warns_of_collisions(page):
    page.get_by_role("link", name="Dtypes").click()
    expect(page.locator("#dtype-table tbody tr")).to_have_count(25)
    expect(page.locator("#dtype-table")).to_contain_text("to 1.7977e+308")
    page.get_by_role("searchbox").fill("Byte")
    expect(page.locator("#collision")).to_contain_text("uint8 in c10; int8 in numpy")
    page.get_by_role("searchbox").fill("onnx:16")
    expect(page.locator("#dtype-table td:first-child")).to_have_text(["bfloat16"])
    expect(page.locator(".bits span")).to_have_text(["1", "8", "7"])


def test_the_dtype_search_says_what_a_request_would_make_of_a_spelling(page):
    page.get_by_role("link", name="Dtypes").click()
    for query, names, warning in [
        ("e4m3", ["float8_e4m3fn", "float8_e4m3fnuz"], "depends on the library"),
        ("torch.float32", ["float32"], None),
        ("ml_dtypes:float8_e4m3", ["float8_e4m3fn", "float8_e4m3fnuz"], "ml_dtypes has 'float8_"),
        ("float4_e", ["float4_e2m1fn_x2"], None),
    ]:
        page.get_by_role("searchbox").fill(query)
        expect(page.locator("#dtype-table td:first-child")).to_have_text(names)
        expect(page.locator("#collision")).to_contain_text(warning or "")
        expect(page.locator("#collision")).to_be_visible(visible=bool(warning))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_needs_no_sideways_scrolling(browser, server, scheme):
    with visiting(
        browser, server.url, viewport={"width": 360, "height": 740}, color_scheme=scheme
    ) as page:
        settled(page)
        for link in ("Build", "Dtypes"):
            page.get_by_role("link", name=link).click()
            expect(page.locator(f"#{link.lower()}")).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        red = int(
            page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]
        )
        assert (red < 128) == (scheme == "dark")
