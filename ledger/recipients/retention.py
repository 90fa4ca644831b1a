"""Redacts texts once they are older than SMSGUARD_RETENTION."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import Model
from django.utils import timezone

from ledger.core.book import Book, in_books, open_book
from ledger.jobs import cluster_state, periodic
from ledger.models import Event, Installation, Message, Reply, Run
from ledger.recipients import redaction
from ledger.states import Halt

BATCH = 100
# Seconds. With more to do, the job gives its worker back and asks for another turn.
TURN = 20
# Between batches, so that sends get the lock. SQLite's waiters poll, and would otherwise starve.
REST = 0.02


class Table(NamedTuple):
    """A table to redact. Its keys sort by age, so the last key that was redacted marks where to go on from."""

    model: type[Model]
    dated_by: str
    redact: Callable[[list[Any]], object]


def redact_old() -> None:
    cutoff = timezone.now() - timedelta(seconds=settings.SMSGUARD_RETENTION)
    turn_ends = time.monotonic() + TURN
    while any([_forget_closed_runs(), _redact_scheduled(cutoff), *(_redact_batch(name, cutoff) for name in _TABLES)]):
        if cluster_state.stopping.value or time.monotonic() > turn_ends:
            periodic.run_soon("retention")
            return
        time.sleep(REST)


def _redact_batch(name: str, cutoff: datetime) -> bool:
    """Redact the table's next rows, and return whether there may be more."""
    table = _TABLES[name]
    marks = Installation.objects.get_or_create(id=Installation.ID)[0].redacted_through
    rows = table.model._default_manager.filter(**{"pk__gt": marks[name]} if name in marks else {})
    oldest = rows.order_by("pk").values_list("pk", table.dated_by)[:BATCH]
    keys = [key for key, _ in takewhile(lambda row: row[1] < cutoff, oldest)]
    if keys:
        table.redact(keys)
        # An overlapping run can only move a mark back, which repeats some work.
        Installation.objects.update(redacted_through=marks | {name: str(keys[-1])})
    return len(keys) == BATCH


def _redact_unscheduled(keys: list[UUID]) -> None:
    """Leave to `_redact_scheduled` those that it will find."""
    now_due = Message.objects.filter(id__in=keys).exclude(send_at__isnull=False, redacted_at=None)
    in_books(now_due.values_list("id", flat=True), _redact_messages)


def _redact_scheduled(cutoff: datetime) -> bool:
    """A scheduled message's age counts from the time that it was booked for. Return whether there may be more."""
    old = Message.objects.filter(send_at__isnull=False, redacted_at=None, send_at__lt=cutoff, created_at__lt=cutoff)
    keys = list(old.values_list("id", flat=True)[:BATCH])
    in_books(keys, _redact_messages)
    return len(keys) == BATCH


def _redact_messages(book: Book, messages: list[Message]) -> list[None]:
    reviewed = [(message, message.reviewed_at) for message in messages if message.reviewed_at]
    redaction.redact(book, messages, Halt.EXPIRED)
    for message, reviewed_at in reviewed:
        # A dead letter that somebody has dealt with must not come back as newly expired.
        message.reviewed_at = reviewed_at
    return []


def _forget_closed_runs() -> bool:
    """`opened_for` is a digest of a recipient, and is of no use once the run has closed."""
    closed = Run.objects.filter(opened_for__isnull=False, closes_at__lte=timezone.now())
    batch: list[tuple[int, UUID]] = list(closed.values_list("agent_id", "id")[:BATCH])
    for agent_id in {agent_id for agent_id, _ in batch}:
        with open_book(agent_id):
            Run.objects.filter(id__in=[key for owner, key in batch if owner == agent_id]).update(opened_for=None)
    return len(batch) == BATCH


_TABLES = {
    "messages": Table(Message, "created_at", _redact_unscheduled),
    # A note can be added to a message long after that was redacted, or belong to no message.
    "events": Table(Event, "at", lambda keys: Event.objects.filter(id__in=keys, note__gt="").update(note="")),
    "replies": Table(Reply, "received_at", lambda keys: Reply.objects.filter(id__in=keys).update(text="")),
}
