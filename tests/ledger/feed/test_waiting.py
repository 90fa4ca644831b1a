import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import OperationalError, connection, connections

from ledger import ids
from ledger.actions import agents, cancel
from ledger.feed import topics, turns, waiting
from tests.ledger.feed.following import page, replies_of
from tests.support.caller import NUMBER, number, stored, work
from tests.support.processes import eventually

# Longer than `Future.result` is given below, so that a wait which is never woken fails its test.
WAIT = 50
WOKEN_WITHIN = 30


@pytest.fixture
def agent(add_agent):
    return add_agent(sandbox=True, run_budget=100)


@pytest.fixture
def begin(db, monkeypatch):
    """Start a call on another thread, and return its future once it is waiting."""
    watcher = waiting._Watcher()
    monkeypatch.setattr(waiting, "_watcher", watcher)
    monkeypatch.setattr(waiting, "POLL_EVERY", 0.01)

    def closing(call):
        try:
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(30) as pool:

        def start(call, *arguments, **options):
            before = len(watcher._waiters)
            future = pool.submit(closing, partial(call, *arguments, **options))
            eventually(lambda: len(watcher._waiters) > before or future.done())
            assert not future.done(), future.result()
            return future

        yield start
        waiting.dismiss_all()


def caught_up(agent):
    """Whether the watcher has looked at all of this agent's entries, and woken nobody for them."""
    latest = topics.positions([agent.agent.id])[agent.agent.id]
    return all(waiter.position == latest for waiter in list(waiting._watcher._waiters))


@pytest.mark.parametrize("after", ["", "now"])
def test_a_wait_on_the_feed_ends_with_the_first_event(agent, begin, after):
    call = begin(page, agent, after=after, wait=WAIT)

    sent = agent.send()

    assert call.result(WOKEN_WITHIN)["results"][0]["data"]["id"] == sent["id"]


def test_a_wait_that_hears_nothing_gives_an_empty_page(agent):
    assert page(agent, wait=0.05) == page(agent) == page(agent, "replies", wait=0.05)


@pytest.mark.parametrize("query", [{}, {"run_id": "run-1"}])
def test_a_wait_on_replies_ends_with_a_reply(agent, begin, query):
    agent.send()
    call = begin(replies_of, agent, wait=WAIT, **query)

    reply = agent.post("/v1/sandbox/replies", {"from": NUMBER, "text": "YES"}).json()

    assert call.result(WOKEN_WITHIN) == [reply]


def test_a_wait_on_a_message_ends_when_it_is_no_longer_held_or_queued(agent, begin):
    queued = agent.send(wait=False)
    agent.change(require_approval=True)
    held = agent.send_another()
    calls = [begin(agent.get, f"/v1/messages/{answer['id']}", wait=WAIT) for answer in (queued, held)]

    work()
    assert (calls[0].result(WOKEN_WITHIN).json()["state"], calls[1].done()) == ("accepted", False)
    cancel.cancel([stored(held).id], by="ada")

    assert calls[1].result(WOKEN_WITHIN).json()["state"] == "cancelled"


def test_waiters_hold_no_connection_and_read_nothing_for_news_on_other_topics(agent, begin):
    key, readers = agent.agent.keys.get(), []

    def follow(topic):
        for _ in waiting.chances(key, topic, WAIT):
            readers.append(connections["default"])

    for index in range(10):
        topic = topics.message(ids.new_id()) if index % 2 else topics.replies(ids.run_key(key.agent_id, "quiet"))
        begin(follow, topic)
    for index in range(3):
        agent.send(to=number(index), text=f"Text {index}")
        agent.post("/v1/sandbox/replies", {"from": number(index), "text": "YES"})
    eventually(lambda: caught_up(agent))

    assert [reader.connection for reader in readers] == [None] * 10


def test_news_that_comes_between_the_read_and_the_wait_is_not_missed(agent):
    chances = waiting.chances(agent.agent.keys.get(), topics.ANYTHING, WAIT)
    assert next(chances) == 0

    agent.send()

    assert next(chances) == 2


def test_news_is_read_for_more_agents_than_one_query_takes(agent):
    sent = stored(agent.send())
    starts = {agent.agent.id + offset: 0 for offset in range(1200, -1, -1)}

    assert topics.news_after(starts) == {(agent.agent.id, topics.message(sent.id)): 2}


def test_waiters_are_bounded_and_one_agent_cannot_take_every_place(agent, add_agent, begin, settings):
    settings.SMSGUARD_MAX_WAITERS = 10
    other, third = add_agent(sandbox=True), add_agent(sandbox=True)
    for _ in range(9):
        begin(replies_of, agent, wait=WAIT)

    refused = agent.get("/v1/replies", wait=WAIT)
    begin(replies_of, other, wait=WAIT)

    assert (refused.status_code, refused["Retry-After"]) == (503, "1")
    assert third.get("/v1/events", wait=WAIT).status_code == 503
    assert third.send()["status"] == "sent"
    assert page(third, wait=WAIT)["results"]


def test_sleeping_waiters_hold_no_turn_and_only_calls_that_wait_need_one(agent, begin, monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE", 600)
    monkeypatch.setattr(turns, "_turns", threading.Semaphore(1))
    calls = [begin(page, agent, wait=WAIT) for _ in range(3)]

    with turns.taken():
        agent.send()
        eventually(lambda: not waiting._watcher._waiters)
        assert page(agent)["results"]
        assert not any(call.done() for call in calls)

    assert all(call.result(WOKEN_WITHIN)["results"] for call in calls)


def test_a_key_that_is_revoked_during_a_wait_hears_nothing(agent, begin):
    first_key = agent.agent.keys.get()
    call = begin(agent.get, "/v1/events", wait=WAIT)
    agents.revoke_key(first_key, by="ada")

    type(agent)(agent.agent, agents.issue_key(agent.agent, by="ada")).send()

    assert call.result(WOKEN_WITHIN).status_code == 401
    assert [agent.get(f"/v1/{route}").status_code for route in ("events", "replies")] == [401, 401]


def test_a_wait_outlasts_a_poll_that_fails(agent, begin, monkeypatch):
    call, failed = begin(page, agent, wait=WAIT), threading.Event()

    def fail(waiters):
        failed.set()
        raise OperationalError

    with monkeypatch.context() as broken:
        broken.setattr(waiting, "_with_news", fail)
        agent.send()
        failed.wait()

    assert call.result(WOKEN_WITHIN)["results"]


def test_a_process_that_is_stopping_answers_its_waiters(agent, begin):
    call = begin(page, agent, wait=WAIT)

    waiting.dismiss_all()

    assert call.result(WOKEN_WITHIN)["results"] == []
