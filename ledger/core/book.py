"""One transaction on one agent's ledger, under that agent's lock.

Everything that changes a run, message, attempt or device reads it here, decides in plain Python and
leaves the writing to the end. One lock makes every limit exact and leaves no order of locks to get wrong.
Never call a provider while a book is open.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from ledger import ids
from ledger.core import store
from ledger.core.breakers import Breakers
from ledger.models import Attempt, Event, FeedEntry, Message, Part, Run, Tally
from ledger.states import State, may_move

T = TypeVar("T")
Row = Tally | Run | Message | Attempt | Part
MESSAGES_PER_BOOK = 200


class IllegalMove(Exception):
    pass


class Book:
    def __init__(self, agent_id: int) -> None:
        self.store = store.connect()
        self._standing = self.store.lock(agent_id)
        self.tally, self.agent = self._standing.tally, self._standing.agent
        self.live_key_ids = self._standing.live_key_ids
        self.paused = self._standing.everything_paused or self.agent.paused_at is not None
        self.now = timezone.now()
        self._messages: dict[UUID, Message] = {}
        self._runs: dict[UUID, Run] = {}
        self._attempts: dict[UUID, list[Attempt]] = {}
        self._changed: dict[type[Row], dict[int, Any]] = {m: {} for m in (Tally, Run, Message, Attempt, Part)}
        self._events: list[Event] = []
        self._entries: list[FeedEntry] = []
        # Never backwards, as a machine whose clock lags at midnight would turn it.
        if self.tally.day is None or self.tally.day < self.now.date():
            self.tally.day = self.now.date()
            self.tally.segments_today = self.tally.held_today = self.tally.refused_today = 0

    @cached_property
    def breakers(self) -> Breakers:
        return Breakers(self.now, at_rest=self._standing.breakers_at_rest)

    def messages(self, keys: Collection[UUID]) -> list[Message]:
        """This agent's messages among `keys`, in that order, with their attempts."""
        self._keep(self.store.select(Message, "id", {key for key in keys if key not in self._messages}))
        found = [self._messages[key] for key in dict.fromkeys(keys) if key in self._messages]
        self._load_attempts(found)
        return found

    def messages_by_key(self, keys: Collection[str]) -> dict[str, Message]:
        return {m.dedupe_key: m for m in self._keep(self.store.select(Message, "dedupe_key", keys))}

    def _keep(self, loaded: list[Message]) -> list[Message]:
        return [self._messages.setdefault(m.id, m) for m in loaded if m.agent_id == self.agent.id]

    def attempts(self, message: Message) -> list[Attempt]:
        if message.id not in self._attempts:
            self._load_attempts([message])
        return self._attempts[message.id]

    def _load_attempts(self, messages: list[Message]) -> None:
        missing: dict[UUID, list[Attempt]] = {m.id: [] for m in messages if m.id not in self._attempts}
        for attempt in sorted(self.store.select(Attempt, "message_id", missing), key=attrgetter("number")):
            missing[attempt.message_id].append(attempt)
        self._attempts |= missing

    def runs(self, keys: Collection[UUID]) -> dict[UUID, Run]:
        for run in self.store.select(Run, "id", {key for key in keys if key not in self._runs}):
            self._runs[run.id] = run
        return {key: self._runs[key] for key in keys if key in self._runs}

    def run(self, message: Message) -> Run:
        return self._runs.get(message.run_id) or self.runs([message.run_id])[message.run_id]

    def has(self, run: Run) -> bool:
        return run.id in self._runs

    def add(self, message: Message, run: Run) -> None:
        """Claim a new message's key. Its first move gives it a state."""
        self._messages[message.id] = message
        self._attempts[message.id] = []
        self._runs[run.id] = run
        self.save(run, message)

    def save(self, *rows: Row) -> None:
        for row in rows:
            self._changed[type(row)][id(row)] = row

    def move(self, message: Message, state: State, code: str = "", detail: str = "") -> None:
        if message.state != state:
            if message.state and not may_move(message.state, state):
                raise IllegalMove(f"{message.id}: {message.state} to {state}")
            if State.HELD in (message.state, state):
                self._count_held(self.run(message), 1 if state == State.HELD else -1)
            if state != State.SENDING:
                self.publish(f"message.{state}", message_id=message.id, code=code)
            message.state, message.changed_at, message.reviewed_at = state, self.now, None
        message.code, message.detail = code, detail
        self.save(message)

    def _count_held(self, run: Run, change: int) -> None:
        run.held += change
        self.tally.held += change
        self.save(run, self.tally)

    def note(
        self,
        kind: Event.Kind,
        about: Message | Run,
        *,
        by: str = Event.BY_SMSGUARD,
        note: str = "",
        **data: Any,
    ) -> None:
        subject = (
            {"message_id": about.id, "run_id": about.run_id} if isinstance(about, Message) else {"run_id": about.id}
        )
        self._events.append(
            Event(kind=kind, at=self.now, actor=by, note=note, data=data, agent_id=self.agent.id, **subject)
        )

    def publish(
        self, type: str, *, message_id: UUID | None = None, reply_id: int | None = None, code: str = ""
    ) -> None:
        """Add an entry to the agent's feed."""
        self.tally.last_entry += 1
        self.save(self.tally)
        subject = {"message_id": message_id, "reply_id": reply_id, "code": code}
        self._entries.append(
            FeedEntry(agent_id=self.agent.id, sequence=self.tally.last_entry, type=type, at=self.now, **subject)
        )

    def write(self) -> None:
        FeedEntry.objects.bulk_create(self._entries)
        self._entries.clear()
        for message in self._changed[Message].values():
            message.revision += 1
        self._mark_totals_stale()
        if any(self._changed.values()):
            self.store.upsert({model: rows.values() for model, rows in self._changed.items() if rows})
            self._changed = {model: {} for model in self._changed}
        if self._events:
            Event.objects.bulk_create(self._events)
            self._events.clear()

    def _mark_totals_stale(self) -> None:
        days = {str(ids.day_of(message.id)): 0 for message in self._changed[Message].values()}
        if not days.items() <= self.tally.stale_days.items():
            self.tally.stale_days |= days
            self.save(self.tally)


@contextmanager
def open_book(agent_id: int) -> Iterator[Book]:
    with transaction.atomic():
        book = Book(agent_id)
        yield book
        book.write()


def in_books(message_ids: Iterable[UUID], act: Callable[[Book, list[Message]], Iterable[T]]) -> list[T]:
    """Act on any messages, oldest first, in lots small enough that no book holds its lock for long."""
    ordered = sorted(set(message_ids))
    results: list[T] = []
    for start in range(0, len(ordered), MESSAGES_PER_BOOK):
        lot = Message.objects.filter(id__in=ordered[start : start + MESSAGES_PER_BOOK]).order_by("id")
        by_agent = defaultdict(list)
        for agent_id, message_id in lot.values_list("agent_id", "id"):
            by_agent[agent_id].append(message_id)
        for agent_id, own in by_agent.items():
            with open_book(agent_id) as book:
                results.extend(act(book, book.messages(own)))
    return results


def for_each(message_ids: Iterable[UUID], act: Callable[[Book, Message], T]) -> list[T]:
    return in_books(message_ids, lambda book, messages: [act(book, message) for message in messages])
