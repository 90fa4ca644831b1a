import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from ledger.actions import users

PHONE = {"width": 390, "height": 844}
DESKTOP = {"width": 1360, "height": 900}


@pytest.fixture
def visit(processes, infrai, monkeypatch):
    """`with visit(role, path) as page:` logs in to a real server, and fails on a script error or an outside request."""
    # Playwright runs an event loop in this thread, which Django takes for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    server = processes.serve(**infrai.env)

    @contextmanager
    def open_page(role, path, viewport=DESKTOP, **options):
        password, faults = users.add("ada", role, by="tests"), []
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_context(viewport=viewport, base_url=server.url, **options).new_page()
            page.set_default_timeout(60_000)
            page.on("pageerror", faults.append)
            page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
            page.goto(path)
            page.get_by_label("Username").fill("ada")
            page.locator("[name=password]").fill(password)
            page.get_by_role("button", name="Log in").click()
            yield page
            browser.close()
        assert faults == []

    return open_page
