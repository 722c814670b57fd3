"""A browser for the tests that open the report page."""

import re

import pytest

from harness import need


@pytest.fixture(scope="module")
def chromium():
    need("chromium", "chromedriver")
    pytest.importorskip("selenium", reason="python3-selenium is not installed")
    from harness.browser import Browser

    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    yield chromium
    console, requests = chromium.console(), chromium.requests()
    assert console == []
    assert requests and [url for url in requests if not re.fullmatch(r"data:,|file:.*\.html", url)] == []
