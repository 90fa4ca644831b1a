"""Lets a request wait for an agent's news without holding a database connection.

One thread in each process watches the feeds of all agents that have waiters, and wakes only the waiters whose topic
came up. It polls, because LISTEN does not survive a transaction pooler.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from uuid import UUID

from django.conf import settings
from django.db import connection

from ledger.core.pool import release_connection
from ledger.errors import KeyRevoked, LedgerError, Overloaded
from ledger.feed import topics, turns
from ledger.feed.topics import Topic
from ledger.models import ApiKey, Message
from ledger.states import State

logger = logging.getLogger(__name__)

LONGEST_WAIT = 50
POLL_EVERY = 0.08
# The rest of SMSGUARD_MAX_WAITERS is kept for other agents.
LARGEST_SHARE = 0.9
UNSETTLED = (State.HELD, State.QUEUED, State.SENDING)


class TooManyWaiters(Overloaded):
    def __init__(self) -> None:
        LedgerError.__init__(self, "Too many calls are waiting. Repeat this call shortly, or leave out `wait`.")


def until_settled(key: ApiKey, message_id: UUID, seconds: float) -> None:
    """Return once the message is no longer held, queued or sending, or when the time is up."""
    unsettled = Message.objects.filter(id=message_id, agent_id=key.agent_id, state__in=UNSETTLED)
    for _ in chances(key, topics.message(message_id), seconds):
        if not unsettled.exists():
            return


def chances(key: ApiKey, topic: Topic, seconds: float) -> Iterator[int]:
    """Yield at once, and again after each piece of news on the topic, until the time is up.

    Each value is the sequence number of the agent's latest entry. It is read before the caller looks for what it
    wants, so whatever that look is too early for counts as news. Raises KeyRevoked or TooManyWaiters.
    """
    deadline = time.monotonic() + seconds
    live_key = ApiKey.objects.filter(id=key.id, revoked_at=None)
    while True:
        position = live_key.values_list("agent__tally__last_entry", flat=True).first()
        if position is None:
            raise KeyRevoked("This API key has been revoked.")
        yield position
        if time.monotonic() >= deadline:
            return
        connection.close()
        with turns.given_up(), _watcher.watching(_Waiter(key.agent_id, topic, position)) as woken:
            if not woken.wait(deadline - time.monotonic()) or _watcher.dismissed:
                return


def dismiss_all() -> None:
    """End every wait in this process, which is about to stop. Safe in a signal handler."""
    _watcher.dismissed = True


@dataclass(eq=False, slots=True)
class _Waiter:
    agent_id: int
    topic: Topic
    # The agent's feed has nothing on the topic that this waiter has not seen, up to this sequence number.
    position: int
    woken: threading.Event = field(default_factory=threading.Event)


class _Watcher:
    """This process's waiters. Its thread runs only while there are some."""

    def __init__(self) -> None:
        self.dismissed = False
        self._lock = threading.Lock()
        self._waiters: set[_Waiter] = set()
        self._by_agent: Counter[int] = Counter()
        self._running = False

    @contextmanager
    def watching(self, waiter: _Waiter) -> Iterator[threading.Event]:
        most = settings.SMSGUARD_MAX_WAITERS
        with self._lock:
            if len(self._waiters) >= most or self._by_agent[waiter.agent_id] >= most * LARGEST_SHARE:
                raise TooManyWaiters
            if not self._running:
                threading.Thread(target=self._run, name="feed-watcher", daemon=True).start()
                self._running = True
            self._waiters.add(waiter)
            self._by_agent[waiter.agent_id] += 1
        try:
            yield waiter.woken
        finally:
            with self._lock:
                self._waiters.remove(waiter)
                self._by_agent[waiter.agent_id] -= 1

    def _run(self) -> None:
        failing = False
        while True:
            time.sleep(POLL_EVERY)
            with self._lock:
                waiters = list(self._waiters)
                self._running = bool(waiters)
            if not waiters:
                connection.close()
                return
            try:
                for waiter in waiters if self.dismissed else _with_news(waiters):
                    waiter.woken.set()
                failing = False
            except Exception:
                # Mostly a database that is away. No position has passed any news, so a later poll finds it.
                if not failing:
                    logger.exception("feed_watch_failed")
                failing = True
            release_connection()


def _with_news(waiters: list[_Waiter]) -> Iterator[_Waiter]:
    """Yield the waiters whose topic came up, and move the others on. Costs two queries, however many there are."""
    latest = topics.positions({waiter.agent_id for waiter in waiters})
    behind = [waiter for waiter in waiters if waiter.position < latest.get(waiter.agent_id, 0)]
    unread: dict[int, int] = {}
    for waiter in behind:
        if waiter.topic != topics.ANYTHING:
            unread[waiter.agent_id] = min(waiter.position, unread.get(waiter.agent_id, waiter.position))
    news = topics.news_after(unread)
    for waiter in behind:
        if waiter.topic == topics.ANYTHING or news.get((waiter.agent_id, waiter.topic), 0) > waiter.position:
            yield waiter
        else:
            waiter.position = latest[waiter.agent_id]


_watcher = _Watcher()
