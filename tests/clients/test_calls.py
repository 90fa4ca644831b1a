import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from smsguard_client import CallFailed

from ledger.actions import approve
from ledger.models import Message
from tests.clients.gate import BAD_GATEWAY, LOSE_ANSWER, PASS
from tests.support.caller import NUMBER, number
from tests.support.processes import eventually

TEXT = {"purpose": "escalation", "to": NUMBER, "text": "Ticket 8842 is escalated."}


def once_asked(gate, count, act):
    """Act from another thread, once the gate has seen that many more requests."""
    total = len(gate.seen) + count

    def wait_and_act():
        eventually(lambda: len(gate.seen) >= total)
        act()
        connection.close()

    return ThreadPoolExecutor(1).submit(wait_and_act)


def test_a_reworded_send_is_a_repeat_but_another_step_is_not(client, run, live):
    reworded = TEXT | {"text": "Passé à l’équipe 🙂"}
    answers = [run.send(**TEXT), run.send(**reworded), client.run("ticket-8842", step_id=2).send(**reworded)]

    assert [answer["status"] for answer in answers] == ["sent", "already_sent", "sent"]
    assert live.texts == [TEXT["text"], reworded["text"]]


@pytest.mark.parametrize("bound", ["run_id", "step_id"])
def test_a_send_cannot_change_a_bound_id(client, gate, bound):
    with pytest.raises((TypeError, ValueError), match=f"{bound} is bound"):
        client.run("ticket", step_id="first").send(**TEXT, **{bound: "other"})

    assert gate.seen == []


@pytest.mark.parametrize("missing", [None, " "])
def test_a_run_needs_an_id(client, missing):
    with pytest.raises(ValueError, match="run_id is missing"):
        client.run(missing)


@pytest.mark.parametrize("run_id", ["a/../b?c#d%2F é+&", "order/cancel"])
def test_any_run_id_reaches_its_own_run(client, run_id):
    run = client.run(run_id)
    tomorrow = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    booked = run.send(**TEXT, send_at=tomorrow)

    assert datetime.fromisoformat(booked["due_at"]) == tomorrow
    assert [message["id"] for message in client.messages(run_id=run_id)["results"]] == [booked["id"]]
    assert run.totals()["states"] == {"queued": 1}
    assert run.cancel()["cancelled"] == [booked["id"]]


def test_cancelling_one_message_never_cancels_the_run(run):
    first, _, failed = run.send_batch([TEXT, TEXT | {"to": number(1)}, TEXT | {"to": "1"}])
    for missing in (failed, None, ""):
        with pytest.raises(ValueError, match="has no id"):
            run.cancel(missing)

    assert run.cancel(first)["cancelled"] is True
    assert run.totals()["states"] == {"cancelled": 1, "queued": 1}


def test_waiting_outlasts_an_outage_and_ends_when_a_person_decides(run, gate, live):
    live.caller.change(require_approval=True)
    held = run.send(**TEXT)
    assert run.wait(held["id"], timeout=0.05)["status"] == "held"
    gate.faults.extend([BAD_GATEWAY] * 2)
    denying = once_asked(gate, 3, lambda: approve.deny([Message.objects.get().id], by="ann", reason="Not yet."))

    assert run.wait(held, timeout=200)["state"] == "denied"
    assert denying.result() is None


def test_a_failed_send_has_nothing_to_wait_for(run):
    failed = run.send(**TEXT | {"to": "1"})

    assert run.wait(failed) == failed


def test_a_run_waits_for_its_own_replies(library, gate, add_agent):
    caller = add_agent(sandbox=True)
    client = library.client(gate.url, caller.key)
    run, other = client.run("visit-1"), client.run("visit-2")
    run.send(**TEXT)
    first = client.sandbox_reply(NUMBER, "Who is this?")
    replying = once_asked(gate, 2, lambda: caller.post("/v1/sandbox/replies", {"from": NUMBER, "text": "YES"}))

    assert [reply["text"] for reply in run.replies(after=first["id"], wait=200)] == ["YES"]
    assert (len(run.replies()), len(client.replies()), other.replies(wait=0.05)) == (2, 2, [])
    assert replying.result() is None


def test_following_events_misses_and_repeats_none_through_an_outage(in_sandbox, gate):
    run = in_sandbox.run("visit-1")
    run.send(**TEXT)
    earlier = list(in_sandbox.events(follow=False))
    events = iter(in_sandbox.events())
    assert [next(events) for _ in earlier] == earlier
    gate.faults.extend([PASS, LOSE_ANSWER, BAD_GATEWAY])
    in_sandbox.sandbox_reply(NUMBER, "YES")
    event = next(events)

    assert (earlier[-1]["type"], event["type"], event["data"]["text"]) == ("message.accepted", "reply.received", "YES")
    assert list(in_sandbox.events(after=earlier[-1]["id"], follow=False)) == [event]


def test_a_follower_with_a_bad_key_is_told(library, gate):
    with pytest.raises(CallFailed, match="unauthorized"):
        list(library.client(gate.url, "wrong").events())


def test_more_events_than_one_page_holds_all_come(client, live):
    live.caller.change(run_budget=2000, daily_limit=2000)
    for start in range(0, 1001, 91):
        client.run("notice").send_batch([TEXT | {"to": number(start + index)} for index in range(91)])

    assert len({event["data"]["id"] for event in client.events(follow=False)}) == 1001


def test_a_model_converses_through_the_tools(in_sandbox):
    tools = in_sandbox.run("visit-1").tools(purpose="booking", to=NUMBER)

    def call(name, **arguments):
        return json.loads(tools.call(name, json.dumps(arguments)))

    asked = call("send_sms", text="Is 3 pm good?", in_reply_to="", why_again=None, step_id="mine", purpose="mine")
    in_sandbox.sandbox_reply(NUMBER, "YES")
    [reply] = call("get_replies")["results"]
    answers = [call("send_sms", text=text, in_reply_to=reply["id"]) for text in ("Booked.", "It is booked.")]

    assert (asked["status"], asked["to"], asked["purpose"], asked["step_id"]) == ("sent", NUMBER, "booking", None)
    assert [answer["status"] for answer in answers] == ["sent", "already_sent"]


@pytest.mark.parametrize(
    ("arguments", "field"),
    [({"text": "Hi", name: number(1)}, name) for name in ("to", "replaces", "send_at")]
    + [('{"text": "Hi', "arguments"), ("[]", "arguments")],
)
def test_a_model_is_told_of_an_argument_that_it_may_not_give(run, gate, arguments, field):
    answer = json.loads(run.tools(purpose="booking", to=NUMBER).call("send_sms", arguments))

    assert (answer["status"], answer["field"], gate.seen) == ("not_sent", field, [])


def test_a_model_is_told_when_replies_cannot_be_read(run, gate):
    gate.refuse_connections()

    assert json.loads(run.tools(purpose="booking").call("get_replies", {}))["code"] == "unreachable"
