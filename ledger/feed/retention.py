"""Deletes feed entries once they are older than SMSGUARD_RETENTION."""

import time
from datetime import datetime, timedelta
from itertools import takewhile

from django.conf import settings
from django.db import transaction
from django.db.models import OuterRef, Subquery
from django.utils import timezone

from ledger.jobs import cluster_state, periodic
from ledger.models import FeedEntry, Tally, WebhookPost

JOB = "feed"
ENTRIES_PER_DELETE = 2000
# Seconds. With more to do, the job gives its worker back and asks for another turn.
TURN = 20
# Between deletes, because SQLite's other writers poll for its lock and would starve.
REST = 0.02


def forget_old() -> None:
    cutoff = timezone.now() - timedelta(seconds=settings.SMSGUARD_RETENTION)
    turn_ends = time.monotonic() + TURN
    oldest = FeedEntry.objects.filter(agent_id=OuterRef("pk")).order_by("sequence").values("at")[:1]
    overdue = Tally.objects.alias(oldest_at=Subquery(oldest)).filter(oldest_at__lt=cutoff)
    for agent_id in overdue.values_list("pk", flat=True):
        while _forget_oldest(agent_id, cutoff):
            if cluster_state.stopping.value or time.monotonic() > turn_ends:
                periodic.run_soon(JOB)
                return
            time.sleep(REST)


def _forget_oldest(agent_id: int, cutoff: datetime) -> bool:
    """Delete from the start of the feed only, so that what is kept has no gap. Return whether any went."""
    entries = FeedEntry.objects.filter(agent_id=agent_id)
    first = entries.order_by("sequence").values_list("sequence", "at")[:ENTRIES_PER_DELETE]
    old = [sequence for sequence, _ in takewhile(lambda entry: entry[1] < cutoff, first)]
    if old:
        with transaction.atomic():
            entries.filter(sequence__lte=old[-1]).delete()
            WebhookPost.objects.filter(webhook_id=agent_id, sequence__lte=old[-1]).delete()
    return bool(old)
