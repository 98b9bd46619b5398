"""The page in headless Chromium."""

import json
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

# Chromium itself logs every refusal, which is how the server reports a mistake in a request.
REFUSAL = re.compile(
    r"Failed to load resource: the server responded with a status of (40[014]|413|422)"
)
# A name for loopback that the browser takes for another host, and so trusts only over HTTPS.
INSECURE_HOST = "tensorwell.test"
PROGRAMS = ("chromium-headless-shell", "chromium", "google-chrome")  # The quickest first.
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    if not (path := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        pytest.skip("no Chromium")
    with sync_playwright() as playwright:
        names = f"--host-resolver-rules=MAP {INSECURE_HOST} 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic", names])


@contextmanager
def visiting(browser, url, fragment="", expected=REFUSAL, **options):
    """Fails on any other console error, an uncaught exception or a request to another origin."""
    wrong = []
    with browser.new_context(
        permissions=["clipboard-read", "clipboard-write"], **options
    ) as context:
        page = context.new_page()
        page.on(
            "console",
            lambda m: m.type == "error" and not expected.match(m.text) and wrong.append(m.text),
        )
        page.on("pageerror", lambda error: wrong.append(str(error)))
        page.on(
            "request", lambda r: r.url.removeprefix("blob:").startswith(url) or wrong.append(r.url)
        )
        page.clock.install()  # It runs as usual until a test moves it on.
        page.goto(f"{url}/{fragment}")
        yield page
    assert not wrong, wrong


def settled(page):
    expect(page.locator('#build[data-state="current"]:not(:has(.stale))')).to_be_attached()


def field(page, pointer):
    return page.locator(f'[data-pointer="{pointer}"]')


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def type_across(page, *texts):
    """Types into the field that has the focus and those after it."""
    for index, text in enumerate(texts):
        if index:
            page.keyboard.press("Tab")
        page.keyboard.type(str(text))


def choose(page, recipe):
    page.get_by_label("Start from a recipe").select_option(label=recipe)
    settled(page)


def paste(page, text):
    press(page, "JSON")
    page.get_by_label("Request as JSON").fill(text)


def enter(page, request):
    paste(page, json.dumps(request))
    settled(page)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def copied(page, button):
    page.get_by_role("button", name=button).click()
    expect(page.locator("#take-note")).to_contain_text("copied")
    return page.evaluate("navigator.clipboard.readText()")
