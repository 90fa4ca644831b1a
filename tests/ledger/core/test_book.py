import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import time

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction
from django.forms import model_to_dict

from ledger.core import group_commit, store
from ledger.core.book import IllegalMove, open_book
from ledger.errors import Overloaded
from ledger.models import Agent, Attempt, Message, Run
from ledger.states import State
from tests.support.caller import request, stored
from tests.support.processes import eventually


def test_the_store_and_the_orm_read_the_same_rows(caller):
    caller.change(quiet_start=time(3), quiet_end=time(3, 0, 1), purposes=["notify", "é"])
    caller.send(text='"quoted" \\u0000 é😀')
    caller.send(text="Other words")

    for model in (Agent, Run, Message, Attempt):
        by_orm = model.objects.get()
        [by_store] = store.connect().select(model, "id", [by_orm.id])
        assert model_to_dict(by_store) == model_to_dict(by_orm)


def test_a_stale_copy_cannot_undo_a_move(caller):
    stale = stored(caller.send(wait=False))
    caller.post(f"/v1/messages/{stale.id}/cancel")

    with pytest.raises(store.StaleWrite), open_book(caller.agent.id) as book:
        book.move(stale, State.SENDING)
    assert Message.objects.get().state == "cancelled"


def test_a_move_off_the_table_is_refused(caller):
    message_id = stored(caller.send()).id

    with pytest.raises(IllegalMove), open_book(caller.agent.id) as book:
        book.move(book.messages([message_id])[0], State.HELD)


@pytest.mark.parametrize(
    "violate",
    [
        lambda: Message.objects.update(dedupe_key="same"),
        lambda: Run.objects.update(used=6),
        lambda: Message.objects.update(state="queued"),
        lambda: Attempt.objects.update(outcome="pending"),
    ],
)
def test_the_database_holds_the_invariants(caller, violate):
    caller.send_another()
    caller.send_another()

    with pytest.raises(IntegrityError), transaction.atomic():
        violate()


@pytest.fixture
def stalled(caller):
    """Keeps the committer busy, so that whatever arrives meanwhile shares its next transaction."""
    started, release = threading.Event(), threading.Event()

    def stall(items):
        started.set()
        return [release.wait(60)]

    with ThreadPoolExecutor() as pool:
        pool.submit(group_commit.commit, caller.agent.id, stall, [None])
        assert started.wait(60)
        yield pool, release
        release.set()


def test_one_callers_fault_does_not_fail_those_that_share_its_transaction(caller, stalled):
    pool, release = stalled

    def invert(items):
        return [1 / item for _, item in items]

    futures = [pool.submit(group_commit.commit, caller.agent.id, invert, [item]) for item in (1, 0, 2)]
    eventually(lambda: group_commit._committer().arrivals.qsize() == 3)
    release.set()

    assert (futures[0].result(), type(futures[1].exception()), futures[2].result()) == ([1], ZeroDivisionError, [0.5])


def test_work_that_waited_too_long_is_refused_and_never_done(caller, stalled, monkeypatch):
    monkeypatch.setattr(group_commit, "LONGEST_QUEUE_WAIT", 0.01)
    done = []
    with pytest.raises(Overloaded):
        group_commit.commit(caller.agent.id, lambda items: [done.append(items)], [1])
    stalled[1].set()
    monkeypatch.undo()

    assert (group_commit.commit(caller.agent.id, lambda items: [items[0][1]], [2]), done) == ([2], [])


def test_without_a_commit_nothing_is_sent(caller, infrai, monkeypatch):
    def fail():
        raise OperationalError

    monkeypatch.setattr(type(connection._connections["default"]), "_commit", lambda self: fail())
    response = caller.post("/v1/sms/send", request())
    monkeypatch.undo()

    assert (response.status_code, infrai.calls, Message.objects.count()) == (503, [], 0)
