"""The work that waits for the committer, and the order in which it is taken."""

import math
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from ledger.core.arrivals import Arrivals
from ledger.core.book import Book
from ledger.errors import Overloaded

# A verb takes items, each with its agent's book, and gives one result for each.
type Verb[Item, Result] = Callable[[list[tuple[Book, Item]]], Sequence[Result]]

# Seconds that the next commit waits for each caller that the last one answered, and for all of them.
WAIT_PER_CALLER = 0.002
LONGEST_WAIT_FOR_CALLERS = 0.015
# An agent whose lock has been held for this many seconds is stuck. Its work takes no room in a turn.
STUCK_AFTER = 0.2
LOOK_AGAIN_AFTER = 0.02


@dataclass(slots=True, eq=False)
class Work:
    agent_id: int
    verb: Verb[Any, Any]
    items: list[Any]
    # When it is withdrawn if it has not begun, on the monotonic clock. Infinity makes it insistent.
    deadline: float
    future: Future[Sequence[Any]] = field(default_factory=Future)
    # Whether it has met a database error. It gets one more try, on a new connection.
    has_failed: bool = False

    @property
    def insistent(self) -> bool:
        """Whether it is tried for as long as the database is away."""
        return self.deadline == math.inf

    def is_overdue(self) -> bool:
        return time.monotonic() > self.deadline

    def begin(self) -> bool:
        """Return False if its caller has withdrawn it. After this, the caller no longer can."""
        return self.future.running() or self.future.set_running_or_notify_cancel()

    def fail(self, error: Exception) -> None:
        if self.begin():
            self.future.set_exception(error)


class WorkQueue:
    """Any thread may `put`. The rest is for the committer alone."""

    def __init__(self) -> None:
        self._arrivals: Arrivals[Work] = Arrivals()
        # In the order of the agents' next turns.
        self._waiting: dict[int, deque[Work]] = {}
        self._locked_since: dict[int, float] = {}
        self._last_turn: list[Work] = []

    def put(self, work: Work) -> None:
        self._arrivals.put(work)

    def wait_for_callers(self, most_items: int) -> None:
        """Wait a moment for the callers that the last turn answered, unless there is enough to do without them.

        They are mostly back at once, to save an outcome or to send again, and one commit then serves them all.
        """
        self._enqueue(self._arrivals.take())
        room = most_items - sum(len(work.items) for queue in self._waiting.values() for work in queue)
        expected = min(room, sum(work.future.done() for work in self._last_turn))
        self._enqueue(self._arrivals.take(expected, min(expected * WAIT_PER_CALLER, LONGEST_WAIT_FOR_CALLERS)))

    def next_turn(self, most_items: int) -> list[Work]:
        """Take one piece of work from each agent in turn, so that a flood from one does not delay the others.

        It waits if there is nothing to do. Work that is too large for a turn gets one to itself.
        """
        self._gather()
        works: list[Work] = []
        room = most_items
        while self._waiting:
            agent_id, queue = next(iter(self._waiting.items()))
            size = 0 if self.is_stuck(agent_id) else len(queue[0].items)
            if size > room and room < most_items:
                break
            room -= size
            works.append(queue.popleft())
            self._send_to_the_back(agent_id)
        self._last_turn = works
        return works

    def put_back(self, works: list[Work]) -> None:
        for work in reversed(works):
            if work.future.cancelled() or work.is_overdue():
                work.fail(Overloaded())
            else:
                self._waiting.setdefault(work.agent_id, deque()).appendleft(work)

    def has_work_beyond(self, agent_ids: Collection[int]) -> bool:
        return not self._waiting.keys() <= set(agent_ids)

    def note_lock(self, agent_id: int, *, was_free: bool) -> None:
        if was_free:
            self._locked_since.pop(agent_id, None)
        else:
            self._locked_since.setdefault(agent_id, time.monotonic())

    def is_stuck(self, agent_id: int) -> bool:
        return agent_id in self._locked_since and time.monotonic() > self._locked_since[agent_id] + STUCK_AFTER

    def _gather(self) -> None:
        has_nothing_to_do = all(map(self.is_stuck, self._waiting))
        self._enqueue(self._arrivals.take(int(has_nothing_to_do), LOOK_AGAIN_AFTER if self._waiting else None))
        # Whoever came during an agent's turn goes before its next one.
        for work in self._last_turn:
            self._send_to_the_back(work.agent_id)

    def _enqueue(self, works: list[Work]) -> None:
        for work in works:
            self._waiting.setdefault(work.agent_id, deque()).append(work)

    def _send_to_the_back(self, agent_id: int) -> None:
        queue = self._waiting.pop(agent_id, None)
        if queue:
            self._waiting[agent_id] = queue
