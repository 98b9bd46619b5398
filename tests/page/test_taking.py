"""Copying and downloading, and the ways out of a failure or a wait."""

import random
import re
from contextlib import contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.browser import (
    INSECURE_HOST,
    copied,
    downloaded,
    enter,
    field,
    press,
    settled,
    visiting,
)
from tests.support.files import one, opened
from tests.support.oracle import expected
from tests.support.proxy import cutting
from tests.support.server import eventually, running, stalled_reader

HEARTBEAT_MS = 4000
FAILED = re.compile("Failed to load resource")
SMALL = {"seed": 1, **one("rand", shape=[3], dtype="float32")}
LARGE = one("zeros", shape=[80_000_000], dtype="uint8")


@pytest.fixture(scope="module")
def narrow():
    with running(max_streams=1, allowed_hosts=INSECURE_HOST) as started:
        yield started


@pytest.fixture
def troubled(browser, server):
    with visiting(browser, server.url, expected=FAILED) as page:
        enter(page, SMALL)
        yield page


@contextmanager
def suspended(server):
    process = psutil.Process(server.process.pid)
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def enter_seed(page, seed):
    press(page, "Form")
    field(page, "/seed").fill(str(seed))


def pasted(page):
    page.get_by_label("Request as JSON").fill("")
    page.keyboard.press("ControlOrMeta+v")
    return page.get_by_label("Request as JSON").input_value()


def test_long_text_is_copied_whole_over_plain_http(browser, narrow):
    request = one("values", values=random.Random(0).sample(range(10**6, 10**9), 300), dtype="int32")
    url = f"http://{INSECURE_HOST}:{narrow.port}"
    with visiting(browser, url) as page:
        assert not page.evaluate("isSecureContext")
        enter(page, request)
        code = page.locator("#snippet").text_content()
        press(page, "Copy code")
        expect(page.locator("#take-note")).to_have_text("Code copied.")
        assert len(code) > 2000
        assert pasted(page) == code

        enter(page, request)
        press(page, "Copy link")
        expect(page.locator("#take-note")).to_have_text("Link copied.")
        link = pasted(page)
        assert len(link) > 2000
        assert opened(narrow.http.get(link.removeprefix(url)).content) == expected(request)


def test_text_that_the_browser_will_not_copy_is_left_selected(page):
    page.evaluate("delete Navigator.prototype.clipboard; document.execCommand = () => false; 0")
    press(page, "Copy code")
    expect(page.locator("#take-note")).to_contain_text("would not copy")
    code = page.locator("#snippet").text_content()
    page.keyboard.press("ControlOrMeta+c")
    press(page, "JSON")
    assert pasted(page) == code


def test_a_large_download_needs_only_one_stream(browser, narrow):
    with visiting(browser, f"http://{INSECURE_HOST}:{narrow.port}") as page:
        enter(page, LARGE)
        asked = []
        page.on("request", lambda r: "/v1/files/" in r.url and asked.append(r.method))
        with page.expect_download() as started:
            press(page, "Download file")
        size = narrow.http.post("/v1/plan", json=LARGE).json()["size"]
        assert started.value.path().stat().st_size == size
        assert asked.count("GET") == 1


def test_a_refused_download_works_at_the_next_try(browser, narrow):
    eventually(narrow.holds_nothing)
    with visiting(browser, narrow.url, expected=FAILED) as page:
        enter(page, LARGE)
        with stalled_reader(narrow, LARGE):
            press(page, "Download file")
            expect(page.locator("#transfer")).to_contain_text("failed: streams")
        eventually(narrow.holds_nothing)
        assert len(downloaded(page, "Download file")) > 80_000_000
        expect(page.locator("#transfer")).not_to_contain_text("failed")


@pytest.mark.parametrize("request_", [SMALL, LARGE], ids=["through the tab", "by its link"])
def test_a_download_that_hangs_can_be_cancelled(browser, narrow, request_):
    eventually(narrow.holds_nothing)
    with visiting(browser, narrow.url) as page:
        downloads = []
        page.on("download", lambda download: downloads.append(download))
        enter(page, request_)
        with suspended(narrow):
            press(page, "Download file")
            page.clock.run_for(2 * HEARTBEAT_MS)
            expect(page.locator("#status")).to_contain_text("not answering")
            press(page, "Cancel download")
            expect(page.locator("#transfer")).to_contain_text("cancelled")
        settled(page)
        downloaded(page, "Download file")
        assert len(downloads) == 1


def test_a_download_that_breaks_off_saves_nothing(browser, server):
    # Chromium has up to six connections to a host, and only the download reaches this length.
    with (
        cutting([server.port], [2**23] * 20) as proxy,
        visiting(browser, proxy.url, expected=FAILED) as page,
    ):
        downloads = []
        page.on("download", lambda download: downloads.append(download))
        enter(page, one("zeros", shape=[2**24], dtype="uint8"))
        press(page, "Download file")
        expect(page.locator("#transfer")).to_contain_text(re.compile("broke off .* of 16.8 MB"))
        assert not downloads


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_plan_that_fails_once_is_tried_again(troubled, status):
    troubled.route("**/v1/plan", lambda route: route.fulfill(status=status), times=1)
    with troubled.expect_response("**/v1/plan"):
        enter_seed(troubled, 1234)
    troubled.clock.run_for(HEARTBEAT_MS)
    expect(troubled.locator("#summary")).to_contain_text("seed 1234")


def test_a_failed_plan_gives_its_reason_and_a_button(troubled):
    troubled.clock.pause_at(troubled.evaluate("Date.now() / 1000 + 1"))
    problem = {"detail": "out of order"}
    troubled.route("**/v1/plan", lambda route: route.fulfill(status=500, json=problem))
    enter_seed(troubled, 1234)
    troubled.clock.run_for(500)
    expect(troubled.locator("#status")).to_contain_text("out of order")
    expect(troubled.locator("[aria-invalid]")).to_have_count(0)
    troubled.unroute("**/v1/plan")
    with troubled.expect_response("**/v1/plan"):
        press(troubled, "Try again")
        troubled.clock.run_for(500)
    expect(troubled.locator("#summary")).to_contain_text("seed 1234")


def test_a_preview_can_be_cancelled_and_tried_again(troubled):
    troubled.route("**/v1/files/**", lambda route: None, times=1)
    press(troubled, "x")
    press(troubled, "Cancel preview")
    expect(troubled.locator("#sample")).to_contain_text("The preview of x was cancelled.")
    troubled.route("**/v1/files/**", lambda route: route.fulfill(status=502), times=1)
    press(troubled, "Try again")
    expect(troubled.locator("#sample")).to_contain_text("No sample: the server answered 502")
    press(troubled, "Try again")
    expect(troubled.locator("#sample")).to_contain_text("Sample of x")
    expect(troubled.get_by_role("button", name="Cancel preview")).to_be_hidden()


def use_key(page):
    page.get_by_label("API key").fill("open-sesame")
    press(page, "Use key")


def revoke_key(page):
    page.evaluate("sessionStorage.setItem('key', 'revoked')")


def test_a_revoked_key_is_asked_for_and_the_interrupted_work_goes_on(browser, keyed):
    with visiting(browser, keyed.url) as page:
        use_key(page)
        enter(page, SMALL)

        revoke_key(page)
        press(page, "Download file")
        expect(page.get_by_role("alert")).to_contain_text("no longer accepts")
        with page.expect_download() as started:
            use_key(page)
        assert opened(started.value.path().read_bytes()) == expected(SMALL)

        revoke_key(page)
        press(page, "x")
        use_key(page)
        settled(page)
        expect(page.locator("#sample")).to_contain_text("Sample of x")

        revoke_key(page)
        enter_seed(page, 12)
        expect(page.get_by_label("API key")).to_be_in_viewport()
        page.keyboard.type("34")
        use_key(page)
        expect(page.locator("#summary")).to_contain_text("seed 1234")
        assert "TENSORWELL_API_KEY" in copied(page, "Copy code")
