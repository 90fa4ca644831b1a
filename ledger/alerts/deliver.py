"""Delivers the notices that are due. Each channel fails and retries by itself."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta

from django.utils import timezone

from ledger.alerts import channels
from ledger.core.content import storable
from ledger.jobs import cluster_state
from ledger.models import Alert, Notice

logger = logging.getLogger(__name__)

# No new call starts on a channel after this many seconds, so a run ends well within the job's patience.
TURN = 10
LEASE = timedelta(minutes=1)
FIRST_RETRY = 10
LONGEST_RETRY = 900
# About a day's worth.
MOST_FAILURES = 100


def deliver_due() -> None:
    for channel, send in channels.configured().items():
        turn_ends = time.monotonic() + TURN
        due = Notice.objects.filter(channel=channel, due_at__lte=timezone.now()).order_by("due_at", "id")
        for notice in due.select_related("alert"):
            if cluster_state.stopping.value or time.monotonic() > turn_ends:
                break
            _deliver(notice, send)


def _deliver(notice: Notice, send: Callable[[Alert], None]) -> None:
    lease = timezone.now() + LEASE
    if not Notice.objects.filter(id=notice.id, due_at=notice.due_at).update(due_at=lease):
        return
    # If there is news meanwhile, it has moved `due_at`, and stays due.
    ours = Notice.objects.filter(id=notice.id, due_at=lease)
    if not (failure := _failure_of(notice, send)):
        ours.update(due_at=None, failures=0, error="", sent_at=timezone.now())
        return
    failures = notice.failures + 1
    wait = max(min(FIRST_RETRY * 2 ** min(notice.failures, 10), LONGEST_RETRY), failure.retry_after or 0)
    due_at = timezone.now() + timedelta(seconds=wait) if failures < MOST_FAILURES else None
    ours.update(due_at=due_at, failures=failures, error=storable(str(failure), 200))
    facts = {"alert": notice.alert_id, "channel": notice.channel, "failures": failures, "cause": str(failure)}
    logger.warning("alert_undelivered", extra={"ids": facts})


def _failure_of(notice: Notice, send: Callable[[Alert], None]) -> channels.Undelivered | None:
    try:
        send(notice.alert)
    except channels.Undelivered as failure:
        return failure
    except Exception as error:
        # Such as an address that Django refuses. Its words could quote the webhook, and the other channel must go on.
        logger.exception("alert_channel_failed", extra={"ids": {"channel": notice.channel}})
        return channels.Undelivered(f"{type(error).__name__}; check this channel's settings.")
    return None
