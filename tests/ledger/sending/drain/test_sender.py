import threading
from contextlib import ExitStack, contextmanager

import pytest
from django.db import connection

from ledger.actions import pause
from ledger.core.book import open_book
from ledger.models import Attempt, Breaker, Message
from ledger.sending import sweeps
from ledger.sending.drain.chores import Chores
from ledger.sending.drain.sender import Sender
from tests.fakes.script import accept, at_most, hold, respond
from tests.fakes.twilio import FakeTwilio
from tests.support.caller import number, request, stored, work
from tests.support.processes import eventually


@pytest.fixture(autouse=True)
def roomy(settings):
    settings.MAX_SENDS_PER_RUN = settings.SMSGUARD_DAILY_LIMIT = 10_000


def queue(caller, count):
    for start in range(0, count, 100):
        indexes = range(start, min(count, start + 100))
        batch = [request(to=number(100_000 * caller.agent.id % 7_000_000 + index)) for index in indexes]
        assert caller.post("/v1/sms/batch", {"messages": batch}).status_code == 200


@contextmanager
def running():
    """A worker's sender and chores on another thread."""
    over = threading.Event()

    def run():
        with Chores() as chores, Sender() as sender:
            while not over.wait(sender.start_due()):
                chores.do_due()
        connection.close()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def count(state):
    return Message.objects.filter(state=state).count()


def test_another_agents_text_starts_while_a_backlog_waits_on_the_provider(caller, add_agent, infrai, settings):
    settings.SMSGUARD_PROVIDER_TIMEOUT = 200
    infrai.always(hold())
    queue(caller, 100)
    with running():
        infrai.wait_for_calls(16)
        other = add_agent().send(wait=False)
        eventually(lambda: any(call.key == other["id"] for call in infrai.calls), 5)
        assert len(infrai.calls) == 17
        infrai.always(accept())
        infrai.release()


def test_a_blip_leaves_few_unknowns_and_the_rest_go_out_once(caller, infrai, clock):
    queue(caller, 400)
    infrai.always(lambda call: accept(latency=0.05) if len(infrai.calls) < 150 else respond(502, latency=0.3))
    with running():
        eventually(Breaker.objects.filter(opened_at__isnull=False).exists)
        eventually(lambda: not count("sending"))
        infrai.always(accept())
        eventually(lambda: Breaker.objects.filter(opened_at=None).exists())
        clock.advance(8)
        eventually(lambda: count("accepted") + count("unknown") == 400)

    assert 5 <= count("unknown") <= 80
    assert len(infrai.calls) == len({call.to for call in infrai.calls}) == 400


def test_only_as_much_is_claimed_as_there_are_threads_for(caller, infrai, monkeypatch):
    queue(caller, 60)
    start, crew = threading.Thread.start, []

    def start_at_most_eight(thread):
        if thread.name == "send":
            crew.append(thread)
            if len(crew) > 8:
                raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_at_most_eight)
    with running():
        eventually(lambda: count("accepted") == 60)

    assert (len(crew), Attempt.objects.count(), len(infrai.calls)) == (9, 60, 60)


def test_a_locked_agent_holds_up_neither_the_sends_nor_the_sweeps_of_others(caller, add_agent, clock, monkeypatch):
    monkeypatch.setattr(sweeps, "MOST_PER_SWEEP", 2)
    other = add_agent()
    for _ in range(3):
        caller.send_another(wait=False, expires_in=10)
    other.send_another(wait=False, expires_in=20)
    queue(caller, 100)
    queue(other, 100)
    clock.advance(30)
    # SQLite has one lock for all agents, so there this only shows that both are served.
    locked = [] if connection.vendor == "sqlite" else [caller.agent.id]

    with ExitStack() as stack:
        for agent_id in locked:
            stack.enter_context(open_book(agent_id))
        with running():
            eventually(lambda: other.agent.messages.filter(state__in=["accepted", "expired"]).count() == 101)
            stack.close()
            eventually(lambda: (count("accepted"), count("expired")) == (200, 4))


def test_an_agent_tied_to_a_sound_provider_sends_while_another_is_down(caller, add_agent, infrai, configure, clock):
    with FakeTwilio() as twilio:
        configure(twilio.env)
        Breaker.objects.create(provider="infrai", opened_at=clock.now())
        caller.change(providers=["infrai"])
        waiting, sent = caller.send_another(wait=False), add_agent(providers=["twilio"]).send_another(wait=False)
        work()

    assert (stored(waiting).state, stored(sent).state, infrai.calls) == ("queued", "accepted", [])


def test_a_paused_agents_backlog_is_not_claimed(caller, infrai):
    caller.send(wait=False)
    pause.set_paused(caller.agent, paused=True, by="olga")
    work()

    assert infrai.calls == []


class TestAProviderThatAnswers429:
    def test_its_pace_is_found_with_no_outage_and_no_dead_letter(self, caller, infrai, settings):
        settings.SMSGUARD_MAX_ATTEMPTS, settings.SMSGUARD_RETRY_CAP = 1, 1
        queue(caller, 150)
        infrai.always(at_most(30))
        with running():
            eventually(lambda: count("accepted") == 150)

        breaker = Breaker.objects.filter(provider="infrai").first()
        assert not breaker or (breaker.opened_at, breaker.recovered_at, breaker.failures) == (None, None, 0)
        assert len(infrai.calls) < 150 * 2

    def test_a_stray_one_slows_nothing(self, caller, infrai):
        infrai.queue(respond(429))

        assert [caller.send_another()["status"] for _ in range(20)] == ["queued"] + ["sent"] * 19

    def test_the_pace_holds_for_callers_too_and_is_forgotten(self, caller, infrai, clock):
        Breaker.objects.create(provider="infrai", pace=0.01, paced_at=clock.now())
        assert [caller.send_another()["status"] for _ in range(2)] == ["sent", "queued"]

        clock.advance(hours=2)
        work()

        assert (count("accepted"), Breaker.objects.get().pace) == (2, None)

    def test_minutes_of_nothing_else_are_an_outage(self, caller, infrai, clock):
        infrai.always(respond(429))
        answer = caller.send()
        for _ in range(8):
            clock.advance(61)
            work()

        assert (stored(answer).state, Breaker.objects.get().opened_at is not None) == ("queued", True)
