import re
from datetime import UTC, datetime, time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ledger.actions import approve, pause, review
from ledger.alerts import checks
from ledger.alerts.job import raise_and_deliver
from ledger.alerts.reading import open_alerts
from ledger.core.book import for_each
from ledger.jobs import periodic
from ledger.models import Device, Message, PossibleOptOut, Reply
from ledger.models.feed import Webhook
from ledger.providers import sandbox
from ledger.receipts.apply import note_finding
from ledger.receipts.poll import poll_due
from ledger.recipients import devices
from ledger.sending import sequence
from smsguard import jobs
from tests.fakes.script import drop, refuse
from tests.ledger.admin.console import Person
from tests.support.caller import NUMBER, stored, work


def raised(kind=None):
    raise_and_deliver()
    return [alert for alert in open_alerts() if kind in (None, alert.kind)]


@pytest.fixture
def tester(add_agent):
    return add_agent("rehearsal", sandbox=True, run_budget=1000, recipient_limit=1000)


def test_healthy_traffic_raises_nothing(caller):
    caller.send()

    assert raised() == []


@pytest.mark.parametrize(
    ("fields", "title", "state"),
    [
        ({"to": sandbox.FIXABLE_NUMBER}, "3 messages in the dead letters", "dead"),
        ({"to": sandbox.UNKNOWN_NUMBER}, "3 messages with an unknown outcome", "unknown"),
        ({"wait": False, "expires_in": 5}, "3 messages expired unsent", "expired"),
    ],
)
def test_a_queue_is_one_alert_until_it_has_been_reviewed(tester, clock, fields, title, state):
    answers = [tester.send_another(**fields) for _ in range(3)]
    clock.advance(6)
    work()

    [alert] = raised()
    assert alert.title == f"[Sandbox] {title} (rehearsal)"
    assert alert.path == f"/admin/ledger/message/?state__exact={state}&review=waiting&agent={tester.agent.id}"
    assert answers[0]["id"] in Person("support").read(alert.path)
    review.mark_reviewed([stored(answer).id for answer in answers], by="olga")
    assert raised() == []


def test_approvals_link_to_the_inbox_until_they_are_decided(caller):
    caller.change(require_approval=True)
    held = stored(caller.send())

    [alert] = raised()
    assert (alert.title, alert.path) == (
        "1 message waiting for approval (agent-1)",
        f"/admin/inbox/?agent={caller.agent.id}",
    )
    assert held.text in Person("approver").read(alert.path)
    approve.deny([held.id], by="olga", reason="No")
    assert raised() == []


def test_a_flood_in_the_sandbox_does_not_hide_a_live_message(caller, infrai, tester):
    infrai.queue(drop())
    caller.send()
    for _ in range(4):
        tester.send_another(to=sandbox.UNKNOWN_NUMBER)

    assert {alert.title for alert in raised()} == {
        "1 message with an unknown outcome (agent-1)",
        "[Sandbox] 4 messages with an unknown outcome (rehearsal)",
    }


@pytest.mark.parametrize(("failed", "fine", "alerts"), [(4, 0, 0), (5, 45, 1), (5, 46, 0)])
def test_undelivered_texts_alert_only_as_a_real_share(tester, clock, failed, fine, alerts):
    for fields in [{"to": sandbox.UNDELIVERED_NUMBER}] * failed + [{}] * fine:
        tester.send_another(**fields)
    clock.advance(30)
    poll_due()

    assert Message.objects.filter(state="undelivered").count() == failed
    assert len(raised("undelivered")) == alerts
    clock.advance(minutes=16)
    assert raised() == []


def test_undelivered_texts_that_are_spread_over_agents_alert_the_operators_only(add_agent, clock):
    for _ in range(5):
        add_agent(sandbox=True).send(to=sandbox.UNDELIVERED_NUMBER)
    clock.advance(30)
    poll_due()

    assert [(alert.title, alert.agent) for alert in raised()] == [("[Sandbox] 5 texts undelivered in 15 minutes", None)]


def test_a_possible_opt_out_alerts_without_its_words_until_it_is_decided(db):
    reply = Reply.objects.create(provider="twilio", provider_message_id="SM1", number=NUMBER, text="wrong number")
    possible = PossibleOptOut.objects.create(digest="d", reply=reply)

    [alert] = raised()
    assert alert.title == "1 possible opt-out to confirm or clear"
    assert "wrong" not in alert.detail
    possible.delete()
    assert raised() == []


def test_a_dead_event_webhook_alerts_without_its_address_and_says_when_it_is_back(caller, clock, webhook):
    dead = Webhook.objects.create(
        agent=caller.agent, url="http://127.0.0.1/sEcReT", position=0, failing_since=clock.now()
    )
    assert raised() == []

    clock.advance(minutes=2)
    [alert] = raised()
    assert (alert.title, alert.agent) == ("The event webhook is failing (agent-1)", caller.agent)
    assert "agent-1" in Person("support").read(alert.path)
    dead.failing_since = None
    dead.save()
    assert raised() == []
    assert webhook.headlines[1:] == [f"Resolved: {alert.title}"]
    assert "sEcReT" not in str(webhook.received)


def test_an_open_breaker_alerts_once_and_says_when_it_has_closed(caller, infrai, clock, webhook):
    infrai.queue(refuse("INSUFFICIENT_CREDIT"))
    caller.send()
    assert "INSUFFICIENT_CREDIT" in raised("breaker")[0].detail

    clock.advance(100)
    work(3)
    assert raised() == []
    assert webhook.headlines == ["Calls to Infrai are stopped", "Resolved: Calls to Infrai are stopped"]


def test_a_backlog_alerts_once_it_is_old_and_names_a_pause(caller, clock):
    pause.set_paused(caller.agent, paused=True, by="olga")
    caller.send()
    clock.advance(minutes=4)
    assert raised() == []

    clock.advance(minutes=2)
    [alert] = raised()
    assert (alert.title, "paused" in alert.detail) == ("Sending is 6 minutes behind (agent-1)", True)
    pause.set_paused(caller.agent, paused=False, by="olga")
    work()
    assert raised() == []


def test_waiting_for_quiet_hours_is_no_backlog(caller, clock):
    clock.set(datetime(2030, 1, 10, 7, tzinfo=UTC))
    caller.change(quiet_start=time(21), quiet_end=time(8))
    assert caller.send()["code"] == "quiet_hours"
    clock.advance(hours=8)

    assert raised() == []


@pytest.mark.parametrize(("suspect", "fine", "alerts"), [(2, 0, 0), (3, 0, 1), (3, 28, 0)])
def test_suspended_tokens_alert_when_they_are_widespread(tester, suspect, fine, alerts):
    for index, token in enumerate(["suspect"] * suspect + ["fine"] * fine):
        tester.register("phone", f"{token}-{index}", user_id=f"user-{index}")
        tester.push(user_id=f"user-{index}")

    assert len(raised("suspended_tokens")) == alerts
    for device in Device.objects.filter(status="suspended"):
        devices.restore(device, by="olga")
    assert raised("suspended_tokens") == []


def test_an_id_that_the_provider_denies_links_to_its_message(caller, infrai, clock):
    answer = caller.send()
    infrai.by_id.clear()
    infrai.accepted.clear()
    for _ in range(6):
        clock.advance(minutes=20)
        poll_due()

    [alert] = raised("denied_ids")
    assert (alert.title, answer["id"] in alert.path) == ("infrai denies knowing 1 message id that it gave us", True)
    clock.advance(days=1)
    assert raised("denied_ids") == []


@pytest.mark.parametrize(
    ("finding", "titles"), [("second_id", ["1 text may have gone out twice (agent-1)"]), ("suppressed", [])]
)
def test_a_second_message_for_one_call_alerts(caller, finding, titles):
    for_each(
        [stored(caller.send()).id],
        lambda book, message: note_finding(book, message, book.attempts(message)[0], finding),
    )

    assert [alert.title for alert in raised()] == titles


def test_a_runaway_alerts_for_as_long_as_it_runs(caller, clock):
    caller.change(run_budget=0)
    for _ in range(sequence.MOST_PER_RUN):
        caller.send_another()
    assert raised("runaway") == []

    caller.send_another()
    assert raised("runaway")[0].title == "An agent is running away (agent-1)"
    clock.advance(minutes=16)
    assert raised("runaway") == []


def test_a_job_that_keeps_failing_alerts_even_if_it_is_the_alerts_job(caller, clock, monkeypatch, webhook):
    periodic.run_soon("alerts")
    with monkeypatch.context() as patch:
        patch.setitem(checks.CHECKS, "breaker", checks.Check(lambda now: 1 / 0))
        jobs.run("alerts")
        jobs.run("alerts")
        assert webhook.received == []
        clock.advance(61)
        jobs.run("alerts")
    jobs.run("alerts")
    jobs.run("alerts")

    assert webhook.headlines == ["The alerts job keeps failing", "Resolved: The alerts job keeps failing"]


def test_a_run_with_no_news_writes_nothing(tester, webhook):
    tester.send(to=sandbox.FIXABLE_NUMBER)
    raise_and_deliver()

    with CaptureQueriesContext(connection) as queries:
        raise_and_deliver()

    words = {word for query in queries for word in re.findall(r"\w+", query["sql"])}
    assert words & {"SELECT", "INSERT", "UPDATE", "DELETE"} == {"SELECT"}
