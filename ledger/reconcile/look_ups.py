"""Asks the provider about ids that it never confirmed, so that a lost send cannot hide an outside one."""

import time
from datetime import datetime
from functools import partial
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet

from ledger.book import Book, for_each
from ledger.models import Attempt, Event, Message
from ledger.providers.base import ProviderError
from ledger.providers.reads import ReadsReceipts
from ledger.reconcile.pace import Pace

MOST_LOOK_UPS = 200
MOST_SECONDS = 20


class LookUps(NamedTuple):
    made: int
    left: int


def confirm(provider: ReadsReceipts, attempts: QuerySet[Attempt], billed_by: datetime, pace: Pace) -> LookUps:
    unconfirmed = attempts.filter(
        provider_message_id__gt="", delivery="", polls=0, missing_at=None, started_at__lte=billed_by
    )
    chosen = list(unconfirmed.order_by("-started_at")[: MOST_LOOK_UPS + 1])
    total = unconfirmed.count() if len(chosen) > MOST_LOOK_UPS else len(chosen)
    ends_at, made = time.monotonic() + MOST_SECONDS, 0
    for attempt in chosen[:MOST_LOOK_UPS]:
        pace.check()
        try:
            found = provider.receipt(attempt.provider_message_id) is not None
        except ProviderError:
            # The totals can be compared without; the report says how many ids went unchecked.
            break
        for_each([attempt.message_id], partial(_note, attempt.id, found))
        made += 1
        if time.monotonic() > ends_at:
            break
    return LookUps(made, total - made)


def _note(attempt_id: UUID, found: bool, book: Book, message: Message) -> None:
    [attempt] = [attempt for attempt in book.attempts(message) if attempt.id == attempt_id]
    attempt.polls = max(attempt.polls, 1)
    if not found and not attempt.missing_at:
        attempt.missing_at, attempt.poll_at = book.now, None
        book.note(Event.Kind.FINDING, message, attempt=attempt.number)
    book.save(attempt)
