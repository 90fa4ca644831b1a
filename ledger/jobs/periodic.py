"""This cluster's queue and heartbeat, and asking for a job early. smsguard/jobs.py has the table of jobs."""

import socket
import uuid
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone
from django_q.models import OrmQ, Task
from django_q.tasks import async_task

from ledger.models import Job, Worker

# How long a job may run before it is presumed dead, unless the table gives it another time.
PATIENCE = timedelta(minutes=5)
SILENT_AFTER = timedelta(seconds=10)
FORGOTTEN_AFTER = timedelta(hours=1)
# The processes of one cluster agree on this name, because they fork after this module is imported.
OWN_QUEUE = f"smsguard-{uuid.uuid4().hex}"


def enqueue_here(task: Callable[..., None], *arguments: object, **options: object) -> None:
    """Queue a task for this cluster alone. A plain `async_task` goes to whichever cluster takes it first."""
    async_task(task, *arguments, cluster=OWN_QUEUE, save=False, **options)


def run_soon(name: str) -> None:
    """Make a periodic job due now."""
    Job.objects.update_or_create(name=name, defaults={"due_at": timezone.now(), "running_until": None})


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=timezone.now() - SILENT_AFTER)


def beat() -> None:
    """Record that this cluster is sending."""
    Worker(queue=OWN_QUEUE, host=socket.gethostname(), seen_at=timezone.now()).save()


def sign_off() -> None:
    """Remove this cluster's traces, and let the jobs that it leaves unfinished start again at once."""
    Job.objects.filter(queue=OWN_QUEUE).exclude(running_until=None).update(running_until=timezone.now())
    Worker.objects.filter(queue=OWN_QUEUE).delete()
    OrmQ.objects.filter(key=OWN_QUEUE).delete()


def forget_dead_workers() -> None:
    """Delete the heartbeats and queues of clusters that were killed, and the results of old tasks."""
    long_ago = timezone.now() - FORGOTTEN_AFTER
    Worker.objects.filter(seen_at__lt=long_ago).delete()
    OrmQ.objects.filter(lock__lt=long_ago).exclude(key=settings.Q_CLUSTER["name"]).delete()
    Task.objects.filter(stopped__lt=long_ago).delete()
