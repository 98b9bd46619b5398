"""The page in headless Chromium."""

import json
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

# Chromium itself logs every refusal, which is how the server reports a mistake in a request.
REFUSAL = re.compile(
    r"Failed to load resource: the server responded with a status of (40[01]|413|422)"
)
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@contextmanager
def visiting(browser, url, **options):
    """Fails on any console error, uncaught exception or request to another origin."""
    wrong = []
    with browser.new_context(
        permissions=["clipboard-read", "clipboard-write"], **options
    ) as context:
        page = context.new_page()
        page.on(
            "console",
            lambda m: m.type == "error" and not REFUSAL.match(m.text) and wrong.append(m.text),
        )
        page.on("pageerror", lambda error: wrong.append(str(error)))
        page.on(
            "request", lambda r: r.url.removeprefix("blob:").startswith(url) or wrong.append(r.url)
        )
        page.goto(url)
        yield page
    assert not wrong


def settled(page):
    expect(page.locator("#results[inert], .stale")).to_have_count(0)
    expect(page.locator("#snippet")).not_to_be_empty()


def enter(page, request):
    page.get_by_role("button", name="JSON", exact=True).click()
    page.get_by_label("Request as JSON").fill(json.dumps(request))
    settled(page)


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def copied(page, button):
    page.get_by_role("button", name=button).click()
    expect(page.locator("#take-note")).to_contain_text("copied")
    return page.evaluate("navigator.clipboard.readText()")
