"""The table of periodic jobs, and the django-q2 task that runs one."""

import logging
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from ledger.alerts import job as alerts
from ledger.feed import retention as feed_retention
from ledger.jobs import periodic
from ledger.models import Job
from ledger.receipts import poll
from ledger.recipients import replies, retention
from ledger.reconcile import job as reconciliation
from ledger.reports import totals

logger = logging.getLogger(__name__)


class Periodic(NamedTuple):
    function: Callable[[], object]
    every: timedelta
    # After this long its run is presumed dead and another may begin, so each job must bear running twice.
    patience: timedelta = periodic.PATIENCE


JOBS = {
    "receipts": Periodic(poll.poll_due, timedelta(seconds=5), timedelta(seconds=30)),
    "alerts": Periodic(alerts.raise_and_deliver, timedelta(seconds=10), timedelta(seconds=60)),
    "reply_parts": Periodic(replies.receive_unfinished, timedelta(seconds=15)),
    "totals": Periodic(totals.refresh, timedelta(minutes=1)),
    "retention": Periodic(retention.redact_old, timedelta(minutes=10)),
    "feed": Periodic(feed_retention.forget_old, timedelta(minutes=10)),
    "reconcile": Periodic(reconciliation.run_daily, timedelta(days=1)),
    "tidy": Periodic(periodic.forget_dead_workers, timedelta(hours=1)),
    "sessions": Periodic(SessionStore.clear_expired, timedelta(hours=1)),
}


def enqueue_due() -> None:
    """Claim each job that is due and is not running anywhere, and queue it for this cluster."""
    now = timezone.now()
    rows = Job.objects.in_bulk()
    for name, job in JOBS.items():
        row = rows.get(name) or Job.objects.get_or_create(name=name, defaults={"due_at": now})[0]
        # A time further off than this was set by a clock that was ahead.
        latest = now + 2 * max(job.every, job.patience)
        if now < (row.running_until or row.due_at) <= latest:
            continue
        unclaimed = Job.objects.filter(name=name, due_at=row.due_at, running_until=row.running_until)
        if unclaimed.update(due_at=now + job.every, running_until=now + job.patience, queue=periodic.OWN_QUEUE):
            periodic.enqueue_here(run, name)


def run(name: str) -> None:
    """Run one job, and record whether it failed."""
    failing_since = None
    try:
        JOBS[name].function()
    except Exception:
        failing_since = Coalesce("failing_since", Value(timezone.now()))
        logger.exception("job_failed", extra={"ids": {"job": name}})
    Job.objects.filter(name=name).update(running_until=None, finished_at=timezone.now(), failing_since=failing_since)
