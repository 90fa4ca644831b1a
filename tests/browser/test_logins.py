import re
from base64 import b32decode

import pytest
from django_otp.oath import totp

from ledger.actions import agents, users
from tests.browser.people import browsers, log_in, press, shows

LINK = "/admin/ledger/message/?q=a+b&p=1"


@pytest.fixture
def open_page(processes, infrai, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with browsers(processes.serve("--no-worker", **infrai.env)) as open_page:
        yield open_page


def enter(page, code):
    page.get_by_label("Code", exact=True).fill(code)
    press(page, "Confirm")
    return page


def test_a_second_login_tab_lands_on_its_page_and_old_sessions_stay_dead(open_page):
    password = users.add("ada", "support", by="tests")
    first = open_page("/admin/")
    second, without_script = first.context.new_page(), first.context.new_page()
    without_script.route("**/console.js", lambda route: route.abort())
    for tab in (second, without_script):
        tab.goto(LINK)

    for tab in (first, second, without_script):
        log_in(tab, "Ada", password)
    assert [tab.url.endswith(LINK) for tab in (second, without_script)] == [True, True]

    operator = log_in(open_page("/admin/auth/user/add/"), "olga", users.add("olga", "operator", by="tests"))
    operator.get_by_label("Name").fill("ADA")
    press(operator, "Add")
    assert shows(operator, "There is already a user named 'ada'")
    for choice in ("Disabled", "Support"):
        operator.goto(f"/admin/auth/user/{users.named('ada').pk}/role/")
        operator.get_by_label(choice).check()
        press(operator, "Save")
    first.goto("/admin/")
    assert "/admin/login/" in first.url
    assert log_in(first, "ada", password).url.endswith("/admin/")


def test_a_reload_issues_no_second_secret_and_a_stale_form_undoes_nothing(open_page, add_agent):
    agent = add_agent("bot").agent
    users.add("ada", "support", by="tests")
    page = log_in(
        open_page(f"/admin/ledger/agent/{agent.pk}/change/"), "olga", users.add("olga", "operator", by="tests")
    )

    press(page, "New key")
    page.reload()
    assert (agent.keys.count(), shows(page, "No new key was issued")) == (2, True)
    press(page, "New key")
    assert agents.find_key(page.locator("#secret").inner_text())

    page.goto(f"/admin/auth/user/{users.named('ada').pk}/password/")
    press(page, "Replace")
    password = page.locator("#secret").inner_text()
    page.reload()
    assert (users.named("ada").check_password(password), shows(page, "No new password was issued")) == (True, True)

    stale = page.context.new_page()
    for tab in (page, stale):
        tab.goto(f"/admin/ledger/agent/{agent.pk}/edit/")
    page.get_by_label("Hold every message").check()
    press(page, "Save")
    stale.get_by_label("Messages per run").fill("7")
    press(stale, "Save")
    assert (agents.named("bot").require_approval, shows(stale, "require approval is now")) == (True, True)
    assert stale.get_by_label("Messages per run").input_value() == "7"


def test_an_operator_requires_a_second_factor_and_resets_it(open_page):
    password = users.add("ada", "support", by="tests")
    users_page = f"/admin/auth/user/{users.named('ada').pk}/"
    operator = log_in(open_page(f"{users_page}role/"), "olga", users.add("olga", "operator", by="tests"))
    operator.get_by_label("Require a second factor").check()
    press(operator, "Save")

    page = log_in(open_page(LINK), "ada", password)
    assert page.locator(".sg-qr").evaluate("picture => picture.naturalWidth") > 100
    key = b32decode(page.locator("#authenticator-key").inner_text().replace(" ", ""))
    recovery_codes = re.findall(r"\S+", enter(page, f"{totp(key):06}").locator("#secret").inner_text())
    page.get_by_role("link", name="Continue").click()
    page.wait_for_url(lambda url: url.endswith(LINK))

    for code in (f"{totp(key, drift=1):06}", recovery_codes[0]):
        assert enter(log_in(open_page(LINK), "ada", password), code).url.endswith(LINK)

    operator.goto(f"{users_page}change/")
    operator.get_by_role("link", name="Reset second factor").click()
    press(operator, "Reset")
    page.reload()
    assert shows(log_in(page, "ada", password), "Set up a second factor")
