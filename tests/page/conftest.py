import pytest

from tests.support.browser import chromium, settled, visiting


# Playwright keeps an event loop running, which other modules' asyncio.run must not meet.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, server):
    with visiting(browser, server.url) as opened:
        settled(opened)
        yield opened
