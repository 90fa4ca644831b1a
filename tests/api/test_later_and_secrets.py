"""`send_at`, `sensitive`, `metadata`, waiting, and cancelling a run, through each way of sending."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from queue import SimpleQueue

import pytest
from django.db import connection

from ledger.actions import approve
from ledger.feed import waiting
from tests.api.mcp.calling import Host
from tests.fakes.script import refuse
from tests.support.caller import Caller, number, request, stored, work

NOW = datetime(2027, 3, 10, 12, tzinfo=UTC)
CODE = "Your code is 481516 ✓"


def in_a_batch(caller, **fields):
    return caller.post("/v1/sms/batch", {"messages": [request(**fields)]}).json()["results"][0]


def as_a_push(caller, **fields):
    caller.register("phone", "token", platform="fcm", time_zone="America/Los_Angeles")
    return caller.push(**fields)


def over_mcp(caller, **fields):
    return Host(caller, {"X-Run-Id": "run-1"}).send(**fields)


FOR_HOSTS = [Caller.send, in_a_batch, as_a_push]


@pytest.fixture
def tester(add_agent):
    return add_agent(sandbox=True)


@pytest.mark.parametrize("send", [*FOR_HOSTS, over_mcp])
@pytest.mark.parametrize(
    "when",
    [
        {"send_at": "2027-03-11T17:00:00Z"},
        {"send_at": "2027-03-11t09:00:00.000-08:00"},
        {"send_at": "2027-03-11 17:00", "time_zone": "europe/london"},
        {"send_at": "2027-03-11T09:00:00", "time_zone": "recipient"},
    ],
    ids=lambda when: when["send_at"],
)
def test_a_booked_message_waits_for_its_time(tester, clock, send, when):
    clock.set(NOW)
    booked = send(tester, **when)
    work()
    assert (tester.look(booked)["status"], booked["due_at"]) == ("queued", "2027-03-11T17:00:00.000Z")
    assert (booked["due_at"] in booked["hint"], booked["expires_at"]) == (True, "2027-03-12T17:00:00.000Z")

    clock.advance(hours=29, seconds=1)
    work(2)
    assert tester.look(booked)["status"] == "sent"


@pytest.mark.parametrize(
    "when",
    [
        {"send_at": "2027-03-09T12:00:00Z"},
        {"send_at": "2027-04-15T12:00:00Z"},
        {"send_at": "2027-03-14T02:30:00", "time_zone": "America/New_York"},
        {"send_at": "2027-03-11T09:00:00Z", "time_zone": "America/New_York"},
    ],
    ids=["long past", "too far", "skipped by the clocks", "two zones"],
)
def test_a_time_that_cannot_be_meant_is_refused(tester, clock, when):
    clock.set(NOW)
    response = tester.post("/v1/sms/send", request(**when))

    assert (response.status_code, response.json()["field"], over_mcp(tester, **when)["field"]) == (
        400,
        *["send_at"] * 2,
    )


@pytest.mark.parametrize("run_id", ["run-1", "orders/7/cancel"])
def test_cancelling_a_run_stops_what_it_has_waiting_and_nothing_else(caller, add_agent, infrai, clock, run_id):
    clock.set(NOW)
    caller.change(run_budget=3)
    sent = caller.send_another(run_id=run_id)
    stopped = [
        caller.send_another(run_id=run_id, **how) for how in ({"send_at": "2027-03-11T17:00Z"}, {"wait": False}, {})
    ]
    elsewhere = caller.send_another(run_id="other", wait=False)
    assert add_agent().post(f"/v1/runs/{run_id}/cancel").status_code == 404
    first, second = (caller.post(f"/v1/runs/{run_id}/cancel").json() for _ in range(2))
    work(2)

    assert sorted(first["cancelled"]) == [answer["id"] for answer in stopped]
    assert (first["too_late"], second["cancelled"]) == ([], [])
    assert first["states"] == caller.get(f"/v1/runs/{run_id}").json()["states"] == {"accepted": 1, "cancelled": 3}
    assert [text.text for text in infrai.accepted] == [sent["text"], elsewhere["text"]]


@pytest.mark.parametrize("send", FOR_HOSTS)
def test_metadata_comes_back_as_it_was_first_given(tester, send):
    metadata = {"ticket": "8842", "note": 'é "😀'}
    first, again = send(tester, metadata=metadata), send(tester, metadata={"ticket": "other"})
    event = tester.get("/v1/events").json()["results"][0]

    assert (
        first["metadata"]
        == again["metadata"]
        == tester.look(first)["metadata"]
        == event["data"]["metadata"]
        == metadata
    )


@pytest.mark.parametrize("send", FOR_HOSTS)
@pytest.mark.parametrize(
    ("limits", "asked"),
    [
        ({}, {"sensitive": True}),
        ({"require_approval": True}, {"sensitive": True}),
        ({"require_approval": True, "sensitive_purposes": ["notify"]}, {}),
    ],
    ids=["sent", "held", "by purpose"],
)
def test_a_sensitive_text_shows_in_no_answer(tester, send, limits, asked):
    tester.change(**limits)
    asked |= {"title": CODE} if send is as_a_push else {}
    foretold = tester.send(text=CODE, dry_run=True, sensitive=asked.get("sensitive"))
    first, host = send(tester, text=CODE, **asked), Host(tester, {"X-Run-Id": "run-1"})
    answers = [foretold, first, send(tester, text="Other words"), tester.look(first), host.call("list_messages")]
    answers += [tester.get(path).json() for path in ("/v1/messages", "/v1/events")]
    answers += [host.call("get_message", id=first["id"]), tester.post(f"/v1/messages/{first['id']}/cancel").json()]

    assert (first["sensitive"], first["text"]) == (True, None)
    assert not any(part in json.dumps(answers, ensure_ascii=False) for part in ("code is", "✓"))


def test_a_providers_error_does_not_quote_a_sensitive_text(caller, infrai):
    infrai.queue(refuse("INTERNAL", f"to must be E.164, in {CODE}"))
    answer = caller.send(text=CODE, sensitive=True)

    assert (answer["status"], "code is" in json.dumps([answer, caller.look(answer)])) == ("rejected", False)


@pytest.fixture
def waits(monkeypatch):
    """Gets the id of each message that a call begins to wait for."""
    begun, until_settled = SimpleQueue(), waiting.until_settled
    monkeypatch.setattr(waiting, "until_settled", lambda *given: begun.put(given[1]) or until_settled(*given))
    return begun


@pytest.mark.parametrize("interface", ["REST", "MCP"])
def test_a_wait_follows_an_edit_until_the_text_has_gone_out(caller, waits, interface):
    def wait():
        try:
            if interface == "MCP":
                return Host(caller).call("get_message", id=held["id"], wait=50)
            return caller.get(f"/v1/messages/{held['id']}", wait=50).json()
        finally:
            connection.close()

    caller.change(require_approval=True)
    held = caller.send()
    with ThreadPoolExecutor(1) as pool:
        waited = pool.submit(wait)
        waits.get(timeout=30)
        edited = approve.approve_edited(stored(held), stored(held).holds, text="Better words", by="ana")
        assert waits.get(timeout=30) == edited.id
        work(2)

    assert (waited.result()["status"], waited.result()["text"]) == ("sent", "Better words")


def test_a_wait_ends_with_the_message_as_it_stands_and_is_bounded(caller, waits):
    sent, queued = caller.send(), caller.send(to=number(1), wait=False)

    assert (caller.get(f"/v1/messages/{sent['id']}", wait=50).json()["status"], waits.empty()) == ("sent", True)
    assert caller.get(f"/v1/messages/{queued['id']}", wait=0.1).json()["status"] == "queued"
    for wrong in (51, -1, "nan", "long"):
        assert caller.get(f"/v1/messages/{queued['id']}", wait=wrong).json()["field"] == "wait"
