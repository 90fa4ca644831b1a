import pytest
from django.core.management import call_command, execute_from_command_line

from ledger.providers import registry
from tests.fakes.twilio import FakeTwilio
from tests.fakes.vonage import FakeVonage


@pytest.fixture
def check(db, capsys):
    def run(*options):
        try:
            execute_from_command_line(["smsguard", "check", *options])
            code = 0
        except SystemExit as exit:
            code = exit.code
        return code, "".join(capsys.readouterr())

    return run


def test_a_healthy_provider_passes_and_nothing_is_sent(infrai, processes):
    result = processes.run("check", **infrai.env)

    assert (result.returncode, infrai.calls) == (0, [])
    assert result.stdout == "System check identified no issues (0 silenced).\nInfrai: no problem found.\n"


def test_no_provider_is_a_problem_that_names_the_settings(check):
    code, output = check()

    assert (code, "INFRAI_API_KEY; or TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN" in output) == (1, True)


def test_incomplete_settings_are_named(check, configure):
    configure(TWILIO_ACCOUNT_SID=FakeTwilio.account_sid)

    code, output = check()

    assert (code, "Twilio also needs TWILIO_AUTH_TOKEN" in output) == (1, True)


def test_every_providers_problems_are_told_without_its_secret(check, infrai, configure):
    with FakeTwilio() as twilio:
        configure(twilio.env, INFRAI_API_KEY="wrong-key-0123456789", TWILIO_FROM="not a sender at all")
        code, output = check()

    assert (code, "wrong-key" in output) == (1, False)
    for problem in ("Infrai: Infrai refused the credentials", "Twilio: TWILIO_FROM", "Twilio: SMSGUARD_PUBLIC_URL"):
        assert problem in output


def test_vonage_needs_a_way_to_prove_its_webhooks(check, configure, settings):
    settings.SMSGUARD_PUBLIC_URL = "https://sms.example.test"
    with FakeVonage() as vonage:
        configure(vonage.env)
        assert check()[0] == 0
        del settings.SMSGUARD_PROVIDER_SETTINGS["VONAGE_SIGNATURE_SECRET"]
        registry.forget()
        code, output = check()

    assert (code, "VONAGE_WEBHOOK_TOKEN" in output) == (1, True)


def test_djangos_own_options_still_work(check, infrai):
    code, output = check("--deploy", "--fail-level", "WARNING")

    assert (code, "security.W" in output) == (1, True)
    assert "Infrai: no problem found." in output


def test_a_deployment_check_names_what_a_production_server_lacks(processes, infrai):
    result = processes.run("check", "--deploy", **infrai.env)
    code, output = result.returncode, result.stdout + result.stderr

    assert (code, "smsguard.W1" in output, "Infrai: no problem found." in output) == (0, True, True)


@pytest.mark.parametrize("options", [["--list-tags"], ["--tag", "models"], ["ledger"]])
def test_a_check_of_something_else_asks_no_provider(check, infrai, options):
    assert (check(*options)[0], infrai.requests) == (0, [])


def test_a_check_that_django_runs_itself_asks_no_provider(db, infrai):
    call_command("check")

    assert infrai.requests == []
