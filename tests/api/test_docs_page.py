import shutil

from playwright.sync_api import expect, sync_playwright


def test_the_page_sends_a_text_and_asks_no_other_host(live):
    requested, faults = [], []

    def keep_local(route):
        requested.append(route.request.url)
        return route.continue_() if route.request.url.startswith(f"{live.url}/") else route.abort()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(60_000)
        page.route("**/*", keep_local)
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(f"{live.url}/docs/")
        page.get_by_role("button", name="Authorize").click()
        page.get_by_label("auth-bearer-value").fill(live.caller.key)
        page.get_by_role("button", name="Apply credentials").click()
        page.get_by_role("button", name="Close").click()
        page.get_by_text("Send a text, at most once").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text("This text went out.", timeout=60_000)

    assert (len(live.texts), faults) == (1, [])
    assert [url for url in requested if not url.startswith(f"{live.url}/")] == []
