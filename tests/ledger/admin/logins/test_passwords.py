from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import connections
from django.test import Client
from django.utils import timezone

from ledger.actions import login_links, users
from ledger.errors import Invalid, NotPossible
from smsguard import startup
from tests.ledger.admin.console import Person
from tests.ledger.admin.logins.visitor import Visitor


def test_a_session_ends_twelve_hours_after_its_login_however_it_is_used(password, clock):
    visitor = Visitor()
    visitor.log_in("ada", password)
    clock.advance(hours=11, minutes=59)
    visitor.get("/admin/second_factor/")
    assert visitor.is_in

    clock.advance(minutes=2)
    assert not visitor.is_in


def test_a_start_shortens_sessions_that_began_under_a_longer_limit(db):
    Session.objects.create(pk="old", expire_date=timezone.now() + timedelta(days=14))

    startup.prepare()

    assert timedelta(hours=11) < Session.objects.get().expire_date - timezone.now() <= timedelta(hours=12)


@pytest.mark.parametrize("wanted", ["https://example.test/", "//example.test/", "/\\example.test", "admin:x", "/a%0Ab"])
def test_a_login_leads_only_to_a_page_of_ours(password, wanted):
    assert Visitor().log_in("ada", password, f"?next={wanted}")["Location"] == "/admin/"


def test_no_password_works_while_they_are_off(password, settings):
    settings.SMSGUARD_PASSWORD_LOGIN = False
    visitor = Visitor()

    assert b"Password logins are turned off" in visitor.log_in("ada", password).content
    assert not visitor.is_in


def test_guesses_in_another_case_count_as_the_same_name(password):
    for name in ("ada", "Ada", "ADA", "aDa", "adA"):
        Visitor().log_in(name, "wrong")

    refused = Visitor().log_in("AdA", password)

    assert (refused.status_code, b"Too many tries" in refused.content) == (429, True)


@pytest.mark.parametrize("names", [("ada", "Ada"), ("émile", "ÉMILE"), ("bo", "ｂＯ")])
def test_names_that_differ_only_in_case_cannot_both_be_added_even_at_once(db, names):
    users.group_of("support")

    def add(name):
        with closing(connections["default"]), suppress(Invalid):
            users.create(name, "support", password=None, by="tests")

    with ThreadPoolExecutor() as pool:
        list(pool.map(add, names * 3))

    assert User.objects.count() == 1


def test_namesakes_in_an_old_ledger_each_keep_their_login(password):
    twin = User.objects.create_user("Ada", password="the twin's", is_staff=True)
    users.set_role(twin, "operator", by="tests")

    assert [Visitor().log_in(*login).status_code for login in (("ada", password), ("Ada", "the twin's"))] == [302, 302]
    assert Visitor().log_in("Ada", password).status_code == 200
    assert (users.named("Ada"), users.find("ADA")) == (twin, None)


def test_sessions_that_an_old_ledger_kept_for_a_disabled_user_stay_dead(db):
    person = Person("support")
    User.objects.update(is_active=False)

    users.set_role(person.user, "support", by="tests")

    assert person.get("/admin/").status_code == 302


def test_a_form_that_fails_the_csrf_check_gets_a_page_of_ours(password):
    visitor = Client(enforce_csrf_checks=True)

    refused = visitor.post("/admin/login/?next=/admin/inbox/", {"username": "ada", "password": password}, follow=True)
    assert (b"out of date" in refused.content, refused.wsgi_request.GET["next"]) == (True, "/admin/inbox/")
    visitor.force_login(users.named("ada"), "django.contrib.auth.backends.ModelBackend")
    refused = visitor.post("/admin/password_change/")
    assert (refused.status_code, b"Nothing was changed" in refused.content) == (403, True)


@pytest.mark.parametrize("ending", ["use", "time", "disable", "new password"])
def test_a_link_ends(password, clock, ending):
    user = users.named("ada")
    token = login_links.issue(user, by="tests")
    assert Visitor().get("/admin/login/link/", {"token": token}).status_code == 200

    {
        "use": lambda: login_links.redeem(token),
        "time": lambda: clock.advance(minutes=16),
        "disable": lambda: users.disable(user, by="tests"),
        "new password": lambda: users.reset_password(user, by="tests"),
    }[ending]()

    with pytest.raises(NotPossible):
        login_links.redeem(token)
