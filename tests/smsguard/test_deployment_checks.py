import pytest
from django.core.checks import WARNING, run_checks

from ledger.actions import users
from tests.support.databases import empty_database


def found(least=WARNING):
    messages = run_checks(tags=["smsguard"], include_deployment_checks=True)
    return {(message.id.removeprefix("smsguard."), message.obj) for message in messages if message.level >= least}


@pytest.fixture
def ready(settings, add_agent, infrai):
    settings.SMSGUARD_PUBLIC_URL, settings.SMSGUARD_ALERT_WEBHOOK = (
        "https://sms.example.test",
        "https://chat.example.test",
    )
    add_agent("trial", sandbox=True)
    caller = add_agent("bot", allowed_countries=["US"], providers=["infrai"])
    assert found() == set()
    return caller


@pytest.mark.parametrize(
    ("name", "value", "lack"),
    [
        ("SMSGUARD_ALERT_WEBHOOK", "", "W101"),
        ("SMSGUARD_ALERT_EMAILS", ["ops@example.test"], "W102"),
        ("SMSGUARD_PUBLIC_URL", "http://sms.example.test", "W103"),
    ],
)
def test_what_the_installation_lacks_is_named(ready, settings, name, value, lack):
    setattr(settings, name, value)

    assert [id for id, _ in found()] == [lack]


def test_what_a_live_agent_lacks_is_named_with_it(ready, settings):
    ready.change(allowed_countries=[], providers=["vonage"], alert_emails=["team@example.test"])
    assert found() == {("W102", "agent bot"), ("W104", "agent bot"), ("W105", "agent bot")}

    settings.SMSGUARD_HAS_MAIL_SERVER = True
    assert ("W102", "agent bot") not in found()


def test_advice_goes_once_it_is_taken(ready, settings):
    users.create("ada", "support", password=None, by="tests")
    advice = {("I103", None), ("I104", None)}
    assert advice <= found(0)

    settings.SMSGUARD_REQUIRE_TOTP, settings.SMSGUARD_DAILY_SPEND = True, 10
    assert not advice & found(0)


def test_a_new_database_is_checked_without_being_set_up(processes, tmp_path):
    with empty_database(tmp_path) as database:
        result = processes.run("check", "--deploy", DATABASE_URL=database.url)

        assert all(words in result.stderr for words in ("no alert channel", "not up to date"))
        assert database.tables() == set()
