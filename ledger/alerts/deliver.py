"""Delivers the notices that are due. Each destination has a thread, so one that hangs delays no other."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import datetime, timedelta
from functools import partial
from itertools import batched

from django.utils import timezone

from ledger.alerts import channels
from ledger.alerts.channels import Destination, Undelivered
from ledger.core.content import storable
from ledger.jobs import cluster_state
from ledger.models import Notice

logger = logging.getLogger(__name__)

# No new call starts after this many seconds, so that the next run can begin on time.
TURN = 5
MOST_THREADS = 200
# When more than this many are due at one destination, as in an outage that hits every agent, they share messages.
MOST_SENT_SINGLY = 10
MOST_IN_A_MESSAGE = 20
LEASE = timedelta(minutes=1)
FIRST_RETRY = 10
LONGEST_RETRY = 900
# About a day's worth.
MOST_FAILURES = 100

# For each notice that was tried, why it failed, or None if it arrived.
type Results = dict[Notice, Undelivered | None]


def deliver_due() -> None:
    lease = timezone.now() + LEASE
    due = _claim(lease)
    if not due:
        return
    send = partial(_send_all, turn_ends=time.monotonic() + TURN)
    with ThreadPoolExecutor(MOST_THREADS) as pool:
        for finished in as_completed([pool.submit(send, *pair) for pair in due.items()]):
            for notice, failure in finished.result().items():
                _record(notice, failure, lease)
    # Those that the turn left no time for.
    Notice.objects.filter(due_at=lease).update(due_at=lease - LEASE)


def _claim(lease: datetime) -> dict[Destination, list[Notice]]:
    """Take the due notices from other workers until `lease`. Those that have failed before come last."""
    due = Notice.objects.filter(due_at__lte=lease - LEASE).select_related("alert__agent")
    claimed = defaultdict(list)
    for notice in list(due.order_by("failures", "due_at", "id")):
        unchanged = Notice.objects.filter(id=notice.id, due_at=notice.due_at)
        destination = channels.destinations(notice.alert.agent).get(notice.channel)
        if not destination:
            unchanged.update(due_at=None, error="Its address was removed.")
        elif unchanged.update(due_at=lease):
            claimed[destination].append(notice)
    return claimed


def _send_all(destination: Destination, notices: list[Notice], *, turn_ends: float) -> Results:
    """Send one destination's notices in order. This runs on a thread of the pool, and uses no database."""
    results: Results = {}
    size = 1 if len(notices) <= MOST_SENT_SINGLY else MOST_IN_A_MESSAGE
    for together in batched(notices, size, strict=False):
        if cluster_state.stopping.value or time.monotonic() > turn_ends:
            break
        results |= dict.fromkeys(together, _failure_of(destination, together))
    return results


def _failure_of(destination: Destination, notices: Sequence[Notice]) -> Undelivered | None:
    try:
        destination.send([notice.alert for notice in notices])
    except Undelivered as failure:
        return failure
    except Exception as error:
        # Such as an address that Django refuses. Its words could quote the webhook, so only its class is kept.
        logger.exception("alert_channel_failed", extra={"ids": {"channel": notices[0].channel}})
        return Undelivered(f"{type(error).__name__}; check this channel's settings.")
    return None


def _record(notice: Notice, failure: Undelivered | None, lease: datetime) -> None:
    # If there is news meanwhile, it has moved `due_at`, and stays due.
    ours = Notice.objects.filter(id=notice.id, due_at=lease)
    if not failure:
        ours.update(due_at=None, failures=0, error="", sent_at=timezone.now())
        return
    failures = notice.failures + 1
    wait = max(min(FIRST_RETRY * 2 ** min(notice.failures, 10), LONGEST_RETRY), failure.retry_after or 0)
    due_at = timezone.now() + timedelta(seconds=wait) if failures < MOST_FAILURES else None
    ours.update(due_at=due_at, failures=failures, error=storable(str(failure), 200))
    facts = {"alert": notice.alert_id, "channel": notice.channel, "failures": failures, "cause": str(failure)}
    logger.warning("alert_undelivered", extra={"ids": facts})
