"""The reports that have been kept."""

from datetime import datetime

from django.db.models import F

from ledger.models import Reconciliation
from ledger.providers import registry
from ledger.reconcile.windows import bill_lag

# An order for discrepancies.
UNEXPLAINED_FIRST = F("explanation").asc(nulls_first=True)


def latest() -> list[Reconciliation]:
    """Return the newest report of each provider that has one."""
    reports = (newest(adapter.name) for adapter in registry.SMS_ADAPTERS)
    return [report for report in reports if report]


def newest(provider: str) -> Reconciliation | None:
    return Reconciliation.objects.filter(provider=provider).order_by("created_at", "id").last()


def evidence(provider: str, unknown_since: datetime | None = None) -> str:
    """Say what the newest bill suggests about unknown outcomes, unless it cannot hold a call made at that time."""
    reports = Reconciliation.objects.filter(provider=provider).exclude(status=Reconciliation.Status.FAILED)
    report = reports.order_by("created_at", "id").defer("readings").last()
    if not (report and report.evidence and report.since):
        return ""
    billed_by = report.created_at - bill_lag()
    if unknown_since and not report.since <= unknown_since <= billed_by:
        return ""
    return f"{report.evidence} It says nothing of calls after {billed_by:%Y-%m-%d %H:%M} UTC."
