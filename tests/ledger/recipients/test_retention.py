from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from ledger import ids
from ledger.actions import review
from ledger.models import Job, Message, Reply, Run, Template
from ledger.providers import sandbox
from ledger.recipients import retention
from ledger.recipients.retention import redact_old
from tests.fakes.script import refuse
from tests.support.caller import NUMBER, stored, work
from tests.support.dump import tables_holding


def test_old_texts_leave_every_table_and_new_ones_stay(caller, infrai, clock):
    first = caller.send(text="PRIVATE one")
    caller.send(text="PRIVATE two")
    infrai.queue(refuse("INVALID_ARGUMENT", "It said PRIVATE three"))
    review.mark_reviewed([stored(caller.send_another(text="PRIVATE three")).id], by="olga", note="PRIVATE note")
    Template.objects.create(name="broken", text="{")
    caller.send_another(text=None, template="broken", variables={"name": "PRIVATE four"})
    caller.change(sandbox=True)
    caller.register("phone", "token")
    caller.push(title="PRIVATE title")
    Reply.objects.create(provider="twilio", provider_message_id="SM1", number=NUMBER, text="PRIVATE reply")
    clock.advance(days=89)
    redact_old()
    assert {table for table, _ in tables_holding("PRIVATE")} == {
        f"ledger_{name}" for name in ("message", "attempt", "event", "reply")
    }
    recent = caller.send_another(text="Recent")

    clock.advance(days=2)
    redact_old()

    assert tables_holding("PRIVATE") == set()
    old = stored(first)
    assert (old.recipient, old.fingerprint, old.wording, old.other_wordings) == (NUMBER, None, 0, None)
    assert (stored(recent).text, stored(recent).redacted_at) == ("Recent", None)
    assert (caller.look(first)["text"], caller.look(first)["cost_usd"]) == (None, first["cost_usd"])
    again = caller.send(text="PRIVATE one")
    assert (again["status"], again["reason"]) == ("held", "new_wording")


def test_a_scheduled_message_ages_from_the_time_that_it_was_booked_for(caller, clock, settings):
    settings.SMSGUARD_RETENTION = 3600
    booked = caller.send(
        text="PRIVATE", send_at=(timezone.now() + timedelta(days=2)).isoformat(), metadata={"a": "PRIVATE"}
    )
    clock.advance(days=1)
    redact_old()
    assert (stored(booked).state, stored(booked).text) == ("queued", "PRIVATE")

    clock.advance(days=1, seconds=1)
    work()
    clock.advance(hours=2)
    redact_old()

    assert (stored(booked).state, tables_holding("PRIVATE")) == ("accepted", set())


def test_what_could_still_be_sent_is_stopped_first(add_agent, clock, settings):
    settings.SMSGUARD_RETENTION = 60
    tester = add_agent(sandbox=True, run_budget=2)
    dead, queued, held = (tester.send_another(to=sandbox.FIXABLE_NUMBER, wait=wait) for wait in (True, False, True))
    review.mark_reviewed([stored(dead).id], by="olga")
    clock.advance(61)

    redact_old()
    work()

    assert [(stored(a).state, stored(a).attempts.count()) for a in (dead, queued, held)] == [
        ("expired", 1),
        ("expired", 0),
        ("expired", 0),
    ]
    assert (bool(stored(dead).reviewed_at), stored(queued).reviewed_at) == (True, None)


def test_a_note_on_a_redacted_message_goes_in_its_own_time(add_agent, clock):
    answer = add_agent(sandbox=True).send(to=sandbox.UNKNOWN_NUMBER)
    clock.advance(days=91)
    redact_old()
    review.mark_reviewed([stored(answer).id], by="olga", note="PRIVATE")
    clock.advance(days=91)
    redact_old()

    assert tables_holding("PRIVATE") == set()


def test_it_works_in_turns_and_never_goes_over_old_ground(caller, clock, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    for _ in range(5):
        caller.send_another()
    clock.advance(days=91)
    with monkeypatch.context() as patch:
        patch.setattr(retention, "TURN", 0)
        redact_old()
    assert Message.objects.filter(text="").count() == 2
    assert Job.objects.get(name="retention").due_at <= clock.now()

    redact_old()
    assert not Message.objects.exclude(text="").exists()
    with CaptureQueriesContext(connection) as queries:
        redact_old()
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}


def test_a_run_forgets_whom_it_was_opened_for_only_once_closed(caller, clock):
    caller.send()
    Run.objects.update(opened_for=ids.new_id(), closes_at=clock.now() + timedelta(minutes=30))
    redact_old()
    assert Run.objects.get().opened_for

    clock.advance(minutes=31)
    redact_old()
    assert Run.objects.get().opened_for is None
