import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    # Not for the session: while Playwright lives, no other test of this process could start an event loop.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """It fails the test on any error of a script, and on any breach of the content policy."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}, locale="en-US") as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("console", lambda said: faults.append(said.text) if "Content Security" in said.text else None)
        yield context.new_page()
    assert faults == []
