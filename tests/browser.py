"""Real Chromium, driven by Playwright."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium_page():
    """A page in a new profile. A script error, or a request for anything but a file, fails the test."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    faults = []

    def note(request):
        if not request.url.startswith(("file:", "blob:", "data:")):
            faults.append(request.url)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_context(viewport={"width": 1360, "height": 800}).new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", note)
        yield page
        browser.close()
    assert not faults
