"""Which events each webhook is still owed, and when to try them.

A post's row is written before its call and deleted after it, so a crash can repeat a post but never lose one.
"""

import logging
import random
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from ledger.core.content import storable
from ledger.feed import events
from ledger.feed.endpoint import Failure
from ledger.models import FeedEntry, Webhook, WebhookPost

logger = logging.getLogger(__name__)

RETRY_FOR = timedelta(days=3)
LONGEST_BACKOFF = 3600
# A worker renews its leases every second, so those of a dead worker soon lapse.
LEASE = timedelta(seconds=5)
# After a turn in which nothing was taken. It bounds what a dead endpoint costs, however many events it is owed.
REST = timedelta(seconds=1)
# A webhook that has taken nothing for this long counts as down.
DOWN_AFTER = timedelta(minutes=1)
MOST_QUEUED_PER_TURN = 1000
MOST_POSTS_PER_TURN = 200
MOST_POSTS_WHILE_FAILING = 8


class Post(NamedTuple):
    row: WebhookPost
    event: events.Json


def with_work(limit: int) -> list[Webhook]:
    """Return the free webhooks that have new events or posts due, those that have waited longest first."""
    now = timezone.now()
    due = WebhookPost.objects.filter(webhook=OuterRef("pk"), due_at__lte=now)
    free = Webhook.objects.filter(free_at__lte=now).annotate(latest=F("agent__tally__last_entry"))
    return list(free.filter(Q(position__lt=F("latest")) | Exists(due)).order_by("free_at")[:limit])


def claim(webhook: Webhook) -> bool:
    """Take the lease of a webhook that `with_work` gave, and queue its new events. Return whether it was still free."""
    now = timezone.now()
    position = min(webhook.latest, webhook.position + MOST_QUEUED_PER_TURN)  # type: ignore[attr-defined]
    unchanged = Webhook.objects.filter(pk=webhook.pk, free_at=webhook.free_at, secret=webhook.secret)
    with transaction.atomic():
        if not unchanged.update(free_at=now + LEASE, position=position):
            return False
        WebhookPost.objects.bulk_create(
            WebhookPost(webhook_id=webhook.pk, sequence=sequence, due_at=now, give_up_at=now + RETRY_FOR)
            for sequence in range(webhook.position + 1, position + 1)
        )
    return True


def renew(webhook_ids: Collection[int]) -> None:
    Webhook.objects.filter(pk__in=webhook_ids).update(free_at=timezone.now() + LEASE)


def due_posts(webhook: Webhook) -> list[Post]:
    """Return the posts for one turn, in the order of the feed."""
    most = MOST_POSTS_WHILE_FAILING if webhook.failing_since else MOST_POSTS_PER_TURN
    due = webhook.posts.filter(due_at__lte=timezone.now()).order_by("due_at", "sequence")
    rows = {row.sequence: row for row in due[:most]}
    entries = list(FeedEntry.objects.filter(agent_id=webhook.pk, sequence__in=rows).order_by("sequence"))
    posts = [
        Post(rows.pop(entry.sequence), event) for entry, event in zip(entries, events.render(entries), strict=True)
    ]
    if rows:
        # Retention has deleted their entries.
        webhook.posts.filter(sequence__in=rows).delete()
    return posts


def record(webhook: Webhook, outcomes: list[tuple[WebhookPost, Failure | None]]) -> None:
    """Save the outcomes of a turn, and give the lease back."""
    now = timezone.now()
    taken = [row.id for row, failure in outcomes if failure is None]
    failed = [(row, failure) for row, failure in outcomes if failure is not None]
    changes: dict[str, object] = {}
    if taken:
        changes |= {"delivered_at": now, "failing_since": None}
    elif failed:
        changes |= {"failing_since": webhook.failing_since or now}
    with transaction.atomic():
        # First, because whoever changes a webhook's posts locks its row before theirs.
        Webhook.objects.filter(pk=webhook.pk).update(free_at=now + REST if failed and not taken else now)
        WebhookPost.objects.filter(id__in=taken).delete()
        if taken and webhook.failing_since and now - webhook.failing_since > DOWN_AFTER:
            # It is back, so what it missed need not wait out an hour's backoff.
            webhook.posts.filter(due_at__gt=now).update(due_at=now)
        for row, failure in failed:
            due_at = _next_try(row, failure, now)
            # An operator's replay in the meantime has moved `give_up_at`, and stands.
            still_ours = WebhookPost.objects.filter(id=row.id, give_up_at=row.give_up_at)
            still_ours.update(due_at=due_at, failures=row.failures + 1)
            changes |= {"failed_at": now, "error": storable(failure.cause, 200)}
            if due_at is None:
                changes["gave_up_at"] = now
        # If the address has been changed in the meantime, none of this is true of the new one.
        Webhook.objects.filter(pk=webhook.pk, secret=webhook.secret).update(**changes)
    if failed and not taken and not webhook.failing_since:
        logger.warning("webhook_failing", extra={"ids": {"agent": webhook.pk, "cause": changes["error"]}})


def _next_try(row: WebhookPost, failure: Failure, now: datetime) -> datetime | None:
    if now >= row.give_up_at:
        return None
    backoff = min(settings.SMSGUARD_RETRY_BASE * 2 ** min(row.failures, 30), LONGEST_BACKOFF)
    seconds = max(backoff * random.uniform(0.8, 1), failure.retry_after)
    return min(now + timedelta(seconds=seconds), row.give_up_at)
