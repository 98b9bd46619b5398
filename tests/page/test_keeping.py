"""A request outlasts reloads, links and slips of the hand."""

import base64
import json
import random
import zlib

import pytest
from playwright.sync_api import expect

from examples import llama_70b
from tests.support.browser import choose, enter, field, paste, press, settled, visiting
from tests.support.files import one
from tests.support.server import eventually


def text_of(page):
    return page.locator("#json").input_value()


def fragment_for(data):
    return "#request=" + base64.urlsafe_b64encode(zlib.compress(data)).decode().rstrip("=")


def shared(page):
    """The address's fragment, once zlib finds the page's text in it."""

    def current():
        fragment = page.evaluate("location.hash")
        packed = base64.urlsafe_b64decode(fragment.partition("=")[2] + "==")
        return packed and zlib.decompress(packed).decode() == text_of(page) and fragment

    return eventually(current)


@pytest.mark.parametrize(
    "text",
    [
        '{"seed": 18446744073709551615,\n"tensors": [{"name": "é😀#%", "op": "eye", "n": 2.0}]}',
        '{"tensors": [1,] <img src=x onerror=alert(1)>',
        "",
        json.dumps(llama_70b.REQUEST, indent=0).replace("\n", " ").replace("[", "[\n", 1),
    ],
    ids=["a big integer", "not JSON", "nothing", "723 tensors"],
)
def test_an_address_brings_the_same_text_to_another_browser(page, browser, server, text):
    paste(page, text)
    with visiting(browser, server.url, shared(page)) as other:
        expect(other.locator("#build")).to_be_visible()
        assert text_of(other) == text
        expect(other.locator("main img")).to_have_count(0)


def test_an_edit_survives_a_reload_back_and_the_other_view(page, server):
    seed = field(page, "/seed")
    seed.fill("1234")
    page.reload()
    expect(seed).to_have_value("1234")
    seed.fill("5678")
    page.goto(f"{server.url}/healthz")
    page.go_back()
    expect(seed).to_have_value("5678")
    page.get_by_role("link", name="Dtypes").click()
    expect(page.locator("#dtypes")).to_be_visible()
    page.reload()
    expect(page.locator("#dtypes")).to_be_visible()
    page.go_back()
    expect(page.locator("#summary")).to_contain_text("seed 5678")


@pytest.mark.parametrize("fragment", ["", fragment_for(b'{"seed": 1, "tensors": []}')])
def test_an_edit_survives_a_reload_that_overtakes_the_history(browser, server, fragment):
    with visiting(browser, server.url, fragment) as page:
        page.evaluate("() => { history.replaceState = () => {}; }")  # As in a busy browser.
        field(page, "/seed").fill("1234")
        page.reload()
        expect(field(page, "/seed")).to_have_value("1234")


def test_a_reload_of_a_new_address_brings_no_earlier_draft(page, server):
    field(page, "/seed").fill("1234")
    page.goto(f"{server.url}/healthz")
    page.goto(f"{server.url}/" + fragment_for(b'{"seed": 1, "tensors": []}'))
    for _ in range(2):
        page.reload()
        expect(field(page, "/seed")).to_have_value("1")


def go_to(page, view):
    page.get_by_role("link", name=view).click()
    expect(page.locator(f"#{view.lower()}")).to_be_visible()


def test_a_click_on_the_current_view_adds_nothing_to_the_history(page):
    field(page, "/seed").fill("1")
    length = page.evaluate("history.length")
    go_to(page, "Build")
    assert page.evaluate("history.length") == length


@pytest.mark.parametrize("leaves", [False, True], ids=["on the page", "from another page"])
def test_no_place_in_the_history_brings_back_an_older_request(page, server, leaves):
    seed = field(page, "/seed")
    seed.fill("1")
    for view in ("Build", "Dtypes", "Build"):
        go_to(page, view)
    seed.press_sequentially("234")
    latest = text_of(page)
    if leaves:
        page.goto(f"{server.url}/healthz")
    with page.expect_navigation():
        page.evaluate("steps => history.go(-steps)", 2 + leaves)  # As from the Back button's menu.
    settled(page)
    assert text_of(page) == latest
    assert shared(page)


def test_a_bookmark_of_the_dtypes_tab_holds_the_latest_request(page, browser, server):
    field(page, "/seed").press_sequentially("234")
    go_to(page, "Dtypes")
    with visiting(browser, server.url, shared(page)) as other:
        expect(other.locator("#dtypes")).to_be_visible()
        go_to(other, "Build")
        assert text_of(other) == text_of(page)


def test_a_reload_straight_after_typing_loses_no_keystroke(page):
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)  # No timer can store them.
    field(page, "/tensors/0/name").press_sequentially("abcdef")
    latest = text_of(page)
    assert "abcdef" in latest
    page.reload()
    expect(page.locator("#json")).to_have_value(latest)


def test_back_returns_from_another_request_s_address(page, server):
    field(page, "/seed").fill("1234")
    shared(page)
    page.goto(f"{server.url}/{fragment_for(json.dumps(one('eye', name='i', n=2)).encode())}")
    expect(page.locator("#plan button")).to_have_text(["i"])
    page.go_back()
    expect(field(page, "/seed")).to_have_value("1234")


def test_a_request_too_long_for_an_address_says_so_and_survives_a_reload(page):
    data = base64.b64encode(random.Random(0).randbytes(780_000)).decode()
    request = one("bytes", dtype="uint8", shape=[780_000], data=data)
    page.get_by_role("button", name="Start empty").click()
    press(page, "Add a tensor")
    page.locator("#json").evaluate(  # Unseen, since drawing a line this long is slow.
        "(box, text) => { box.value = text; box.dispatchEvent(new Event('input')); }",
        json.dumps(request),
    )
    expect(page.get_by_role("alert")).to_contain_text("too long for the address")
    page.reload()
    settled(page)
    assert json.loads(text_of(page)) == request


@pytest.mark.parametrize(
    ("fragment", "message"),
    [
        (fragment_for(b'{"tensors": []}')[:-3], "damaged or cut short"),
        ("#request=<img src=x onerror=alert(1)>%", "damaged or cut short"),
        ("#<script>", "holds no request"),
        (fragment_for(b" " * 17 * 2**20), "past the limit of 16.8 MB"),
    ],
    ids=["cut", "markup", "unknown", "too large"],
)
def test_a_broken_address_gives_a_message_and_a_working_page(browser, server, fragment, message):
    with visiting(browser, server.url, fragment) as page:
        expect(page.get_by_role("alert")).to_contain_text(message)
        settled(page)


def test_changing_an_op_and_back_loses_no_field(page):
    before = json.loads(text_of(page))
    for op in ("eye", "full", "randn"):
        field(page, "/tensors/0/op").select_option(op)
        assert ("std" in json.loads(text_of(page))["tensors"][0]) == (op == "randn")
    assert json.loads(text_of(page)) == before


def test_undo_and_redo_pass_through_typing_a_double_click_on_remove_and_a_recipe(page):
    versions = [text_of(page)]
    field(page, "/tensors/0/name").press_sequentially("abc")
    versions.append(text_of(page))
    page.get_by_role("button", name="Remove tensor 0").dblclick()
    versions.append(text_of(page))
    assert len(json.loads(versions[-1])["tensors"]) == 2
    choose(page, "Diffusion latents for seed 42")
    versions.append(text_of(page))
    for version in versions[-2::-1]:
        press(page, "Undo")
        assert text_of(page) == version
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    expect(field(page, "/tensors/0/name")).to_have_value("up.weight")
    for version in versions[1:]:
        page.keyboard.press("ControlOrMeta+Shift+Z")
        assert text_of(page) == version


def test_typing_over_all_of_the_json_is_a_step_of_its_own(page):
    enter(page, one("eye", n=2))
    before = text_of(page)
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("oh")
    page.keyboard.press("ControlOrMeta+z")
    assert text_of(page) == before


def test_an_empty_request_is_on_offer_and_is_no_error(page):
    press(page, "Start empty")
    expect(page.locator("#verdict")).to_have_text("Add a tensor, or paste a request as JSON.")
    expect(page.locator("#results")).to_be_hidden()
    assert json.loads(text_of(page)) == {"tensors": []}
    press(page, "Add a tensor")
    expect(page.locator("#plan button")).to_have_text(["t0"])
