"""The django-q2 task that sends whatever is due, with many calls in flight at once.

It runs in slices, because django-q2's timeout would kill a task with all its sends. A slice keeps
claiming until its successor has taken over, so there is no gap between them, and never two for long.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from uuid import UUID

from django.db import connection
from django.utils import timezone
from django_q.tasks import async_task

from ledger.core import breakers, progress
from ledger.core.book import Book, open_book
from ledger.core.group_commit import DATABASE_TROUBLE, commit
from ledger.errors import Overloaded
from ledger.jobs import cluster_state, periodic
from ledger.sending import calls, sweeps
from ledger.sending.dispatch import Call, dispatch_all, lane_providers
from ledger.sending.lanes import Lane, due, with_work
from ledger.states import Halt

logger = logging.getLogger(__name__)

MOST_IN_FLIGHT = 1024
# Kept free, so that an urgent message never waits for the backlog's calls to end.
URGENT_SLOTS = 32
MOST_PER_CLAIM = 200
BUSY_TICK = 0.02
IDLE_TICK = 0.2
CHORES_EVERY = 1
SLICE = 60
LONGEST_SLICE = 240


def drain() -> None:
    started = time.monotonic()
    hand_over_at = started + SLICE
    with cluster_state.turn(), Sender() as sender:
        while cluster_state.may_claim():
            cluster_state.last_tick.value = time.monotonic()
            if cluster_state.last_tick.value > started + LONGEST_SLICE:
                cluster_state.holder.value = 0
            try:
                if cluster_state.last_tick.value > hand_over_at:
                    async_task(drain)
                    hand_over_at = math.inf
                time.sleep(sender.tick())
            except Exception:
                # Mostly a database that is away. Ending the task would not bring it back any sooner.
                logger.exception("drain_failed")
                connection.close()
                time.sleep(0.5)


class Sender:
    """Leaving its block waits for the calls in flight."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(MOST_IN_FLIGHT, thread_name_prefix="send")
        self._in_flight: set[Future[Any]] = set()
        self._chores_at = 0.0
        self._turn = 0

    def __enter__(self) -> "Sender":
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.shutdown()

    def tick(self) -> float:
        """Start what can be started, and say how long to rest."""
        if time.monotonic() > self._chores_at:
            self._chores_at = time.monotonic() + CHORES_EVERY
            self._do_chores()
        lanes = with_work(timezone.now())
        if not lanes:
            return IDLE_TICK
        # Urgent lanes first, and the agents in turn, so that one backlog cannot starve the others.
        self._turn = (self._turn + 1) % len(lanes)
        lanes = sorted(lanes[self._turn :] + lanes[: self._turn], key=lambda lane: not lane.urgent)
        state = breakers.Breakers(timezone.now())
        allowances = [_allowance(lane, state) for lane in lanes]
        started = [self._serve(lane, allowance) for lane, allowance in zip(lanes, allowances, strict=True)]
        if MOST_PER_CLAIM in started:
            return 0
        return BUSY_TICK if any(allowances) or self._in_flight else IDLE_TICK / 2

    def _serve(self, lane: Lane, allowance: float) -> int:
        free = MOST_IN_FLIGHT - len(self._in_flight) - (0 if lane.urgent else URGENT_SLOTS)
        limit = int(min(free, allowance, MOST_PER_CLAIM))
        started = 0
        for call in claim(lane, limit) if limit > 0 else ():
            self._start(calls.complete, call)
            started += 1
        return started

    def _do_chores(self) -> None:
        for chore in (sweeps.lapse_leases, sweeps.expire, self._start_probes, periodic.beat, periodic.enqueue_due):
            try:
                chore()
            except DATABASE_TROUBLE:
                raise
            except Exception:
                logger.exception("chore_failed", extra={"ids": {"chore": chore.__name__}})

    def _start_probes(self) -> None:
        for provider in breakers.claim_reads():
            self._start(_probe, provider)

    def _start(self, work: Callable[[Any], Any], argument: Any) -> None:
        future = self._pool.submit(work, argument)
        self._in_flight.add(future)
        future.add_done_callback(self._finished)

    def _finished(self, future: Future[Any]) -> None:
        self._in_flight.discard(future)
        if error := future.exception():
            logger.error("outcome_not_saved", exc_info=error)


def _probe(provider: str) -> None:
    try:
        breakers.probe(provider)
    finally:
        connection.close()


def _allowance(lane: Lane, state: breakers.Breakers) -> float:
    if lane.sandbox:
        return math.inf
    return sum(state.allowance(provider.name) for provider in lane_providers(lane.channel, state))


def claim(lane: Lane, limit: int) -> Iterator[Call]:
    """Commit the attempts of the lane's oldest due messages, and hand over their calls."""
    try:
        yield from commit(lane.agent_id, _claim, [(lane, limit)])[0]
    except (*DATABASE_TROUBLE, Overloaded):
        raise
    except Exception:
        for message_id in due(lane, timezone.now(), limit):
            yield from _claim_alone(lane.agent_id, message_id)


def _claim(wanted: list[tuple[Book, tuple[Lane, int]]]) -> list[list[Call]]:
    return [dispatch_all(book.transaction, due(lane, book.now, limit)) for book, (lane, limit) in wanted]


def _claim_alone(agent_id: int, message_id: UUID) -> list[Call]:
    """Finds the message that spoiled a claim, and takes it out of the others' way."""
    try:
        with open_book(agent_id) as book:
            return dispatch_all(book.transaction, [message_id])
    except DATABASE_TROUBLE:
        raise
    except Exception:
        logger.exception("dead_letter", extra={"ids": {"message": message_id}})
    with open_book(agent_id) as book:
        progress.halt_and_note(book, book.messages([message_id])[0], Halt.INTERNAL_ERROR)
    return []
