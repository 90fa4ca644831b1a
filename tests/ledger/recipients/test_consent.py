import itertools
from types import SimpleNamespace

import pytest
from django.db import connection

from ledger import ids
from ledger.actions import clear_opt_out
from ledger.errors import NotPossible
from ledger.models import ConsentRecord, Event, OptOut, PossibleOptOut
from ledger.providers.webhooks import Inbound
from ledger.recipients import opt_outs, possible_opt_outs, replies, search
from tests.support.caller import NUMBER, stored, work

OURS = "+12025550100"
pytestmark = pytest.mark.usefixtures("db")


def reply(text, **options):
    return replies.receive("twilio", Inbound(f"SM-{text}", NUMBER, text, to=OURS), **options)


def queued():
    return list(PossibleOptOut.objects.values_list("id", flat=True))


def test_a_likely_opt_out_holds_waiting_and_later_texts_until_it_is_cleared(caller, infrai):
    waiting = caller.send(wait=False)

    reply("You have the wrong number")
    later = caller.send(step_id="2", text="Another text")
    work()
    assert (stored(waiting).holds, later["reason"], infrai.calls) == (["possible_opt_out"], "possible_opt_out", [])

    clear_opt_out.clear(queued(), by="ada")
    work(2)
    assert ({stored(waiting).state, stored(later).state}, OptOut.objects.count()) == ({"accepted"}, 0)


def test_confirming_stops_the_texts_and_the_persons_own_start_lifts_it(caller):
    waiting = caller.send(wait=False)
    reply("go away")

    possible_opt_outs.confirm(queued(), by="sam", note="Plain enough")
    assert (stored(waiting).code, queued(), OptOut.objects.get().actor) == ("opted_out", [], "sam")

    reply("START")
    assert caller.send(step_id="2")["status"] == "sent"


def test_clearing_acts_only_on_the_replies_that_were_shown(caller):
    reply("wrong number")
    shown = queued()
    held = caller.send()
    reply("leave me alone")

    clear_opt_out.clear(shown, by="ada")

    assert (stored(held).state, PossibleOptOut.objects.get().reply.text) == ("held", "leave me alone")
    with pytest.raises(NotPossible, match="decided already"):
        possible_opt_outs.confirm(shown, by="sam")


def test_a_plain_stop_settles_a_possible_opt_out_and_no_later_one_is_queued():
    reply("wrong number")
    reply("STOP")
    reply("go away")

    assert (queued(), OptOut.objects.count()) == ([], 1)


@pytest.mark.parametrize(("text", "state"), [("STOP", "rejected"), ("go away", "held")])
def test_a_sandbox_reply_never_touches_a_live_text(caller, add_agent, text, state):
    tester = add_agent(sandbox=True)
    live, test = caller.send(wait=False), tester.send(wait=False)

    reply(text, sandbox=True, agent_id=tester.agent.id)
    work()

    assert (stored(live).state, stored(test).state) == ("accepted", state)


def test_every_request_keeps_its_own_author_and_note_and_the_audit_log_says_whose():
    reply("STOP")
    assert opt_outs.add([NUMBER], source=OptOut.Source.CONSOLE, by="sam", note="Rang us") == 0
    assert OptOut.objects.values_list("source", "actor").get() == ("reply", "(provider)")
    reply("START")
    opt_outs.lift(opt_outs.of_number(NUMBER), by="olga", note="Wrote to us")

    assert list(ConsentRecord.objects.order_by("id").values_list("kind", "actor", "note", "stands")) == [
        ("opted_out", "(provider)", "", False),
        ("opted_out", "sam", "Rang us", False),
        ("start_ignored", "(provider)", "", False),
        ("lifted", "olga", "Wrote to us", False),
    ]
    audited = [(event.kind, event.data["number"]) for event in Event.objects.order_by("id")]
    assert audited == [("opted_out", NUMBER), ("opted_out", NUMBER), ("opted_in", NUMBER)]


def test_a_list_longer_than_a_transaction_is_stored_once_for_each_handset(caller, monkeypatch):
    monkeypatch.setattr(opt_outs, "NUMBERS_PER_TRANSACTION", 2)
    others, note = [f"+1212555010{digit}" for digit in range(4)], """100% "sure", it's \\ é"""
    opt_outs.add(others[:1], source=OptOut.Source.CONSOLE, by="sam")
    reply("wrong number")
    waiting = caller.send()

    numbers = [NUMBER, *others, "+5215512345678", "+525512345678"]
    assert opt_outs.add(numbers, source=OptOut.Source.IMPORT, by="ada", note=note) == 5

    assert set(OptOut.objects.values_list("number", "digest", "actor", "note")) == {
        (number, ids.number_digest(number), *(("sam", "") if number == others[0] else ("ada", note)))
        for number in [NUMBER, *others, "+525512345678"]
    }
    records = ConsentRecord.objects.filter(kind="opted_out", source="import", actor="ada", note=note, stands=True)
    assert sorted(records.values_list("digest")) == sorted(OptOut.objects.values_list("digest"))
    assert (stored(waiting).code, queued()) == ("opted_out", [])


def test_a_long_list_leaves_sqlites_lock_free_between_its_transactions(monkeypatch):
    rested_after = []
    clock = SimpleNamespace(
        monotonic=itertools.count().__next__,
        sleep=lambda seconds: seconds and rested_after.append(OptOut.objects.count()),
    )
    monkeypatch.setattr(opt_outs, "time", clock)
    monkeypatch.setattr(opt_outs, "NUMBERS_PER_TRANSACTION", 2)

    opt_outs.add([f"+1212555010{digit}" for digit in range(5)], source=OptOut.Source.IMPORT, by="ada")

    assert rested_after == ([2, 4] if connection.vendor == "sqlite" else [])


@pytest.mark.parametrize(
    ("typed", "advised"), [("555-0142", True), ("0142", True), ("415 555 0199", False), ("t-1", False)]
)
def test_search_says_when_a_number_needs_its_area_code(typed, advised):
    assert bool(search.find(typed).advice) == advised
