"""Lets calls that arrive together share one transaction. Each caller is answered only after the commit."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from django.db import InterfaceError, InternalError, OperationalError, connection

from ledger.core.book import Book, open_book
from ledger.errors import Overloaded

Item = TypeVar("Item")
Result = TypeVar("Result")
Verb = Callable[[Book, list[Item]], Sequence[Result]]

# InternalError is how PostgreSQL ends a stalled transaction, and how a standby refuses a write.
DATABASE_TROUBLE = (OperationalError, InterfaceError, InternalError)
MOST_ITEMS_PER_COMMIT = 800
# Work that has not begun by then is withdrawn, so an overloaded server claims nothing.
LONGEST_QUEUE_WAIT = 5
# A caller looks for itself this often, in case the commit that would wake it is stuck behind a lock.
LONGEST_OVERSLEEP = 0.1
# About as many of the last commit's callers as can run while the next one waits for its reads.
WOKEN_DURING_READS = 3
# How long a process that gives way leaves the locks alone, for each second that it has spent on them.
REST_PER_SECOND = 3
LONGEST_REST = 0.05


class _Work:
    def __init__(self, agent_id: int, verb: Verb[Any, Any], items: list[Any]) -> None:
        self.agent_id, self.verb, self.items = agent_id, verb, items
        self.outcome: Sequence[Any] | Exception = ()
        self.finished = False
        # Whoever takes this owns the work: the committer to do it, or the caller to withdraw it.
        self.owner = threading.Lock()
        self.alarm = threading.Lock()
        self.alarm.acquire()

    def wait(self) -> None:
        withdraw_at = time.monotonic() + LONGEST_QUEUE_WAIT
        while not self.alarm.acquire(timeout=LONGEST_OVERSLEEP) and not self.finished:
            if time.monotonic() > withdraw_at and self.owner.acquire(blocking=False):
                raise Overloaded


class _Committer:
    gives_way = False

    def __init__(self) -> None:
        self.queue: SimpleQueue[_Work] = SimpleQueue()
        self._asleep: list[_Work] = []
        threading.Thread(target=self._serve, name="group-commit", daemon=True).start()

    def _serve(self) -> None:
        while True:
            groups, started = self._next_groups(), time.monotonic()
            for works in groups.values():
                self._commit_with_care(works)
                self._wake()
                for work in works:
                    work.finished = True
                self._asleep = works
            if self.gives_way or self.queue.empty():
                self._wake()
            if self.gives_way:
                time.sleep(min(REST_PER_SECOND * (time.monotonic() - started), LONGEST_REST))

    def _wake(self, most: int | None = None) -> None:
        for work in self._asleep[:most]:
            work.alarm.release()
        del self._asleep[:most]

    def _next_groups(self) -> dict[int, list[_Work]]:
        groups: dict[int, list[_Work]] = defaultdict(list)
        work, size = self.queue.get(), 0
        while True:
            if work.owner.acquire(blocking=False):
                groups[work.agent_id].append(work)
                size += len(work.items)
            if size >= MOST_ITEMS_PER_COMMIT:
                return groups
            try:
                work = self.queue.get_nowait()
            except Empty:
                return groups

    def _commit_with_care(self, works: list[_Work]) -> None:
        try:
            try:
                self._commit(works)
            except DATABASE_TROUBLE:
                # Usually a connection that a restart has broken. Every verb is safe to run again.
                connection.close()
                self._commit(works)
        except Exception as error:
            if isinstance(error, DATABASE_TROUBLE) or len(works) == 1:
                for work in works:
                    work.outcome = error
            else:
                # One caller's fault must not fail the others.
                for work in works:
                    self._commit_with_care([work])

    def _commit(self, works: list[_Work]) -> None:
        by_verb: dict[Verb[Any, Any], list[_Work]] = defaultdict(list)
        for work in works:
            by_verb[work.verb].append(work)
        self._wake(min(WOKEN_DURING_READS, len(self._asleep) // 2))
        with open_book(works[0].agent_id) as book:
            for verb, group in by_verb.items():
                results = iter(verb(book, [item for work in group for item in work.items]))
                for work in group:
                    work.outcome = [next(results) for _ in work.items]
            # The last commit's other callers run while the database writes this one. Woken earlier, they would
            # take the GIL from this thread, and the two would only take turns.
            self._wake()


_committers: dict[int, _Committer] = {}
_starting = threading.Lock()


def _committer() -> _Committer:
    # By process, because a fork does not inherit the thread.
    if (pid := os.getpid()) not in _committers:
        with _starting:
            if pid not in _committers:
                _committers[pid] = _Committer()
    return _committers[pid]


def give_way() -> None:
    """For the worker, on which no agent waits. It then commits in larger groups, and less often in their way."""
    _Committer.gives_way = True


def commit(agent_id: int, verb: Verb[Item, Result], items: list[Item]) -> Sequence[Result]:
    """Run `verb` on the items in one of the agent's books, and return its results once they are durable."""
    work = _Work(agent_id, verb, items)
    _committer().queue.put(work)
    work.wait()
    if isinstance(work.outcome, Exception):
        raise work.outcome
    return work.outcome


def commit_insistently(
    agent_id: int, verb: Verb[Item, Result], items: list[Item], *, patience: float
) -> Sequence[Result]:
    """For news that exists nowhere else, and so is worth outlasting a database restart."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return commit(agent_id, verb, items)
        except (*DATABASE_TROUBLE, Overloaded):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.25)
