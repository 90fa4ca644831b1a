"""The reports that have been kept."""

from ledger.models import Reconciliation
from ledger.providers import registry


def latest() -> list[Reconciliation]:
    """The newest report of each provider that has one."""
    return [report for adapter in registry.SMS_ADAPTERS if (report := newest(adapter.name))]


def newest(provider: str) -> Reconciliation | None:
    return Reconciliation.objects.filter(provider=provider).order_by("created_at", "id").last()


def evidence(provider: str) -> str:
    """What the newest bill that could be read suggests about the provider's unknown outcomes, if anything."""
    reports = Reconciliation.objects.filter(provider=provider).exclude(status=Reconciliation.Status.FAILED)
    return reports.order_by("created_at", "id").values_list("evidence", flat=True).last() or ""
