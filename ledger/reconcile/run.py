"""Reconciles every provider that has a bill to read."""

import logging
import math

from ledger.core.content import storable
from ledger.errors import NoProvider
from ledger.models import Reconciliation
from ledger.providers import registry
from ledger.providers.base import Provider, ProviderError
from ledger.providers.reads import ListsMessages, ReadsUsage
from ledger.reconcile import by_message, by_totals, verdict
from ledger.reconcile.pace import Pace, Stopping
from ledger.values import phones

logger = logging.getLogger(__name__)


def billing_providers() -> list[Provider]:
    """Return the providers that have a bill, also one that no longer sends: its key can still be used."""
    return [p for p in registry.configured().values() if isinstance(p, ReadsUsage | ListsMessages)]


def require_providers() -> list[Provider]:
    providers = billing_providers()
    if not providers:
        settings = ", ".join(adapter.required_settings[0] for adapter in registry.SMS_ADAPTERS)
        raise NoProvider(f"No SMS provider is configured, so there is no bill to compare. Set one of {settings}.")
    return providers


def reconcile_all(seconds: float = math.inf) -> list[Reconciliation]:
    providers = require_providers()
    return [reconcile(provider, Pace(seconds / len(providers))) for provider in providers]


def reconcile(provider: Provider, pace: Pace) -> Reconciliation:
    """Compare one bill and keep the report. A bill that cannot be compared gives a failed report."""
    report = Reconciliation(provider=provider.name)
    try:
        verdict.conclude(report, provider.label, _compare(provider, report, pace))
    except Stopping:
        raise
    except ProviderError as error:
        return verdict.fail(provider.name, provider.label, storable(phones.scrub(str(error)), 1000))
    except Exception:
        logger.exception("reconcile_failed", extra={"ids": {"provider": provider.name}})
        return verdict.fail(provider.name, provider.label, "smsguard failed while comparing; the log has the details.")
    return report


def _compare(provider: Provider, report: Reconciliation, pace: Pace) -> verdict.Gap | None:
    if isinstance(provider, ListsMessages):
        by_message.compare(provider, report, pace)
        return None
    assert isinstance(provider, ReadsUsage)
    return by_totals.compare(provider, report, pace)
