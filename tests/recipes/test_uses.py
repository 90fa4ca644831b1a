"""The whole conversation, the recipes for codes and reminders, and the clients' first listings."""

import runpy
import subprocess
import tomllib
from datetime import UTC, datetime, timedelta

import pytest
from smsguard_client import Run

from ledger.actions import approve
from ledger.models import Message
from tests.recipes.listings import DOCS, listing, run_listing
from tests.support.caller import NUMBER, stored, work

QUESTION = "Can our engineer come tomorrow at 3 pm? Reply YES or NO."


@pytest.fixture
def converse(add_agent, monkeypatch, capsys):
    """Run the example, with `decide(message)` as the approver, and return the lines that it prints."""
    monkeypatch.setenv("SMSGUARD_KEY", add_agent(sandbox=True, require_approval=True).key)
    wait = Run.wait

    def converse(decide):
        def decide_and_wait(run, message_id, **options):
            decide(Message.objects.get(id=message_id, state="held"))
            work()
            return wait(run, message_id, **options)

        monkeypatch.setattr(Run, "wait", decide_and_wait)
        runpy.run_path(DOCS / "recipes" / "support_agent.py")["main"]("ticket-8842")
        return capsys.readouterr().out.splitlines()

    return converse


def test_the_support_agent_asks_waits_for_approval_and_answers_the_reply_once(converse):
    lines = converse(lambda message: approve.approve({message.id: ["approval_required"]}, by="ann"))

    held = "A text is held. Approve it in the console."
    assert lines[:-1] == [held, f"sent: {QUESTION}", "reply: YES", held, "sent: Thank you. The visit is booked."]
    assert "your new wording was not sent" in lines[-1]
    assert len(converse(pytest.fail)) == 1
    assert [message.attempts.count() for message in Message.objects.all()] == [1, 1]


def test_the_support_agent_stops_when_it_is_denied(converse):
    lines = converse(lambda message: approve.deny([message.id], by="ann", reason="Call them."))

    assert (lines[1], "denied by a person" in lines[2]) == (f"rejected: {QUESTION}", True)


def test_each_code_goes_out_once_urgently_and_is_hidden(live):
    live.caller.change(**tomllib.loads(listing("One-time codes", "toml"))["agents"]["login"])
    send_code = run_listing("One-time codes").send_code
    answers = [send_code("login-1", *code, NUMBER) for code in [("7", "481516"), ("7", "481516"), ("8", "234200")]]
    first = stored(answers[0])

    assert [answer.status for answer in answers] == ["sent", "already_sent", "sent"]
    assert live.texts == ["Your code is 481516.", "Your code is 234200."]
    assert (first.urgent, first.expires_at - first.created_at) == (True, timedelta(minutes=2))
    assert "481516" not in f"{answers} {first.text}"


def test_a_reminder_is_booked_moved_and_called_off(live):
    recipe, day = run_listing("Reminders"), timedelta(days=1)
    starts = datetime.now(UTC).replace(microsecond=0) + 3 * day
    booked = recipe.remind("visit-1", NUMBER, starts)
    moved, again = (recipe.remind("visit-1", NUMBER, starts + day, replaces=booked.id) for _ in range(2))

    assert (stored(booked).state, again.id, moved.budget.used) == ("cancelled", moved.id, 1)
    assert (stored(moved).due_at, stored(moved).expires_at) == (starts, starts + day)
    assert (recipe.sms.run("visit-1").cancel().cancelled, live.texts) == ([moved.id], [])


def test_a_reminder_at_short_notice_leaves_now_and_cannot_be_replaced(live):
    remind, starts = run_listing("Reminders").remind, datetime.now(UTC) + timedelta(hours=2)
    sent = remind("visit-1", NUMBER, starts)
    moved = remind("visit-1", NUMBER, starts + timedelta(days=3), replaces=sent.id)

    assert (sent.status, moved.not_replaced, len(live.texts)) == ("sent", True, 1)


def test_the_first_python_listing_sends(live):
    assert run_listing("Python", "clients.md", url=live.url, key=live.caller.key).answer.status == "sent"


def test_the_first_typescript_listing_sends(built):
    script = "const { SMSGUARD_URL: url, SMSGUARD_KEY: key } = process.env;" + listing("TypeScript", "ts", "clients.md")

    assert subprocess.check_output(["node", "--input-type=module", "--eval", script], cwd=built) == b"sent\n"
