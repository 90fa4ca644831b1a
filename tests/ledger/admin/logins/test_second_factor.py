import re
from base64 import b32decode

import pytest
from django.core.management import call_command
from django_otp.oath import totp
from django_otp.plugins.otp_totp.models import TOTPDevice

from ledger.actions import login_links, second_factor, users
from smsguard import startup
from tests.ledger.admin.logins.visitor import Visitor
from tests.support.dump import tables_holding

RECOVERY_CODE = re.compile(r"\b[a-z2-9]{4}-[a-z2-9]{4}-[a-z2-9]{4}$", re.MULTILINE)


class App:
    def __init__(self, page):
        self.key = b32decode(re.search(r'authenticator-key">(.*?)<', page.content.decode())[1].replace(" ", ""))

    def code(self, steps_ahead=0):
        return f"{totp(self.key, drift=steps_ahead):06}"


@pytest.fixture
def owner(password):
    """Ada, logged in, who has chosen to set up a second factor."""
    visitor = Visitor()
    visitor.log_in("ada", password)
    visitor.app = App(visitor.get("/admin/second_factor/"))
    visitor.first_code = visitor.app.code()
    page = visitor.post("/admin/second_factor/", {"code": visitor.first_code})
    visitor.recovery_codes = RECOVERY_CODE.findall(page.content.decode())
    return visitor


@pytest.fixture
def halfway(owner, password):
    visitor = Visitor()
    visitor.log_in("ada", password)
    return visitor


def test_a_password_alone_opens_nothing_and_a_code_works_once(owner, halfway, clock):
    assert not halfway.is_in
    assert b"has been used" in halfway.enter(owner.first_code).content

    clock.advance(2)
    code = owner.app.code(1)
    halfway.enter(f"{code[:3]} {code[3:]}")
    assert halfway.is_in


def test_guessing_is_slowed(owner, halfway, clock, settings):
    settings.OTP_TOTP_THROTTLE_FACTOR = 300
    halfway.enter("no code")

    assert b"Try again in" in halfway.enter(owner.app.code(1)).content
    assert not halfway.is_in


def test_a_recovery_code_works_once_and_is_not_stored(owner, halfway, password):
    code = owner.recovery_codes[0]
    assert (len(set(owner.recovery_codes)), tables_holding(code, code.replace("-", ""))) == (10, set())

    halfway.enter(f" {code.upper()} ")
    again = Visitor()
    again.log_in("ada", password)
    again.enter(code)

    assert (halfway.is_in, again.is_in, second_factor.recovery_codes_left(users.named("ada"))) == (True, False, 9)


@pytest.mark.parametrize("meanwhile", ["wait", "password", "disable"])
def test_a_right_password_is_not_remembered_past_a_change(owner, halfway, clock, meanwhile):
    if meanwhile == "wait":
        clock.advance(minutes=11)
    else:
        call_command("user", meanwhile, "ada")

    assert halfway.enter(owner.recovery_codes[0])["Location"].startswith("/admin/login/?")


def test_renewing_the_codes_or_removing_the_factor_takes_a_code(owner, clock):
    def change(what, code):
        return owner.post("/admin/second_factor/", {"change": what, "code": code}).content.decode()

    renewed = RECOVERY_CODE.findall(change("codes", owner.recovery_codes[0]))
    assert "wrong, or has been used" in change("remove", owner.recovery_codes[1])
    assert TOTPDevice.objects.exists()

    clock.advance(2)
    change("remove", renewed[0])
    assert (TOTPDevice.objects.exists(), owner.is_in) == (False, True)


def test_where_it_is_required_nobody_gets_in_before_setting_it_up(password, settings):
    settings.SMSGUARD_REQUIRE_TOTP = True
    ada, other = Visitor(), Visitor()
    for visitor in (ada, other):
        visitor.log_in("ada", password)
    app, others_app = App(ada.get("/admin/login/code/")), App(other.get("/admin/login/code/"))

    assert b"That code is wrong" in ada.enter("no code").content
    assert (ada.is_in, TOTPDevice.objects.exists()) == (False, False)
    ada.enter(app.code())
    other.enter(others_app.code(1))
    assert (ada.is_in, other.is_in) == (True, False)


def test_a_start_ends_the_sessions_that_its_settings_would_not_have_let_in(owner, halfway, settings):
    halfway.enter(owner.recovery_codes[0])
    linked = Visitor()
    linked.post(f"/admin/login/link/?token={login_links.issue(users.named('ada'), by='tests')}")

    def after_a_start():
        startup.prepare()
        return [visitor.is_in for visitor in (owner, halfway, linked)]

    assert after_a_start() == [True, True, True]
    settings.SMSGUARD_REQUIRE_TOTP = True
    assert after_a_start() == [False, True, True]
    settings.SMSGUARD_PASSWORD_LOGIN = False
    assert after_a_start() == [False, False, True]


def test_the_command_requires_and_resets_it_and_each_ends_sessions(owner, password):
    call_command("user", "totp", "ada", "reset")
    assert not owner.is_in
    owner.log_in("ada", password)
    assert owner.is_in

    call_command("user", "totp", "ada", "require")
    assert not owner.is_in
    assert "/login/code/" in owner.log_in("ada", password)["Location"]
