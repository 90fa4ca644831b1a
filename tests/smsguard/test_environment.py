import os
import runpy
from pathlib import Path
from unittest import mock

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import mailers

from smsguard import environment

ROOT = Path(__file__).parents[2]


def read_settings(**variables):
    with mock.patch.dict(os.environ, variables):
        return runpy.run_path(ROOT / "smsguard" / "settings.py")


def test_the_manual_names_every_variable():
    sign_on = {"ISSUER": "https://id.example.test", "CLIENT_ID": "a", "CLIENT_SECRET": "b", "SUPPORT_GROUPS": "c"}
    with mock.patch.object(environment, "text", wraps=environment.text) as text:
        read_settings(**{f"SMSGUARD_OIDC_{name}": value for name, value in sign_on.items()})
    ours = {call.args[0] for call in text.call_args_list if call.args[0].startswith("SMSGUARD_")}

    assert "SMSGUARD_OIDC_SCOPES" in ours
    assert [name for name in ours if f"`{name}`" not in (ROOT / "docs" / "settings.md").read_text()] == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SMSGUARD_REQUIRE_TOTP", "maybe"),
        ("SMSGUARD_DAILY_SPEND", "$25"),
        ("SMSGUARD_CURRENCY", "dollars"),
        ("SMSGUARD_SESSION_LENGTH", "12h"),
        ("SMSGUARD_DATABASE_URL", "mysql://db/name"),
        ("SMSGUARD_PUBLIC_URL", "sms.example.test"),
    ],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(ImproperlyConfigured, match=name):
        read_settings(**{name: value})


def test_zero_is_an_amount_and_not_the_default():
    settings = read_settings(SMSGUARD_DAILY_SPEND="0", SMSGUARD_CAUTIOUS_PRICE="0")

    assert (settings["SMSGUARD_DAILY_SPEND"], settings["SMSGUARD_CAUTIOUS_PRICE"]) == (0, 0)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("", {"host": "localhost", "port": 0, "use_tls": False, "timeout": 10}),
        (
            "smtp+tls://me%40example.test:p%23ss@mail.example.test:587",
            {
                "host": "mail.example.test",
                "port": 587,
                "username": "me@example.test",
                "password": "p#ss",
                "use_tls": True,
            },
        ),
        ("smtp+ssl://mail.example.test", {"use_ssl": True, "use_tls": False}),
        ("consolemail://", {"alias": "default"}),
    ],
)
def test_the_mail_servers_url_becomes_djangos_mailer(monkeypatch, settings, url, expected):
    monkeypatch.setenv("EMAIL_URL", url)
    settings.MAILERS = {"default": environment.mailer("EMAIL_URL")}

    assert {name: getattr(mailers.default, name) for name in expected} == expected
