"""Lets calls that arrive together share one transaction, whichever agents they come from.

One thread in each process takes the agents in turn, locks those that are free, runs their work and commits. Each
caller has one future, which ends only when the outcome of that commit is known.
"""

import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

from django.db import InterfaceError, InternalError, OperationalError, connection

from ledger.core.arrivals import Arrivals
from ledger.core.book import Book, Transaction, open_transaction
from ledger.core.store import gave_up_on_a_lock
from ledger.errors import Overloaded
from ledger.models import Attempt, Message

Item = TypeVar("Item")
Result = TypeVar("Result")
# A verb takes items, each with its agent's book, and gives one result for each.
Verb = Callable[[list[tuple[Book, Item]]], Sequence[Result]]

# InternalError is how PostgreSQL ends a stalled transaction, and how a standby refuses a write.
DATABASE_TROUBLE = (OperationalError, InterfaceError, InternalError)
# Everyone waits for the commit in progress, and then for the threads that it wakes, so commits are kept small. They
# grow with the time that a statement takes to reach the database and come back.
ITEMS_PER_COMMIT = 16
ITEMS_PER_SECOND_OF_ROUND_TRIP = 30_000
MOST_ITEMS_PER_COMMIT = 200
# Seconds that the next commit waits for each caller that the last one answered, and for all of them.
WAIT_PER_CALLER = 0.002
LONGEST_WAIT_FOR_CALLERS = 0.015
# Work that has not begun after this many seconds is withdrawn, so an overloaded server claims nothing.
LONGEST_QUEUE_WAIT = 5
# With nothing else to do, the committer queues this long for an agent's lock. After STUCK_AFTER it mostly only
# looks, so that others are not kept waiting behind it.
LOCK_WAIT = 0.1
STUCK_AFTER = 0.2
QUEUE_AGAIN_AFTER = 0.5
LOOK_AGAIN_AFTER = 0.02
REST_WHILE_AWAY = 0.1
# How long a process that gives way leaves the locks alone, for each second that it has spent on them.
REST_PER_SECOND = 3
LONGEST_REST = 0.05


@dataclass(slots=True, eq=False)
class _Work:
    agent_id: int
    verb: Verb[Any, Any]
    items: list[Any]
    future: Future[Sequence[Any]] = field(default_factory=Future)
    asked_at: float = field(default_factory=time.monotonic)
    # Whether it has met a database error. It gets one more try, on a new connection.
    has_failed: bool = False
    # Whether it is tried for as long as the database is away.
    insistent: bool = False

    def is_overdue(self) -> bool:
        return not self.insistent and time.monotonic() > self.asked_at + LONGEST_QUEUE_WAIT

    def begin(self) -> bool:
        """Return False if its caller has withdrawn it. After this, the caller no longer can."""
        return self.future.running() or self.future.set_running_or_notify_cancel()

    def fail(self, error: Exception) -> None:
        if self.begin():
            self.future.set_exception(error)


class _Committer:
    gives_way = False

    def __init__(self) -> None:
        self.arrivals: Arrivals[_Work] = Arrivals()
        # In the order of the agents' next turns.
        self._waiting: dict[int, deque[_Work]] = {}
        self._locked_since: dict[int, float] = {}
        self._queued_at = 0.0
        self._round_trip = 0.0
        threading.Thread(target=self._serve, name="group-commit", daemon=True).start()

    @property
    def most_items(self) -> int:
        if self.gives_way:
            return MOST_ITEMS_PER_COMMIT
        worth_the_trip = round(self._round_trip * ITEMS_PER_SECOND_OF_ROUND_TRIP)
        return min(max(ITEMS_PER_COMMIT, worth_the_trip), MOST_ITEMS_PER_COMMIT)

    def _serve(self) -> None:
        turn: list[_Work] = []
        while True:
            self._gather(turn)
            started = time.monotonic()
            turn = self._next_turn()
            self._commit(turn)
            if self.gives_way:
                time.sleep(min(REST_PER_SECOND * (time.monotonic() - started), LONGEST_REST))

    def _gather(self, last_turn: list[_Work]) -> None:
        """Take in what has arrived, first waiting for some if there is nothing to do.

        Callers that were just answered are mostly back at once, to save an outcome or to send again. Waiting a moment
        for them makes one commit of what would be two. A lone caller is never kept waiting by this.
        """
        answered = 0 if self.gives_way else sum(work.future.done() for work in last_turn)
        self._enqueue(self.arrivals.take())
        room = self.most_items - sum(len(work.items) for queue in self._waiting.values() for work in queue)
        expected = min(answered, room)
        self._enqueue(self.arrivals.take(expected, min(expected * WAIT_PER_CALLER, LONGEST_WAIT_FOR_CALLERS)))
        if all(map(self._is_stuck, self._waiting)):
            self._enqueue(self.arrivals.take(1, LOOK_AGAIN_AFTER if self._waiting else None))
        # Whoever came during an agent's turn goes before its next one.
        for work in last_turn:
            if work.agent_id in self._waiting:
                self._waiting[work.agent_id] = self._waiting.pop(work.agent_id)

    def _enqueue(self, works: list[_Work]) -> None:
        for work in works:
            self._waiting.setdefault(work.agent_id, deque()).append(work)

    def _is_stuck(self, agent_id: int) -> bool:
        return agent_id in self._locked_since and time.monotonic() > self._locked_since[agent_id] + STUCK_AFTER

    def _next_turn(self) -> list[_Work]:
        """Take one piece of work from each agent in turn, so that a flood from one does not delay the others.

        Work that is too large for a commit gets one to itself.
        """
        works: list[_Work] = []
        room = most = self.most_items
        while self._waiting:
            agent_id, queue = next(iter(self._waiting.items()))
            size = 0 if self._is_stuck(agent_id) else len(queue[0].items)
            if size > room and room < most:
                break
            room -= size
            works.append(queue.popleft())
            del self._waiting[agent_id]
            if queue:
                self._waiting[agent_id] = queue
        return works

    def _put_back(self, works: list[_Work]) -> None:
        for work in reversed(works):
            if work.future.cancelled() or work.is_overdue():
                work.fail(Overloaded())
            else:
                self._waiting.setdefault(work.agent_id, deque()).appendleft(work)

    def _commit(self, works: list[_Work], *, may_queue: bool = True) -> None:
        agent_ids = sorted({work.agent_id for work in works}, key=self._is_stuck)
        lately_queued = time.monotonic() < self._queued_at + QUEUE_AGAIN_AFTER
        is_idle = may_queue and not self._waiting
        wait = LOCK_WAIT if is_idle and not (self._is_stuck(agent_ids[0]) and lately_queued) else 0
        self._queued_at = time.monotonic() if wait else self._queued_at
        transaction: Transaction | None = None
        results: dict[_Work, list[Any]] = {}
        try:
            with open_transaction(agent_ids, wait=wait) as transaction:
                self._round_trip = transaction.store.round_trip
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

    def _begin(self, works: list[_Work], books: dict[int, Book]) -> list[_Work]:
        """Return the work that can be done now. That of an agent whose lock was not free waits for another turn."""
        for work in works:
            if work.agent_id in books:
                self._locked_since.pop(work.agent_id, None)
            else:
                self._locked_since.setdefault(work.agent_id, time.monotonic())
        self._put_back([work for work in works if work.agent_id not in books])
        return [work for work in works if work.agent_id in books and work.begin()]

    def _go_around_a_lock(self, works: list[_Work]) -> None:
        """Someone holds one of an agent's rows. Find out whose, and let the other agents go on."""
        agent_ids = {work.agent_id for work in works}
        if len(agent_ids) == 1:
            self._begin(works, books={})
            return
        for agent_id in agent_ids:
            self._commit([work for work in works if work.agent_id == agent_id], may_queue=False)

    def _try_again(self, works: list[_Work], error: Exception) -> None:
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
        self._put_back(again)

    def _find_out(self, witness: Message | Attempt, results: dict[_Work, list[Any]], error: Exception) -> None:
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


def _run(works: list[_Work], books: dict[int, Book]) -> dict[_Work, list[Any]]:
    by_verb: dict[Verb[Any, Any], list[_Work]] = defaultdict(list)
    for work in works:
        by_verb[work.verb].append(work)
    results: dict[_Work, list[Any]] = {}
    for verb, same_verb in by_verb.items():
        outcomes = iter(verb([(books[work.agent_id], item) for work in same_verb for item in work.items]))
        results |= {work: list(islice(outcomes, len(work.items))) for work in same_verb}
    return results


def _deliver(results: dict[_Work, list[Any]]) -> None:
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
                _committers[process] = _Committer()
    return _committers[process]


def give_way() -> None:
    """Make this process commit in larger groups and less often. It is for the worker, on which no agent waits."""
    _Committer.gives_way = True


def submit(agent_id: int, verb: Verb[Item, Result], items: list[Item]) -> Future[Sequence[Result]]:
    """Have `verb` run on the items in the agent's book. The future gets the results once they are durable.

    If it gets an exception instead, no message or attempt was added.
    """
    work = _Work(agent_id, verb, items)
    _committer().arrivals.put(work)
    return work.future


def submit_insistently(agent_id: int, verb: Verb[Item, Result], items: list[Item]) -> Future[Sequence[Result]]:
    """Submit news that exists nowhere else. It is tried until the database takes it."""
    work = _Work(agent_id, verb, items, insistent=True)
    _committer().arrivals.put(work)
    return work.future


def commit(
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
