import re

import pytest
from django.contrib.sessions.models import Session
from django.test import Client

from ledger.actions import agents, users
from ledger.errors import Invalid
from ledger.models import Event, Template
from ledger.recipients import privacy
from tests.ledger.admin.console import Person, hidden_fields, text_of
from tests.support.caller import NUMBER


def test_a_key_is_shown_once_and_kept_nowhere(db):
    response = Person("operator").post("/admin/ledger/agent/add/", {"name": "billing", "sandbox": "on"})

    [key] = re.findall(r"sg_test_\w+", text_of(response))
    assert agents.find_key(key).agent.name == "billing"
    assert "no-store" in response["Cache-Control"]
    assert key not in f"{response.cookies}{[session.get_decoded() for session in Session.objects.all()]}"


def test_an_agents_lists_are_checked_and_saving_leaves_a_pause_and_the_sandbox_alone(add_agent):
    agent, operator = add_agent(sandbox=True).agent, Person("operator")
    path = f"/admin/ledger/agent/{agent.pk}/"
    typed = {
        "name": "new",
        "allowed_countries": "us uk",
        "allowed_numbers": "+1 (415) 555-0142",
        "allowed_users": "a,b",
    }

    assert "Paused:" in operator.submit(f"{path}pause/")
    refused = operator.submit(f"{path}edit/", **typed | {"allowed_countries": "USA", "quiet_start": "21:00"})
    operator.submit(f"{path}edit/", **typed)

    assert all(words in refused for words in ("USA: This is not", "both a start and an end", "(415) 555-0142"))
    agent.refresh_from_db()
    assert (agent.allowed_countries, agent.allowed_recipients) == (["US", "GB"], ["+14155550142", "a,b"])
    assert agent.paused_at
    assert agent.sandbox
    assert "555" not in str(Event.objects.get(kind="changed", agent=agent).data)


def test_an_alert_webhook_is_never_shown_and_is_kept_until_it_is_removed(caller):
    operator, path = Person("operator"), f"/admin/ledger/agent/{caller.agent.pk}/edit/"
    stale = hidden_fields(operator.read(path))

    shown = operator.submit(path, name="bot", alert_webhook="https://hunter2.example.test/hunter2")
    shown += operator.read(path) + text_of(operator.post(path, stale | {"name": "bot"}))
    shown += operator.submit(path, name="bot", daily_spend="1200.5", providers="Infrai")

    assert "hunter2" not in shown + str(list(Event.objects.values()))
    assert all(words in shown for words in ("alert webhook is now", "1,200.50 USD", "<dd>Infrai</dd>"))
    assert agents.named("bot").alert_webhook.endswith("/hunter2")
    assert Person("approver").post(path, {"name": "bot"}).status_code == 403
    operator.submit(path, name="bot", remove_alert_webhook="on")
    assert agents.named("bot").alert_webhook == ""


def test_a_number_belongs_to_one_agent(add_agent):
    add_agent("first", inbound_numbers=[NUMBER])
    operator, path = Person("operator"), f"/admin/ledger/agent/{add_agent('second').agent.pk}/edit/"

    assert "belongs to first" in operator.submit(path, name="renamed", inbound_numbers="72345, +1 (415) 555-0142")
    assert agents.named("second").inbound_numbers == []


def test_an_allow_list_left_with_an_erased_entry_opens_only_when_that_is_confirmed(caller):
    caller.change(allowed_recipients=[NUMBER])
    privacy.erase(NUMBER, channel="sms", by="tests")
    operator, path = Person("operator"), f"/admin/ledger/agent/{caller.agent.pk}/edit/"
    assert "[erased]</textarea>" in operator.read(path)

    operator.submit(path, name="kept", allowed_users="[erased]")
    assert agents.named("kept").allowed_recipients == ["[erased]"]
    assert "it can reach anyone" in operator.submit(path, name="kept")
    assert caller.send_another()["code"] == "recipient_not_allowed"
    operator.submit(path, name="kept", open_to_all="on")
    assert caller.send_another()["status"] == "sent"


def test_a_stale_form_does_not_silently_undo_a_colleagues_change(add_agent):
    caller, operator = add_agent(), Person("operator")
    path = f"/admin/ledger/agent/{caller.agent.pk}/edit/"
    stale = hidden_fields(operator.read(path))
    caller.change(require_approval=True)

    warned = text_of(operator.post(path, stale | {"name": "renamed"}))

    assert "require approval is now" in warned
    assert agents.named(caller.agent.name).require_approval
    operator.post(path, hidden_fields(warned) | {"name": "renamed"})
    assert not agents.named("renamed").require_approval


def test_pausing_everything_shows_on_every_page_until_it_is_resumed(caller):
    operator = Person("operator")

    operator.submit("/admin/pause/", note="Incident")

    assert caller.send()["status"] == "queued"
    assert all(words in operator.read("/admin/inbox/") for words in ("All sending is paused", "No worker is running"))
    assert "All sending is paused" not in operator.submit("/admin/resume/")


def test_a_template_is_checked_on_save(db):
    operator, path = Person("operator"), "/admin/ledger/template/add/"

    assert "has no partner" in operator.submit(path, name="ready", text="Hello {name")
    assert "shorten it" in operator.submit(path, name="ready", text="x" * 1601)
    assert "2 segments" in operator.submit(path, name="ready", text="{name}\r\n" + "x" * 160)
    assert Template.objects.get().text.startswith("{name}\nx")
    assert Event.objects.filter(data__template="ready", actor="operator").count() == 1


def test_a_disabled_user_is_out_at_once_and_nobody_disables_themselves(db):
    operator, support = Person("operator"), Person("support")

    operator.submit(f"/admin/auth/user/{support.user.pk}/role/", role="none")

    assert support.get("/admin/").status_code == 302
    assert "your own access" in operator.submit(f"/admin/auth/user/{operator.user.pk}/role/", role="none")


@pytest.mark.parametrize("name", ["(agent)", "", "two words"])
def test_no_user_can_take_a_name_that_events_reserve(db, name):
    with pytest.raises(Invalid):
        users.add(name, "support", by="tests")


def test_guesses_behind_a_proxy_lock_out_only_the_guesser_and_only_briefly(db, settings, clock):
    settings.SMSGUARD_PUBLIC_URL = "http://testserver"
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    password = users.add("ada", "support", by="tests")

    def log_in(given, forwarded):
        form, headers = {"username": "ada", "password": given}, {"X-Forwarded-For": forwarded}
        return Client().post("/admin/login/", form, headers=headers).status_code

    for guess in range(5):
        log_in("wrong", f"192.0.2.{guess}, 203.0.113.9")

    assert (log_in(password, "203.0.113.9"), log_in(password, "198.51.100.7")) == (429, 302)
    clock.advance(minutes=6)
    assert log_in(password, "203.0.113.9") == 302


def test_the_command_prints_only_a_password_that_works(processes):
    done = processes.run("user", "add", "ada", "--role", "approver")

    assert users.named("ada").check_password(done.stdout.strip())
    assert users.role_of(users.named("ada")) == "approver"


def test_a_templates_platform_starts_as_any(db):
    page = Person("operator").read("/admin/ledger/template/add/")

    assert '<option value="" selected>Any</option>' in page
