"""From a pasted signature to a request."""

import json
import re

from playwright.sync_api import expect

import tensorwell as tw
from tests.support.browser import downloaded, field, paste, press, settled, type_across, visiting
from tests.support.server import ROOT

EXAMPLE = (ROOT / "examples/signatures/text_and_image.json").read_text()


def labels(page):
    return page.locator("#lengths label")


def test_a_signature_becomes_a_request_that_fits_it_and_undo_brings_it_back(page, tmp_path):
    paste(page, EXAMPLE)
    expect(page.locator("#results")).to_be_hidden()
    press(page, "This is a signature. Make a request from it…")
    expect(labels(page)).to_have_text(
        [
            "batch from 1 to 64",
            "seq any length",
            "pixels.2 any length",
            "pixels.3 any length",
            "seed optional",
        ]
    )
    type_across(page, 8, 16, 4, 5, "18446744073709551615\n")
    expect(page.locator("#summary")).to_contain_text("seed 18446744073709551615")
    settled(page)
    expect(page.locator("#signature")).to_be_hidden()
    (file := tmp_path / "inputs.safetensors").write_bytes(downloaded(page, "Download file"))
    report = tw.check(file, tw.signature(json.loads(EXAMPLE)))
    assert report.ok
    assert report.dims == {"batch": 8, "seq": 16, "pixels.2": 4, "pixels.3": 5}
    press(page, "Undo")
    expect(page.locator("#json")).to_have_value(EXAMPLE)
    expect(field(page, "/dims/seq")).to_have_value("16")


def test_each_wrong_length_is_told_at_its_field_and_the_signature_stays(page):
    paste(page, EXAMPLE)
    field(page, "/dims/batch").click()
    type_across(page, 65, "", 4, "4\n")
    expect(page.locator("#lengths .fault")).to_have_text(
        ["batch: must be from 1 to 64, not 65", "seq: give a length"]
    )
    expect(field(page, "/dims/batch")).to_be_focused()
    field(page, "/dims/batch").fill("64")
    field(page, "/dims/seq").fill("50,000")
    press(page, "Make a request")
    expect(page.locator("#lengths .fault")).to_contain_text(["seq: is '50,000' one number?"])
    field(page, "/dims/seq").fill(str(2**50))
    press(page, "Make a request")
    expect(page.locator("#signature-note")).to_contain_text("limit")
    expect(page.locator("#json")).to_have_value(EXAMPLE)


def test_a_fault_in_a_signature_leads_to_its_place(page):
    paste(page, EXAMPLE.replace("fp16", "bfloat"))
    page.get_by_role("button", name="/tensors/1/dtype").click()
    expect(page.locator("#signature-note")).to_have_text(
        "Correct the errors in the signature first."
    )
    page.keyboard.type('"bf16"')
    expect(field(page, "/dims/batch")).to_be_visible()
    expect(page.locator("#faults li")).to_have_count(0)


def test_the_page_asks_for_the_lengths_that_the_server_wants_and_names_stay_text(page):
    markup = '<img src=x onerror="alert(1)">'
    signature = {
        "dims": {" a/b~ ": {"min": 2}, "__proto__": {"max": 3}},
        "tensors": [
            {"name": markup, "dtype": "int8", "shape": [-1, "-1", "2", 2.0, " a/b~", None]},
            {"name": "y", "dtype": "int64", "shape": ["长", "__proto__", "a/b~"], "min": 2**60 + 1},
        ],
    }
    names = list(tw.signature(signature).length_ranges())
    paste(page, json.dumps(signature))
    expect(labels(page).locator("code")).to_have_text([*names, "seed"])
    expect(labels(page)).to_contain_text(["a/b~ at least 2", "__proto__ from 0 to 3"])
    expect(page.locator("main img")).to_have_count(0)
    labels(page).first.click()
    type_across(page, *[2] * len(names), "\n")
    settled(page)
    assert str(2**60 + 1) in page.locator("#json").input_value()


def test_a_signature_is_sent_again_after_a_lost_connection(browser, server):
    lost = re.compile("Failed to load resource")
    with visiting(browser, server.url, expected=lost) as page:
        page.route("**/v1/signatures/sample", lambda route: route.abort(), times=1)
        paste(page, EXAMPLE)
        expect(page.locator("#signature-note")).to_have_text("The server is not answering.")
        press(page, "Make a request")
        expect(field(page, "/dims/batch")).to_be_visible()


def test_a_signature_with_no_open_length_comes_through_an_address(page, browser, server):
    paste(page, json.dumps({"tensors": [{"name": "x", "dtype": "fp32", "shape": [2]}]}))
    page.wait_for_url("**#request=*")
    with visiting(browser, server.url, page.evaluate("location.hash")) as other:
        expect(other.locator("#json")).to_be_visible()
        press(other, "Make a request")
        expect(other.locator("#plan button")).to_have_text(["x"])
