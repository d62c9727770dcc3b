"""The Chromium on PATH, driven by Playwright."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

EXECUTABLE = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
LAPTOP = {"width": 1440, "height": 900}
PHONE = {"width": 390, "height": 844}
TABLET = {"width": 768, "height": 1024}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=EXECUTABLE, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


def fill_sign_in(page, username, password):
    page.get_by_label("User name").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("button", name="Sign out").wait_for()
    page.wait_for_load_state()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def open_next(page):
    """From the worklist, take the next case and wait until it can be saved."""
    page.keyboard.press("n")
    page.wait_for_selector("#save:enabled")


def layout_faults(page):
    page.evaluate("scrollTo(0, 0)")
    return page.evaluate(Path(__file__).with_name("layout_faults.js").read_text())
