import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from ledger.actions import cancel
from ledger.feed import retention
from ledger.models import FeedEntry, Reply, Tally
from ledger.providers import sandbox
from ledger.recipients import privacy
from tests.api.test_contract import check, document  # noqa: F401
from tests.ledger.feed.following import events_of, page
from tests.support.caller import NUMBER, stored


@pytest.fixture
def agent(add_agent):
    return add_agent(sandbox=True, run_budget=1000)


def test_each_state_that_a_message_enters_is_an_event_and_a_repeat_is_none(agent):
    sent = agent.send(step_id="one", metadata={"ticket": "8842"})
    agent.send(step_id="one")
    agent.send(dry_run=True)
    agent.change(require_approval=True)
    held = agent.send_another()
    cancel.cancel([stored(held).id], by="ada")

    events = events_of(agent)

    assert [(event["type"], event["data"]["id"], event["data"]["code"]) for event in events] == [
        ("message.queued", sent["id"], None),
        ("message.accepted", sent["id"], None),
        ("message.held", held["id"], "approval_required"),
        ("message.cancelled", held["id"], "cancelled"),
    ]
    assert events[0]["data"] == {
        "id": sent["id"],
        "state": "queued",
        "code": None,
        "channel": "sms",
        "to": NUMBER,
        "run_id": "run-1",
        "step_id": "one",
        "purpose": "notify",
        "metadata": {"ticket": "8842"},
        "in_reply_to": None,
        "in_place_of": None,
    }


def test_every_kind_of_answer_fits_the_openapi_document(agent, caller, check, clock):  # noqa: F811
    start = page(agent)["next_cursor"]
    check(agent.post("/v1/sandbox/replies", {"from": NUMBER, "text": "Anyone?"}), 201)
    agent.send(metadata={"ticket": "8842"})
    agent.push()
    check(agent.post("/v1/sandbox/replies", {"from": NUMBER, "text": "STOP"}), 201)
    check(caller.post("/v1/sandbox/replies", {"from": NUMBER, "text": "STOP"}), 403)

    for _ in ("as they are", "erased"):
        types = {event["type"] for event in check(agent.get("/v1/events"))["results"]}
        assert types >= {"message.accepted", "message.rejected", "reply.received", "recipient.opted_out"}
        assert check(agent.get("/v1/replies"))["results"]
        privacy.erase(NUMBER, channel="sms", by="tests")
    clock.advance(days=91)
    retention.forget_old()
    check(agent.get("/v1/events", after=start), 410)


def test_pages_join_up_and_the_cursor_is_never_null(agent):
    cursor = page(agent, after="", limit="", wait="")["next_cursor"]
    for _ in range(4):
        agent.send_another()
    seen = []

    for size in (3, 3, 2, 0):
        found = page(agent, after=cursor, limit=3)
        assert len(found["results"]) == size
        seen, cursor = seen + found["results"], found["next_cursor"]

    assert seen == events_of(agent)
    assert page(agent, after=seen[5]["id"])["results"] == seen[6:]
    assert page(agent, after="now") == {"results": [], "next_cursor": cursor}


def test_agents_share_no_event_no_id_and_no_cursor(agent, add_agent):
    other = add_agent(sandbox=True)
    mine, theirs = agent.send_another(), other.send_another()

    assert {event["data"]["id"] for event in events_of(agent)} == {mine["id"]}
    assert {event["data"]["id"] for event in events_of(other)} == {theirs["id"]}
    assert len({event["id"] for caller in (agent, other) for event in events_of(caller)}) == 4
    assert agent.get("/v1/events", after=page(other)["next_cursor"]).status_code == 400


def test_a_follower_misses_nothing_and_sees_nothing_twice_while_many_send(agent):
    done, seen = threading.Event(), []

    def follow():
        cursor = ""
        while True:
            last_call = done.is_set()
            found = page(agent, after=cursor, limit=7, wait=0.1)
            seen.extend(found["results"])
            cursor = found["next_cursor"]
            if last_call and not found["results"]:
                return connection.close()

    with ThreadPoolExecutor(9) as pool:
        follower = pool.submit(follow)
        try:
            sent = list(pool.map(lambda _: agent.send_another(), range(60)))
        finally:
            done.set()
        follower.result()

    assert seen == events_of(agent)
    assert sorted(e["data"]["id"] for e in seen if e["type"] == "message.accepted") == sorted(a["id"] for a in sent)


@pytest.mark.parametrize("route", ["events", "replies"])
def test_a_bad_query_is_a_400_that_names_its_field(agent, route):
    past_the_end = f"evt_{agent.agent.id}_1"
    bad = {
        "after": ["nonsense", "7", "\x00", past_the_end, past_the_end + "9" * 30, "0" * 32],
        "limit": ["0", "1001", "many"],
        "wait": ["-1", "50.1", "nan", "soon"],
        "cursor": ["x"],
        "run_id": [" "],
    }

    for field, values in bad.items():
        for value in values:
            response = agent.get(f"/v1/{route}", **{field: value})
            assert (response.status_code, response.json()["field"]) == (400, field), value


def test_retention_deletes_old_events_and_a_cursor_before_them_says_so(agent, add_agent, clock, monkeypatch):
    monkeypatch.setattr(retention, "ENTRIES_PER_DELETE", 3)
    quiet = add_agent(sandbox=True)
    start, quiet_start = page(agent)["next_cursor"], page(quiet)["next_cursor"]
    for caller in (agent, agent, quiet):
        caller.send_another()
    caught_up, quiet_end = page(agent)["next_cursor"], page(quiet)["next_cursor"]
    clock.advance(days=89)
    kept = agent.send_another()
    clock.advance(days=2)

    retention.forget_old()

    assert [event["data"]["id"] for event in events_of(agent)] == [kept["id"]] * FeedEntry.objects.count() != []
    assert page(agent, after=caught_up)["results"] == events_of(agent)
    assert page(quiet, after=quiet_end) == {"results": [], "next_cursor": quiet_end}
    emptied = page(quiet)
    assert emptied["results"] == []
    for caller, cursor in ((agent, start), (quiet, quiet_start)):
        response = caller.get("/v1/events", after=cursor, wait=50)
        assert (response.status_code, response.json()["code"]) == (410, "cursor_too_old")
    quiet.send_another()
    for cursor in (quiet_end, emptied["next_cursor"]):
        assert page(quiet, after=cursor)["results"] == events_of(quiet) != []


@pytest.mark.parametrize("route", ["events", "replies"])
@pytest.mark.parametrize("kept", [0, 1])
@pytest.mark.parametrize("since", [0, 1, 2, 5])
def test_a_follower_misses_nothing_that_happens_after_a_restore(agent, clock, route, kept, since):
    def text_back(text, times):
        for _ in range(times):
            clock.advance(seconds=1)
            agent.post("/v1/sandbox/replies", {"from": NUMBER, "to": "+14155550100", "text": text})

    def texts(found):
        return [result.get("data", result)["text"] for result in found["results"]]

    agent.change(inbound_numbers=["+14155550100"])
    text_back("In the backup", kept)
    text_back("Lost with the restore", 2)
    cursor = page(agent, route)["next_cursor"]
    FeedEntry.objects.filter(sequence__gt=kept).delete()
    Reply.objects.filter(sequence__gt=kept).delete()
    Tally.objects.update(last_entry=kept)
    text_back("After the restore", since)

    first = page(agent, route, after=cursor)
    text_back("Later", 1)

    assert texts(first) == ["After the restore"] * since
    assert texts(page(agent, route, after=first["next_cursor"])) == ["Later"]


def test_erasure_empties_events_and_leaves_them_in_place(agent):
    agent.send(run_id=f"call {NUMBER}", metadata={"name": "Ada Lovelace"})
    agent.post("/v1/sandbox/replies", {"from": NUMBER, "text": "It is Ada"})
    agent.post("/v1/sandbox/replies", {"from": NUMBER, "text": "STOP"})
    before = events_of(agent)

    privacy.erase(NUMBER, channel="sms", by="tests")

    assert [event["id"] for event in events_of(agent)] == [event["id"] for event in before]
    for route in ("events", "replies"):
        assert not any(secret in str(page(agent, route)) for secret in ("Ada", NUMBER[2:]))


def test_an_event_never_holds_a_messages_words(agent):
    agent.send(text="Your code is 4471", to=sandbox.PERMANENT_NUMBER)

    assert [event["type"] for event in events_of(agent)] == ["message.queued", "message.rejected"]
    assert "code is 4471" not in str(events_of(agent))
