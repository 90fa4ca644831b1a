"""The periodic django-q2 jobs, and the heartbeat that shows whether anything is there to run them."""

import logging
import socket
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.models import OrmQ, Task
from django_q.tasks import async_task

from ledger.models import Job, Worker

logger = logging.getLogger(__name__)

SILENT_AFTER = timedelta(seconds=10)
FORGOTTEN_AFTER = timedelta(hours=1)


class Periodic(NamedTuple):
    function: str
    every: timedelta
    # After this long its run is presumed dead and another may begin, so each job must bear running twice.
    patience: timedelta = timedelta(minutes=5)


JOBS = {
    "receipts": Periodic("ledger.receipts.poll.poll_due", timedelta(seconds=5), timedelta(seconds=30)),
    "alerts": Periodic("ledger.alerts.job.raise_and_deliver", timedelta(seconds=10), timedelta(seconds=60)),
    "totals": Periodic("ledger.reports.totals.refresh", timedelta(minutes=1)),
    "retention": Periodic("ledger.recipients.retention.redact_old", timedelta(minutes=10)),
    "reconcile": Periodic("ledger.reconcile.job.run_daily", timedelta(days=1)),
    "tidy": Periodic("ledger.jobs.periodic.forget_dead_workers", timedelta(hours=1)),
}


def enqueue_due() -> None:
    now = timezone.now()
    known = {name: (due, running) for name, due, running in Job.objects.values_list("name", "due_at", "running_until")}
    for name, job in JOBS.items():
        if name not in known:
            Job.objects.get_or_create(name=name, defaults={"due_at": now})
        due_at, running_until = known.get(name, (now, None))
        if (running_until or due_at) > now:
            continue
        unclaimed = Job.objects.filter(name=name, due_at=due_at, running_until=running_until)
        if unclaimed.update(due_at=now + job.every, running_until=now + job.patience, queue=settings.Q_CLUSTER["name"]):
            async_task(run, name)


def run(name: str) -> None:
    failing_since = None
    try:
        import_string(JOBS[name].function)()
    except Exception:
        failing_since = Coalesce("failing_since", Value(timezone.now()))
        logger.exception("job_failed", extra={"ids": {"job": name}})
    Job.objects.filter(name=name).update(running_until=None, finished_at=timezone.now(), failing_since=failing_since)


def run_soon(name: str) -> None:
    Job.objects.update_or_create(name=name, defaults={"due_at": timezone.now(), "running_until": None})


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=timezone.now() - SILENT_AFTER)


def beat() -> None:
    me = Worker(queue=str(settings.Q_CLUSTER["name"]), host=socket.gethostname(), seen_at=timezone.now())
    me.save()


def sign_off() -> None:
    # The jobs that this cluster leaves unfinished start again at once, instead of waiting out their patience.
    Job.objects.filter(queue=settings.Q_CLUSTER["name"]).exclude(running_until=None).update(
        running_until=timezone.now()
    )
    Worker.objects.filter(queue=settings.Q_CLUSTER["name"]).delete()
    OrmQ.objects.filter(key=settings.Q_CLUSTER["name"]).delete()


def forget_dead_workers() -> None:
    long_ago = timezone.now() - FORGOTTEN_AFTER
    Worker.objects.filter(seen_at__lt=long_ago).delete()
    OrmQ.objects.filter(lock__lt=long_ago).delete()
    Task.objects.filter(stopped__lt=long_ago).delete()
