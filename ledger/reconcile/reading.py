"""The reports that have been kept."""

from ledger.models import Reconciliation
from ledger.providers import registry


def latest() -> list[Reconciliation]:
    """The newest report of each provider that has one."""
    return [report for adapter in registry.SMS_ADAPTERS if (report := newest(adapter.name))]


def newest(provider: str) -> Reconciliation | None:
    return Reconciliation.objects.filter(provider=provider).order_by("created_at", "id").last()
