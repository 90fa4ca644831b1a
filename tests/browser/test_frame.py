"""The parts of a page that lean on Unfold's scripts or replace them: the menu, the theme and the preview."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from tests.browser.conftest import PHONE

expect.set_options(timeout=60_000)

ADD_TEMPLATE = "/admin/ledger/template/add/"


def menu_of(page):
    return page.get_by_role("navigation", name="Console")


def test_the_menu_opens_and_closes_on_a_phone(db, visit):
    with visit("support", "/admin/", PHONE) as page:
        button, menu = page.get_by_role("button", name="Menu"), menu_of(page)
        expect(button).to_have_attribute("aria-expanded", "false")
        expect(menu).to_be_hidden()

        for close in (lambda: page.mouse.click(PHONE["width"] - 10, 400), lambda: page.keyboard.press("Escape")):
            button.click()
            expect(menu).to_be_visible()
            close()
            expect(menu).to_be_hidden()

        button.click()
        menu.get_by_role("link", name="Runs").click()
        expect(page.locator("h1")).to_have_text("Runs")
        expect(menu).to_be_hidden()


def test_a_laptop_keeps_the_menu_beside_the_page_whatever_unfolds_shortcuts_do(db, visit):
    with visit("support", "/admin/", {"width": 1280, "height": 720}) as page:
        page.get_by_text("Needs a person").wait_for()
        page.wait_for_load_state()
        page.keyboard.press("[")
        page.keyboard.press("Shift+?")

        menu_of(page).get_by_role("link", name="Runs").click()

        expect(page.locator("h1")).to_have_text("Runs")
        expect(page.get_by_role("button", name="Menu")).to_be_hidden()
        box = menu_of(page).bounding_box()
        assert box["x"] + box["width"] <= page.locator("#main").bounding_box()["x"]


def test_each_theme_can_be_chosen_by_name_and_is_kept(db, visit):
    with visit("support", "/admin/") as page:
        for name, scheme in (("Dark", "dark"), ("Light", "normal"), ("System", "normal")):
            menu_of(page).get_by_text("ada", exact=True).click()
            menu_of(page).get_by_text(name, exact=True).click()
            page.reload()
            expect(page.locator("html")).to_have_css("color-scheme", scheme)


@pytest.mark.parametrize(("stored", "system"), [('"dark"', "light"), ('"auto"', "dark")])
def test_a_theme_that_an_older_unfold_stored_still_applies(db, visit, stored, system):
    with visit("support", "/admin/", color_scheme=system) as page:
        page.get_by_text("Needs a person").wait_for()
        page.evaluate("theme => localStorage.setItem('adminTheme', theme)", stored)
        page.reload()

        expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_the_preview_ends_on_the_last_text_when_answers_are_slow(db, visit):
    with visit("operator", ADD_TEMPLATE) as page:
        text, held = page.get_by_label("Text", exact=True), []
        text.wait_for()
        page.wait_for_load_state()
        page.route(
            "**/preview/", lambda route: route.continue_() if "Third" in route.request.post_data else held.append(route)
        )

        for words in ("First", "Second", "Third"):
            with page.expect_request("**/preview/"):
                text.fill(words)

        expect(page.locator("#preview")).to_contain_text("Third")


def test_an_error_page_does_not_take_the_place_of_the_preview(db, visit):
    with visit("operator", ADD_TEMPLATE) as page:
        text, preview = page.get_by_label("Text", exact=True), page.locator("#preview")
        text.fill("First")
        expect(preview).to_contain_text("First")
        Session.objects.all().delete()

        finished = "new Promise(done => document.addEventListener('htmx:finally:request', () => done()))"
        page.evaluate(f"() => {{ window.finished = {finished} }}")
        text.fill("Second")
        page.evaluate("window.finished")

        assert "First" in preview.inner_text()
        assert "Nothing was changed" not in preview.inner_text()
