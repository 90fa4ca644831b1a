"""Browsers for tests of logging in, which cannot start logged in."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright


@contextmanager
def browsers(server):
    """Give a function that opens a page in a browser with no cookies."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_page(path):
            context = browser.new_context(base_url=server.url)
            context.set_default_timeout(60_000)
            page = context.new_page()
            page.goto(path)
            return page

        yield open_page
        browser.close()


def press(page, name):
    """Use the keyboard, because the console drops a click that comes right after one on the page before."""
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).press("Enter")


def log_in(page, name, password):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    press(page, "Log in")
    return page


def shows(page, words):
    return words in page.locator("body").inner_text()
