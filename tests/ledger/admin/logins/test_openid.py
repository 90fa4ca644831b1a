"""What single sign-on does beyond the journeys in tests/browser/test_single_sign_on.py."""

import os
from unittest import mock

import pytest
from django.core.exceptions import ImproperlyConfigured

from ledger.actions import identities, second_factor, users
from ledger.actions.identities import Identity
from ledger.admin.logins import openid_client
from ledger.errors import NotPossible
from smsguard import sign_on_settings
from tests.ledger.admin.console import Person
from tests.ledger.admin.logins.visitor import Visitor

VARIABLES = {
    "SMSGUARD_OIDC_ISSUER": "https://id.example.test",
    "SMSGUARD_OIDC_CLIENT_ID": "smsguard",
    "SMSGUARD_OIDC_CLIENT_SECRET": "hunter2",
    "SMSGUARD_OIDC_SUPPORT_GROUPS": "helpdesk",
}


def read(variables, required=False):
    with mock.patch.dict(os.environ, variables):
        return sign_on_settings.openid(required=required)


@pytest.fixture(autouse=True)
def _sign_on(settings):
    settings.SMSGUARD_OIDC = read(VARIABLES)


def admit(name, subject="1", issuer="https://id.example.test"):
    return identities.admit(Identity(issuer, subject, name, ["helpdesk"]))


def test_a_user_is_known_by_issuer_and_subject_whatever_their_name(password):
    first = admit("Ada")

    assert admit("renamed") == first
    others = [admit("ada", "2"), admit("ada", issuer="https://other.example.test"), admit("(agent) x", "3")]
    assert [user.username for user in (first, *others)] == ["Ada+sso", "ada+sso2", "ada+sso3", "-agent-x"]


def test_nothing_gives_such_a_user_a_way_round_the_provider(password):
    user = admit("grace")
    for attempt in (
        users.reset_password,
        second_factor.reset,
        lambda user, by: users.set_role(user, "operator", by=by),
    ):
        with pytest.raises(NotPossible, match="single sign-on"):
            attempt(user, by="tests")

    user.set_password("set behind our back")
    user.save()
    assert Visitor().log_in("grace", "set behind our back").status_code == 200


def test_an_operator_can_disable_such_a_user_and_let_them_in_again(db):
    operator, path = Person("operator"), f"/admin/auth/user/{admit('grace').pk}/role/"

    operator.submit(path, role="none")
    with pytest.raises(NotPossible, match="disabled"):
        admit("grace")
    assert "Single sign-on" in operator.submit(path, role="groups")
    assert admit("grace").is_active


def test_a_return_that_this_browser_did_not_begin_logs_nobody_in(db):
    visitor = Visitor()

    page = visitor.get("/admin/login/openid/callback/?state=unknown&code=unknown", follow=True)

    assert (b"began in another browser" in page.content, visitor.is_in) == (True, False)


@pytest.mark.parametrize(
    ("name", "claims", "groups"),
    [
        ("groups", {"groups": "helpdesk"}, ["helpdesk"]),
        ("realm_access.roles", {"realm_access": {"roles": ["a", "b"]}}, ["a", "b"]),
        ("https://example.test/groups", {"https://example.test/groups": ["a"]}, ["a"]),
        ("realm_access.roles", {"realm_access": "a"}, None),
    ],
)
def test_groups_are_found_where_providers_put_them(settings, name, claims, groups):
    settings.SMSGUARD_OIDC["groups_claim"] = name

    assert openid_client.groups_in(claims) == groups


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        (VARIABLES | {"SMSGUARD_OIDC_CLIENT_ID": ""}, "needs SMSGUARD_OIDC_CLIENT_ID"),
        (VARIABLES | {"SMSGUARD_OIDC_SUPPORT_GROUPS": " , "}, "a group for some role"),
        (VARIABLES | {"SMSGUARD_OIDC_ISSUER": "http://id.example.test"}, "https"),
        ({}, "SMSGUARD_PASSWORD_LOGIN off"),
    ],
)
def test_half_a_set_up_is_refused(variables, cause):
    with pytest.raises(ImproperlyConfigured, match=cause):
        read(variables, required=True)
