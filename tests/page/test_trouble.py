"""Keys, refusals, and a server that stops answering."""

import re

import psutil
from playwright.sync_api import expect

from tests.support.browser import copied, downloaded, enter, field, press, settled, visiting
from tests.support.files import one, opened
from tests.support.oracle import expected
from tests.support.server import running, stalled_reader

PHONE = {"width": 360, "height": 640}
HEARTBEAT_MS = 4000


def test_a_key_is_checked_once_at_a_time_and_stays_out_of_the_address_and_the_code(browser, keyed):
    request = {"seed": 1, **one("rand", shape=[3], dtype="float32")}
    with visiting(browser, keyed.url, viewport=PHONE) as page:
        page.get_by_label("API key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("The server refused that key.")
        expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)

        held = []
        page.route("**/v1/info", lambda route: held.append(route))
        page.get_by_label("API key").fill("open-sesame")
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Use key")).to_be_disabled()
        (check,) = held
        page.route("**/v1/info", lambda route: route.continue_())
        check.continue_()
        enter(page, request)
        assert opened(downloaded(page, "Download file")) == expected(request)
        assert "open-sesame" not in copied(page, "Copy code")
        assert "open-sesame" not in page.evaluate("location.href + history.state.text")


def test_a_key_that_stops_working_is_asked_for_again_and_the_request_is_kept(browser, keyed):
    with visiting(browser, keyed.url) as page:
        page.get_by_label("API key").fill("open-sesame")
        press(page, "Use key")
        settled(page)
        page.evaluate("sessionStorage.setItem('key', 'withdrawn')")
        field(page, "/seed").fill("1234")
        page.get_by_label("API key").fill("open-sesame")
        press(page, "Use key")
        expect(page.locator("#summary")).to_contain_text("seed 1234")


def test_a_refused_download_gives_one_message_in_sight(browser):
    large, busy = one("zeros", shape=[2**30], dtype="uint8"), re.compile(".* status of 503")
    with (
        running(max_streams=1) as server,
        visiting(browser, server.url, expected=busy, viewport=PHONE) as page,
    ):
        downloads = []
        page.on("download", lambda download: downloads.append(download))
        enter(page, large)
        with stalled_reader(server, large):
            page.get_by_role("button", name="Download file").dblclick()
            message = page.get_by_text("Download file failed")
            expect(message).to_contain_text(
                server.http.post("/v1/tensors", json=large).json()["detail"]
            )
        expect(message).to_be_in_viewport()
        assert not downloads


def test_a_large_file_is_left_to_the_browser_to_stream(page):
    enter(page, one("zeros", shape=[2**26], dtype="uint8"))
    with page.expect_download() as started:
        press(page, "Download file")
    assert "/v1/files/" in started.value.url
    assert 2**26 < started.value.path().stat().st_size < 2**26 + 1024


def test_the_plan_is_out_of_date_while_the_server_is_stalled_or_stopped(browser):
    lost = re.compile("Failed to load resource: net::ERR_")
    with running() as server, visiting(browser, server.url, expected=lost) as page:
        settled(page)
        process, badge = psutil.Process(server.process.pid), page.get_by_text("Out of date")
        expect(badge).to_be_hidden()
        process.suspend()
        field(page, "/seed").fill("1234")
        expect(badge).to_be_visible()
        page.clock.run_for(2 * HEARTBEAT_MS)
        expect(page.locator("#status")).to_contain_text("not answering")
        process.resume()
        expect(page.locator("#summary")).to_contain_text("seed 1234")
        settled(page)
        expect(badge).to_be_hidden()
        process.kill()
        page.clock.run_for(HEARTBEAT_MS)
        expect(page.locator("#status")).to_contain_text("not answering")
        expect(badge).to_be_visible()
