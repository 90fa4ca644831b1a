import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from django.db import OperationalError, connection, connections, transaction

from ledger.core import group_commit, work_queue
from ledger.core.book import open_book
from ledger.errors import Overloaded
from ledger.models import Attempt, Message, Run
from tests.support.caller import request, work
from tests.support.processes import eventually


@pytest.fixture
def stalled(caller):
    """Keeps the committer busy, so that whatever arrives meanwhile shares its next transaction."""
    started, release = threading.Event(), threading.Event()

    def stall(items):
        started.set()
        return [release.wait(60)]

    group_commit.submit(caller.agent.id, stall, [None])
    assert started.wait(60)
    yield release
    release.set()


def transactions(items):
    return [book.transaction for book, _ in items]


@pytest.fixture
def others(add_agent):
    return [add_agent().agent.id for _ in range(3)]


def test_agents_share_a_commit(others, stalled):
    futures = [group_commit.submit(agent_id, transactions, [None]) for agent_id in others]
    stalled.set()

    assert len({id(future.result(60)[0]) for future in futures}) == 1


@pytest.mark.parametrize("items_in_each", [1, 15])
def test_a_flood_from_one_agent_does_not_keep_another_waiting(caller, others, stalled, items_in_each):
    done = []

    def note(items):
        done.extend(book.agent.id for book, _ in items)
        return transactions(items)

    flood = [group_commit.submit(caller.agent.id, note, [None] * items_in_each) for _ in range(300 // items_in_each)]
    single = group_commit.submit(others[0], note, [None])
    stalled.set()
    shared = [each for future in flood for each in future.result(60) if each is single.result(60)[0]]

    assert done[0] == others[0]
    assert len(shared) < group_commit.ITEMS_PER_COMMIT


def test_on_postgresql_a_large_batch_in_progress_keeps_no_other_agent_waiting(caller, others):
    started, release = threading.Event(), threading.Event()

    def slowly(items):
        started.set()
        release.wait(60)
        return transactions(items)

    batch = group_commit.submit(caller.agent.id, slowly, [None] * 100)
    assert started.wait(60)
    own, other = (group_commit.submit(agent_id, transactions, [None]) for agent_id in (caller.agent.id, others[0]))
    try:
        if connection.vendor == "postgresql":
            other.result(30)
        assert not wait([own], 2 * work_queue.STUCK_AFTER).done
    finally:
        release.set()

    assert len({id(future.result(60)[0]) for future in (batch, own)}) == 2
    assert other.result(60)[0] is not batch.result()[0]


def test_commits_are_larger_when_the_database_is_far_away(caller, monkeypatch):
    def from_afar(items):
        monkeypatch.setattr(type(items[0][0].store), "round_trip", property(lambda _: 0.005, lambda *_: None))
        return [None]

    def flood(items):
        futures.extend(group_commit.submit(caller.agent.id, transactions, [None]) for _ in range(100))
        return [None]

    futures = []
    group_commit.commit(caller.agent.id, from_afar, [None])
    group_commit.commit(caller.agent.id, flood, [None])

    assert len({id(future.result(60)[0]) for future in futures}) == 1


def test_callers_that_were_answered_together_share_their_next_commit_too(caller, stalled, monkeypatch):
    def first(items):
        monkeypatch.setattr(work_queue, "WAIT_PER_CALLER", 10)
        monkeypatch.setattr(work_queue, "LONGEST_WAIT_FOR_CALLERS", 10)
        return transactions(items)

    def last(items):
        monkeypatch.undo()
        return transactions(items)

    together = [group_commit.submit(caller.agent.id, first, [None]) for _ in range(2)]
    stalled.set()
    wait(together, 60)

    early = group_commit.submit(caller.agent.id, last, [None])
    assert not wait([early], 0.1).done
    late = group_commit.submit(caller.agent.id, last, [None])

    assert early.result(60)[0] is late.result(60)[0]


def test_one_callers_fault_does_not_fail_those_that_share_its_transaction(caller, stalled):
    def invert(items):
        return [1 / item for _, item in items]

    futures = [group_commit.submit(caller.agent.id, invert, [item]) for item in (1, 0, 2)]
    stalled.set()

    assert (futures[0].result(), type(futures[1].exception()), futures[2].result()) == ([1], ZeroDivisionError, [0.5])


def test_work_that_waited_too_long_is_refused_and_never_done(caller, stalled, monkeypatch):
    monkeypatch.setattr(group_commit, "LONGEST_QUEUE_WAIT", 0.01)
    done = []
    with pytest.raises(Overloaded):
        group_commit.commit(caller.agent.id, lambda items: [done.append(items)], [1])
    stalled.set()
    monkeypatch.undo()

    assert (group_commit.commit(caller.agent.id, lambda items: [items[0][1]], [2]), done) == ([2], [])


def test_an_agent_whose_lock_is_held_waits_and_on_postgresql_keeps_no_other_waiting(caller, add_agent):
    other = add_agent()
    with ThreadPoolExecutor() as pool:
        with open_book(caller.agent.id):
            waiting = group_commit.submit(caller.agent.id, transactions, [None])
            sent = pool.submit(other.send)
            # SQLite has one lock for all agents.
            if connection.vendor == "postgresql":
                sent.result(60)
            assert not waiting.done()

        assert (sent.result(60)["status"], len(waiting.result(60))) == ("sent", 1)


def test_nor_does_a_lock_on_one_of_its_runs(caller, add_agent):
    other = add_agent()
    caller.send_another()
    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            list(Run.objects.select_for_update())
            waiting, sent = pool.submit(caller.send_another), pool.submit(other.send)
            if connection.vendor == "postgresql":
                sent.result(60)
            assert not waiting.done()

        assert (sent.result(60)["status"], waiting.result(60)["status"]) == ("sent", "sent")


@pytest.fixture
def lose_answers(db, monkeypatch):
    """`lose_answers(took_effect)` makes the committer's next commit raise, as if its connection had dropped."""
    wrapper, real = type(connections["default"]), type(connections["default"])._commit
    planned, away = [], threading.Event()

    def commit(self):
        if threading.current_thread().name != "group-commit" or not (planned or away.is_set()):
            return real(self)
        if planned and planned.pop():
            real(self)
        raise OperationalError

    def plan(took_effect, *, then_stay_away=False):
        planned.append(took_effect)
        if then_stay_away:
            away.set()
        return away.clear

    monkeypatch.setattr(wrapper, "_commit", commit)
    yield plan
    away.clear()
    connection.close()


@pytest.mark.parametrize("took_effect", [True, False])
def test_a_lost_commit_answer_changes_nothing_for_the_caller(caller, infrai, lose_answers, took_effect):
    lose_answers(took_effect)
    answer = caller.send()

    assert (answer["status"], answer["repeat"], len(infrai.calls), Attempt.objects.count()) == ("sent", False, 1, 1)


@pytest.mark.parametrize("took_effect", [True, False])
def test_a_claim_whose_answer_was_lost_is_sent_once(caller, infrai, lose_answers, took_effect):
    answers = [caller.send_another(wait=False) for _ in range(3)]
    lose_answers(took_effect)

    eventually(lambda: work() or {caller.look(answer)["status"] for answer in answers} == {"sent"})
    assert len(infrai.calls) == 3


@pytest.mark.parametrize("took_effect", [True, False])
def test_without_a_confirmed_commit_nothing_is_sent_and_nothing_is_stranded(
    caller, infrai, lose_answers, monkeypatch, took_effect
):
    monkeypatch.setattr(group_commit, "LONGEST_QUEUE_WAIT", 0.5)
    come_back = lose_answers(took_effect, then_stay_away=True)
    response = caller.post("/v1/sms/send", request())
    assert (response.status_code, infrai.calls) == (503, [])
    come_back()
    group_commit.submit_insistently(caller.agent.id, transactions, [None]).result(60)
    eventually(lambda: not Message.objects.filter(state="sending").exists())
    work()

    assert (Message.objects.filter(state="accepted").count(), len(infrai.calls)) == (took_effect, took_effect)
