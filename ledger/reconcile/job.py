"""The daily reconciliation, and asking for it early."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from ledger.jobs import periodic
from ledger.models import Event, Job, Reconciliation
from ledger.reconcile.pace import Stopping
from ledger.reconcile.run import billing_providers, reconcile_all, require_providers

NAME = "reconcile"
RETRY_AFTER = timedelta(minutes=30)


def run_daily() -> None:
    if not billing_providers():
        return
    try:
        reports = reconcile_all(periodic.PATIENCE.total_seconds() * 0.7)
    except Stopping:
        periodic.run_soon(NAME)
        return
    except Exception:
        _retry()
        raise
    if any(report.status == Reconciliation.Status.FAILED for report in reports):
        _retry()


def _retry() -> None:
    soon = timezone.now() + RETRY_AFTER
    Job.objects.filter(name=NAME, due_at__gt=soon).update(due_at=soon)


def ask(*, by: str) -> None:
    """Have a worker reconcile now. Paging through a bill can take longer than a web request may."""
    require_providers()
    with transaction.atomic():
        Event.objects.create(kind=Event.Kind.RECONCILED, actor=by)
        periodic.run_soon(NAME)
