"""Lets calls that arrive together share one transaction, whichever agents they come from.

One thread in each process takes the agents in turn, locks those that are free, runs their work and commits. Each
caller has one future, which ends only when the outcome of that commit is known. A second thread does the same for
work that would keep the others waiting.
"""

import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from typing import Any

from django.db import InterfaceError, InternalError, OperationalError, connection

from ledger.core.book import Book, Transaction, open_transaction
from ledger.core.store import gave_up_on_a_lock
from ledger.core.work_queue import Verb, Work, WorkQueue
from ledger.errors import Overloaded
from ledger.models import Attempt, Message

# InternalError is how PostgreSQL ends a stalled transaction, and how a standby refuses a write.
DATABASE_TROUBLE = (OperationalError, InterfaceError, InternalError)
# Everyone waits for the commit in progress, and then for the threads that it wakes, so commits are kept small. They
# grow with the time that a statement takes to reach the database and come back.
ITEMS_PER_COMMIT = 16
ITEMS_PER_SECOND_OF_ROUND_TRIP = 30_000
MOST_ITEMS_PER_COMMIT = 200
# Work that has not begun after this many seconds is withdrawn, so an overloaded server claims nothing.
LONGEST_QUEUE_WAIT = 5
# With no other agent to serve, the committer queues this long for an agent's lock. Once that is stuck it mostly
# only looks, so that others are not kept waiting behind it.
LOCK_WAIT = 0.1
QUEUE_AGAIN_AFTER = 0.5
REST_WHILE_AWAY = 0.1
# How long a process that gives way leaves the locks alone, for each second that it has spent on them.
REST_PER_SECOND = 3
LONGEST_REST = 0.05


class _Committer:
    gives_way = False

    def __init__(self, aside: _Committer | None = None) -> None:
        """`aside` takes over large batches, and the work of an agent whose lock stays busy."""
        self._aside = aside
        self.queue = WorkQueue()
        self._queued_at = 0.0
        self._most_items = ITEMS_PER_COMMIT
        threading.Thread(target=self._serve, name="group-commit", daemon=True).start()

    def put(self, work: Work) -> None:
        is_large = len(work.items) > self._most_items
        (self._aside if self._aside and is_large else self).queue.put(work)

    def _serve(self) -> None:
        while True:
            turn = self.queue.next_turn(MOST_ITEMS_PER_COMMIT if self.gives_way else self._most_items)
            started = time.monotonic()
            self._commit(turn)
            if self.gives_way:
                time.sleep(min(REST_PER_SECOND * (time.monotonic() - started), LONGEST_REST))
            else:
                self.queue.wait_for_callers(self._most_items)

    def _commit(self, works: list[Work], *, may_queue: bool = True) -> None:
        agent_ids = sorted({work.agent_id for work in works}, key=self.queue.is_stuck)
        lately_queued = time.monotonic() < self._queued_at + QUEUE_AGAIN_AFTER
        is_idle = may_queue and not self.queue.has_work_beyond(agent_ids)
        wait = LOCK_WAIT if is_idle and not (self.queue.is_stuck(agent_ids[0]) and lately_queued) else 0
        self._queued_at = time.monotonic() if wait else self._queued_at
        transaction: Transaction | None = None
        results: dict[Work, list[Any]] = {}
        try:
            with open_transaction(agent_ids, wait=wait) as transaction:
                self._most_items = _items_worth(transaction.store.round_trip)
                works = self._begin(works, transaction.books)
                results = _run(works, transaction.books)
        except DATABASE_TROUBLE as error:
            if gave_up_on_a_lock(error):
                self._go_around_a_lock(works)
                return
            connection.close()
            if results and transaction and transaction.witness:
                self._find_out(transaction.witness, results, error)
            else:
                self._try_again(works, error)
        except Exception as error:
            # It may have come halfway through ending the transaction, and left the connection in no known state.
            connection.close()
            if len(works) == 1:
                works[0].fail(error)
                return
            # One caller's fault must not fail the others.
            for work in works:
                self._commit([work])
        else:
            _deliver(results)

    def _begin(self, works: list[Work], books: dict[int, Book]) -> list[Work]:
        """Return the work that can be done now. That of an agent whose lock was not free waits for another turn."""
        for work in works:
            self.queue.note_lock(work.agent_id, was_free=work.agent_id in books)
        again = []
        for work in (work for work in works if work.agent_id not in books):
            if self._aside and self.queue.is_stuck(work.agent_id):
                self._aside.put(work)
            else:
                again.append(work)
        self.queue.put_back(again)
        return [work for work in works if work.agent_id in books and work.begin()]

    def _go_around_a_lock(self, works: list[Work]) -> None:
        """Someone holds one of an agent's rows. Find out whose, and let the other agents go on."""
        agent_ids = {work.agent_id for work in works}
        if len(agent_ids) == 1:
            self._begin(works, books={})
            return
        for agent_id in agent_ids:
            self._commit([work for work in works if work.agent_id == agent_id], may_queue=False)

    def _try_again(self, works: list[Work], error: Exception) -> None:
        """Nothing was claimed, and anything else that a verb does is safe to do twice."""
        again = []
        for work in works:
            if work.is_overdue() or (work.has_failed and not work.insistent):
                work.fail(error)
            else:
                again.append(work)
        if any(work.has_failed for work in again):
            time.sleep(REST_WHILE_AWAY)
        for work in again:
            work.has_failed = True
            self.put(work)

    def _find_out(self, witness: Message | Attempt, results: dict[Work, list[Any]], error: Exception) -> None:
        """Learn whether a commit whose answer was lost took effect, however long the database is away.

        Its results hold the only permission to make its calls, so they can neither be dropped nor made afresh.
        The question is asked under a lock that the lost transaction held, so that it has certainly ended.
        """

        def on_answer(answer: Future[Sequence[bool]]) -> None:
            if not answer.exception() and answer.result()[0]:
                _deliver(results)
            else:
                self._try_again(list(results), error)

        submit_insistently(next(iter(results)).agent_id, _exists, [witness]).add_done_callback(on_answer)


def _items_worth(round_trip: float) -> int:
    return min(max(ITEMS_PER_COMMIT, round(round_trip * ITEMS_PER_SECOND_OF_ROUND_TRIP)), MOST_ITEMS_PER_COMMIT)


def _run(works: list[Work], books: dict[int, Book]) -> dict[Work, list[Any]]:
    by_verb: dict[Verb[Any, Any], list[Work]] = defaultdict(list)
    for work in works:
        by_verb[work.verb].append(work)
    results: dict[Work, list[Any]] = {}
    for verb, same_verb in by_verb.items():
        outcomes = iter(verb([(books[work.agent_id], item) for work in same_verb for item in work.items]))
        results |= {work: list(islice(outcomes, len(work.items))) for work in same_verb}
    return results


def _deliver(results: dict[Work, list[Any]]) -> None:
    for work, outcomes in results.items():
        work.future.set_result(outcomes)


def _exists(asked: list[tuple[Book, Message | Attempt]]) -> list[bool]:
    return [bool(book.store.select(type(row), "id", [row.id])) for book, row in asked]


_committers: dict[int, _Committer] = {}
_starting = threading.Lock()


def _committer() -> _Committer:
    # By process, because a fork does not inherit the thread.
    process = os.getpid()
    if process not in _committers:
        with _starting:
            if process not in _committers:
                # SQLite has one lock for all agents, so a second committer could only take it from the first.
                works_alone = _Committer.gives_way or connection.vendor == "sqlite"
                _committers[process] = _Committer(aside=None if works_alone else _Committer())
    return _committers[process]


def give_way() -> None:
    """Make this process commit in larger groups and less often. It is for the worker, on which no agent waits."""
    _Committer.gives_way = True


def submit[Item, Result](agent_id: int, verb: Verb[Item, Result], items: list[Item]) -> Future[Sequence[Result]]:
    """Have `verb` run on the items in the agent's book. The future gets the results once they are durable.

    If it gets an exception instead, no message or attempt was added.
    """
    work = Work(agent_id, verb, items, deadline=time.monotonic() + LONGEST_QUEUE_WAIT)
    _committer().put(work)
    return work.future


def submit_insistently[Item, Result](
    agent_id: int, verb: Verb[Item, Result], items: list[Item]
) -> Future[Sequence[Result]]:
    """Submit news that exists nowhere else. It is tried until the database takes it."""
    work = Work(agent_id, verb, items, deadline=math.inf)
    _committer().put(work)
    return work.future


def commit[Item, Result](
    agent_id: int,
    verb: Verb[Item, Result],
    items: list[Item],
    *,
    if_late: Callable[[Sequence[Result]], object] | None = None,
) -> Sequence[Result]:
    """Submit the items and wait for their results, for a few seconds at most.

    Work that had begun by then may still be committed, and `if_late` then gets its results.
    """
    future = submit(agent_id, verb, items)
    with suppress(TimeoutError):
        return future.result(LONGEST_QUEUE_WAIT)
    if future.cancel():
        raise Overloaded
    if if_late:
        future.add_done_callback(lambda late: late.exception() or if_late(late.result()))
    raise OperationalError("The database has not confirmed a commit in time.")
