"""Pages in a real browser. Any script error, blocked resource or request to another host fails the test."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.chromium import EXECUTABLE, LAPTOP, chromium, fill_sign_in, layout_faults
from tests.support.camps import served
from tests.support.clinics import PASSWORD, clinic

__all__ = ["clinic"]

expect.set_options(timeout=30_000)
# `Axe.run` would also carry every rule that passed out of the page, which is slow.
_VIOLATIONS = "axe.run({resultTypes: ['violations']}).then(results => results.violations)"


@pytest.fixture(scope="package")
def browser():
    if EXECUTABLE is None:
        pytest.skip("Chromium is not on PATH")
    with chromium() as running:
        yield running


@pytest.fixture
def url(app):
    """Where `app` is served. It has no workers: see `tests.support.clinics`."""
    with served(app) as address:
        yield address


@pytest.fixture
def open_page(browser):
    """Gives a page, in a browser profile of its own, whose relative addresses lead to a server."""
    contexts, faults = [], []

    def open_at(address, viewport=LAPTOP):
        contexts.append(browser.new_context(base_url=address, viewport=viewport))
        page = contexts[-1].new_page()
        own = (address, "data:", "blob:")
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        return page

    yield open_at
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def sign_in(clinic, url, open_page):
    """Gives a page on which a new user of a role has signed in."""

    def as_new_user(role, username=None, viewport=LAPTOP):
        clinic.user(username or role, role)
        page = open_page(url, viewport)
        page.goto("/")
        fill_sign_in(page, username or role, PASSWORD)
        return page

    return as_new_user


@pytest.fixture
def assert_accessible():
    def check(page):
        page.evaluate(Axe().axe_script)
        found = page.evaluate(_VIOLATIONS)
        grave = [v for v in found if v["impact"] in ("serious", "critical")]
        assert [(v["id"], [node["target"] for node in v["nodes"][:3]]) for v in grave] == [], page.url
        assert layout_faults(page) == [], page.url

    return check
