"""The Chromium on PATH, driven by Playwright."""

import shutil
import subprocess
from collections import defaultdict
from contextlib import contextmanager
from math import inf
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

# The shell is the same engine, and does not build a window with its toolbars for each test.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
EXECUTABLE = next(filter(None, map(shutil.which, _NAMES)), None)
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


def _pdf_to_text(page, option):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    page.wait_for_load_state()
    pdf = page.pdf(prefer_css_page_size=True)
    return subprocess.run(["pdftotext", option, "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()


def printed_pages(page):
    """The text of each sheet, when the page is printed to PDF."""
    return _pdf_to_text(page, "-layout").split("\f")[:-1]


def _middle(word):
    return (float(word.get("yMin")) + float(word.get("yMax"))) / 2


def printed_words(page):
    """The words of each printed line, by their place on the paper from left to right."""
    lines = defaultdict(list)
    for number, sheet in enumerate(ElementTree.fromstring(_pdf_to_text(page, "-bbox")).iterfind(".//{*}page")):
        line = -inf
        for word in sorted(sheet, key=_middle):
            if _middle(word) > line + 4:  # points; two fonts on one line differ by less
                line = _middle(word)
            lines[number, line].append((float(word.get("xMin")), word.text))
    return [[text for _, text in sorted(words)] for _, words in sorted(lines.items())]
