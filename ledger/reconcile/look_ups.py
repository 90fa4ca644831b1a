"""Asks the provider about ids that it never confirmed, so that a lost send cannot hide an outside one."""

import time
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from ledger.core.book import open_book
from ledger.models import Attempt
from ledger.providers.base import Provider, ProviderError
from ledger.receipts import questions
from ledger.reconcile.pace import Pace

MOST_LOOK_UPS = 200
MOST_SECONDS = 20


class LookUps(NamedTuple):
    made: int
    left: int


def confirm(provider: Provider, attempts: QuerySet[Attempt], billed_by: datetime, pace: Pace) -> LookUps:
    """Look up the newest unconfirmed ids, within a bound on their number and time, and record the answers."""
    unconfirmed = attempts.filter(
        provider_message_id__gt="", delivery="", polls=0, missing_at=None, started_at__lte=billed_by
    )
    chosen = list(unconfirmed.select_related("message").order_by("-started_at")[: MOST_LOOK_UPS + 1])
    total = unconfirmed.count() if len(chosen) > MOST_LOOK_UPS else len(chosen)
    ends_at, made = time.monotonic() + MOST_SECONDS, 0
    for attempt in chosen[:MOST_LOOK_UPS]:
        pace.check()
        try:
            result = questions.ask(provider, attempt)
        except ProviderError:
            # The totals can be compared without; the report says how many ids went unchecked.
            break
        with open_book(attempt.message.agent_id) as book:
            questions.record([(book, result)])
        made += 1
        if time.monotonic() > ends_at:
            break
    return LookUps(made, total - made)
