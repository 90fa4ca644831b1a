"""How the ledger changes: in a transaction that holds the lock of each agent concerned.

Code reads an agent's runs, messages and attempts through that agent's `Book`, and decides in plain Python. Whatever
it changed is written in bulk when the transaction ends, or earlier where it calls `write`. The agent's lock makes each
of its limits exact. Two further locks are taken after it, and briefly: one on a text's fingerprint, and one on the
breakers while a provider is in trouble. Never call a provider while a book is open.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import batched
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db import OperationalError
from django.db import transaction as django_transaction
from django.db.models import Model
from django.utils import timezone

from ledger import ids
from ledger.core import store
from ledger.core.breakers import Breakers
from ledger.core.content import if_a_code
from ledger.core.rows import Rows
from ledger.models import Attempt, Event, FeedEntry, Message, Run
from ledger.states import State, may_move

MESSAGES_PER_BOOK = 100
LONGEST_REST = 0.1


class IllegalMove(Exception):
    pass


class Transaction:
    """The books that commit together. It reads for all of them at once, so that many agents cost little more than one.

    `wait` is as for `Store.lock_agents`. An agent that was not got has no book.
    """

    def __init__(self, agent_ids: Collection[int], *, wait: float | None = None) -> None:
        self.store = store.connect()
        self.rows = Rows(self.store)
        self._standings = self.store.standings(self.store.lock_agents(agent_ids, wait=wait))
        self.now = timezone.now()
        self.books = {standing.agent.id: Book(self, standing) for standing in self._standings}
        self.events: list[Event] = []
        # The state that each moved message was stored in.
        self.moved_from: dict[UUID, str] = {}
        self._attempts: dict[UUID, list[Attempt]] = {}
        # A message or attempt that this transaction inserted. It exists afterwards only if the commit succeeded.
        self.witness: Message | Attempt | None = None

    @cached_property
    def breakers(self) -> Breakers:
        return Breakers(self.now, at_rest=all(standing.breakers_at_rest for standing in self._standings))

    def messages(self, keys: Collection[UUID]) -> list[Message]:
        """Read the messages among `keys` whose agents are locked, in that order, with their attempts."""
        found = [message for message in self.rows.get(Message, keys).values() if message.agent_id in self.books]
        self._load_attempts(found)
        return found

    def attempts(self, message: Message) -> list[Attempt]:
        if message.id not in self._attempts:
            self._load_attempts([message])
        return self._attempts[message.id]

    def _load_attempts(self, messages: list[Message]) -> None:
        missing: dict[UUID, list[Attempt]] = {m.id: [] for m in messages if m.id not in self._attempts}
        stored = [message.id for message in messages if message.id in missing and not message._state.adding]
        for attempt in sorted(self.rows.select(Attempt, "message_id", stored), key=attrgetter("number")):
            missing[attempt.message_id].append(attempt)
        self._attempts |= missing

    def write(self) -> list[Model]:
        """Write all that has changed, and return the rows."""
        self._publish_moves()
        changed = self.rows.changed()
        for row in changed:
            if isinstance(row, Message):
                self.books[row.agent_id].mark_total_stale(row)
            if isinstance(row, (Message, Attempt)) and row._state.adding:
                self.witness = row
        marked = [book.tally for book in self.books.values() if book.has_marked_totals]
        written = list({id(row): row for row in (*changed, *marked)}.values())
        self.rows.write(written)
        if self.events:
            Event.objects.bulk_create(self.events)
            self.events.clear()
        return written

    def _publish_moves(self) -> None:
        messages = self.rows.in_hand(Message)
        for message_id, stored_state in self.moved_from.items():
            message = messages[message_id]
            if _as_heard(message.state) != _as_heard(stored_state):
                book = self.books[message.agent_id]
                book.publish(f"message.{_as_heard(message.state)}", message_id=message_id, code=message.code)
        self.moved_from.clear()


def _as_heard(state: str) -> str:
    """To an agent, a message that is being tried is still queued."""
    return State.QUEUED if state == State.SENDING else state


class Book:
    """One agent's part of a transaction."""

    def __init__(self, transaction: Transaction, standing: store.Standing) -> None:
        self.transaction, self.rows, self.now = transaction, transaction.rows, transaction.now
        self.tally, self.agent, self.live_key_ids = standing.tally, standing.agent, standing.live_key_ids
        self.paused = standing.everything_paused or self.agent.paused_at is not None
        # The time on its events. One action that takes several books gives them all the same.
        self.noted_at = self.now
        self.has_marked_totals = False
        self.rows.watch(self.tally)
        self.rows.watch(self.agent)

    @property
    def store(self) -> store.Store:
        return self.transaction.store

    @property
    def breakers(self) -> Breakers:
        return self.transaction.breakers

    def messages(self, keys: Collection[UUID]) -> list[Message]:
        """Read this agent's messages among `keys`, in that order, with their attempts."""
        return [message for message in self.transaction.messages(keys) if message.agent_id == self.agent.id]

    def attempts(self, message: Message) -> list[Attempt]:
        return self.transaction.attempts(message)

    def runs(self, keys: Collection[UUID]) -> dict[UUID, Run]:
        return self.rows.get(Run, keys)

    def run(self, message: Message) -> Run:
        return self.rows.in_hand(Run).get(message.run_id) or self.runs([message.run_id])[message.run_id]

    def save(self, *rows: Model) -> None:
        """Have rows written that are new, or were read without the book. Those that it read need no call."""
        for row in rows:
            self.rows.add(row)

    def move(self, message: Message, state: State, code: str = "", detail: str = "") -> None:
        """Give the message a state. Raises IllegalMove if ledger.states does not allow the step."""
        if message.state != state:
            if message.state and not may_move(message.state, state):
                raise IllegalMove(f"{message.id}: {message.state} to {state}")
            if State.HELD in (message.state, state):
                change = 1 if state == State.HELD else -1
                self.run(message).held += change
                self.tally.held += change
            self.transaction.moved_from.setdefault(message.id, message.state)
            message.state, message.changed_at, message.reviewed_at = state, self.now, None
        message.code, message.detail = code, detail
        self.save(message)

    def note(
        self, kind: Event.Kind, about: Message | Run, *, by: str = Event.BY_SMSGUARD, note: str = "", **data: Any
    ) -> None:
        """Add an event to the timeline that people read."""
        event = store.table(Event).new(kind=kind, at=self.noted_at, actor=by, note=note, data=data)
        event.agent_id = self.agent.id
        event.message_id, event.run_id = (about.id, about.run_id) if isinstance(about, Message) else (None, about.id)
        self.transaction.events.append(event)

    def publish(
        self, type: str, *, message_id: UUID | None = None, reply_id: int | None = None, code: str = ""
    ) -> None:
        """Add an entry to the feed that the agent reads. A message's moves are published without a call."""
        self.tally.last_entry += 1
        place = {"agent_id": self.agent.id, "sequence": self.tally.last_entry}
        subject = {"message_id": message_id, "reply_id": reply_id, "code": code and if_a_code(code)}
        self.save(store.table(FeedEntry).new(type=type, at=self.now, **place, **subject))

    def mark_total_stale(self, message: Message) -> None:
        day = str(ids.day_of(message.id))
        if self.tally.stale_days.get(day) != 0:
            self.tally.stale_days[day], self.has_marked_totals = 0, True

    def write(self) -> None:
        """Write what has changed so far, for code that goes on to read it through the ORM."""
        for row in self.transaction.write():
            self.rows.watch(row)


@contextmanager
def open_transaction(agent_ids: Collection[int], *, wait: float | None = None) -> Iterator[Transaction]:
    with django_transaction.atomic():
        transaction = Transaction(agent_ids, wait=wait)
        yield transaction
        transaction.write()
    # Books point back at it, so all its rows would otherwise wait for the garbage collector.
    transaction.books = {}


@contextmanager
def open_books(agent_ids: Collection[int]) -> Iterator[dict[int, Book]]:
    with open_transaction(agent_ids) as transaction:
        yield transaction.books


@contextmanager
def open_book(agent_id: int) -> Iterator[Book]:
    with open_books([agent_id]) as books:
        yield books[agent_id]


def in_books[T](
    message_ids: Iterable[UUID], act: Callable[[Book, list[Message]], Iterable[T]], *, wait: float | None = None
) -> list[T]:
    """Act on any messages, oldest first, a few at a time, so that no lock is held for long.

    With `wait`, the messages of an agent whose lock is not free within that many seconds are left out.
    """
    ordered, began_at = sorted(set(message_ids)), timezone.now()
    results: list[T] = []
    busy_for = 0.0
    for some in batched(ordered, MESSAGES_PER_BOOK, strict=False):
        # SQLite has no queue for its lock. A sender polls, at gaps as long as it has waited so far.
        time.sleep(min(busy_for, LONGEST_REST))
        started = time.monotonic()
        for agent_id, own in _by_agent(some).items():
            results += _act_in_book(agent_id, own, act, began_at, wait)
        busy_for = time.monotonic() - started
    return results


def _by_agent(message_ids: Collection[UUID]) -> dict[int, list[UUID]]:
    by_agent = defaultdict(list)
    for agent_id, message_id in Message.objects.filter(id__in=message_ids).order_by("id").values_list("agent_id", "id"):
        by_agent[agent_id].append(message_id)
    return by_agent


def _act_in_book[T](
    agent_id: int,
    message_ids: list[UUID],
    act: Callable[[Book, list[Message]], Iterable[T]],
    noted_at: datetime,
    wait: float | None,
) -> list[T]:
    try:
        with open_transaction([agent_id], wait=wait) as transaction:
            for book in transaction.books.values():
                book.noted_at = noted_at
                return list(act(book, book.messages(message_ids)))
    except OperationalError as error:
        if wait is None or not store.gave_up_on_a_lock(error):
            raise
    return []


def for_each[T](
    message_ids: Iterable[UUID], act: Callable[[Book, Message], T], *, wait: float | None = None
) -> list[T]:
    return in_books(message_ids, lambda book, messages: [act(book, message) for message in messages], wait=wait)
